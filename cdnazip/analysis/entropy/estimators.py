"""The methods of `entropy`, each from one sample of sequence to its bits for each base."""

import contextlib
import io
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cdnazip import levels
from cdnazip.analysis.entropy.estimates import code_in_segments, cross_validate
from cdnazip.analysis.entropy.settings import (
    ONLINE_SETTINGS,
    SEARCH_SETTINGS,
    TRAINING_SETTINGS,
    Settings,
    base_metric,
    check_choice,
)
from cdnazip.analysis.entropy.two_stage import codons_of, two_stage
from cdnazip.analysis.words import add_one_bits, count_words, held_out_bits
from cdnazip.engines.exact import ExactEngine, LengthError, check_quadratic_length, measure_online
from cdnazip.engines.table import engine_of
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import spliced_cds
from cdnazip.sequence.records import Feature, Record, Records, Span, concatenate

Method = Literal["compress", "online", "cv", "segments", "ngram", "two-stage"]

_START_CODON, _STOP_CODONS = 0b00_11_10, (0b11_00_00, 0b11_00_10, 0b11_10_00)
_MOST_STRAY_STOPS = (
    0.01  # of codons; out of frame, GC-rich DNA has about twice as many. Two are always let pass.
)
_MOST_CONTAINER_SHARE = 0.01  # of a figure, when no method is named
_MOST_CODER_BYTES = 64  # by which a short sequence's payload exceeds its code length


class Figure(NamedTuple):
    method: Method
    bits_per_base: float
    standard_error: float | None = None  # of the methods that sample


@dataclass(frozen=True)
class Estimator:
    """A method and its options. Calling it measures one sample."""

    method: Method | None  # None: compress, or online where the container would distort the figure
    level: levels.Level = "default"
    order: int | None = None  # of ngram
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        if self.method is not None:
            check_choice("method", self.method, Method)
        levels.recipe_id(self.level)

    @property
    def _is_exact(self) -> bool:
        return isinstance(engine_of(levels.recipe_id(self.level)), ExactEngine)

    @property
    def used_settings(self) -> set[str]:
        sampled = TRAINING_SETTINGS | {"test_samples"}
        return {
            "online": ONLINE_SETTINGS if self._is_exact else set(),
            "cv": sampled | SEARCH_SETTINGS | {"folds"},
            "segments": sampled | SEARCH_SETTINGS | {"segments"},
            "ngram": {"folds"},
            "two-stage": sampled | {"windows", "folds", "first_stage"},
        }.get(self.method or "compress", set())

    @cached_property
    def searches_everything(self) -> bool:
        return self._is_exact if self.method in (None, "compress", "online") else self.method != "ngram"

    def bases_of(self, sample: Record | Records, annotated: bool) -> Bases:
        return _reading_frames(sample, annotated) if self.method == "two-stage" else sample.bases

    def __call__(self, bases: Bases, given: Bases | None, threads: int | None, progress: Progress) -> Figure:
        if not len(bases):
            raise LengthError("there are no bases to measure")
        work, recipe = _Work(bases, given, threads, progress), levels.recipe_id(self.level)
        match self.method:
            case None:
                return _compress_or_online(work, recipe)
            case "compress":
                return Figure("compress", 8 * _archive_size(work, recipe)[0] / len(bases))
            case "online":
                return Figure("online", _online_bits(work, recipe, self.settings) / len(bases))
            case "ngram":
                return Figure("ngram", _ngram_bits_per_base(work, self.order or 0, self.settings.folds))
            case "two-stage":
                known = None if given is None else codons_of(given)
                estimate = two_stage(
                    codons_of(bases), self.settings, given=known, threads=threads, progress=progress
                )
                return Figure("two-stage", *estimate)
            case _:
                run = cross_validate if self.method == "cv" else code_in_segments
                metric = base_metric(self.settings)
                estimate = run(metric, bases, self.settings, given=given, threads=threads, progress=progress)
                return Figure(self.method, *estimate)


class _Work(NamedTuple):
    bases: Bases
    given: Bases | None
    threads: int | None
    progress: Progress

    def count_done(self, bases: float) -> None:
        self.progress(bases / len(self.bases))


def _compress_or_online(work: _Work, recipe: int) -> Figure:
    size, payload = _archive_size(work, recipe)
    most_container = _MOST_CONTAINER_SHARE * size
    if size - payload + _MOST_CODER_BYTES > most_container:  # a larger archive is not measured twice
        with contextlib.suppress(LengthError):  # only compress takes more bases than one run of the model
            bits = _online_bits(work._replace(progress=lambda share: None), recipe, Settings())
            if size - min(payload, bits / 8) > most_container:
                return Figure("online", bits / len(work.bases))
    return Figure("compress", 8 * size / len(work.bases))


def _archive_size(work: _Work, recipe: int) -> tuple[int, int]:
    """The bytes of the whole archive, and of the coded bases in it.

    Bare bases need no stream but their own. Digests have one size, so they are left as zeros.
    """
    from cdnazip.archive.container import DIGEST_BYTES, Block, ContainerWriter, Header, ReferenceKey
    from cdnazip.archive.writer import DEFAULT_BLOCK_BYTES

    bases, given, threads, _ = work
    check_length(recipe, bases[:DEFAULT_BLOCK_BYTES], given)
    engine, digest = engine_of(recipe), bytes(DIGEST_BYTES)
    key = None if given is None else ReferenceKey("", len(given), digest)
    container = ContainerWriter(io.BytesIO(), Header(recipe, key))
    coded = 0
    for start in range(0, len(bases), DEFAULT_BLOCK_BYTES):
        block = bases[start : start + DEFAULT_BLOCK_BYTES]
        payload = engine.encode(block, reference=given, threads=threads, progress=work.count_done)
        container.write(Block(len(block), digest, len(block), payload, [], start + len(block) == len(bases)))
        coded += len(payload)
    return container.size, coded


def check_length(recipe: int, bases: Bases, given: Bases | None) -> None:
    """The engine would refuse too, but only once the work has come to this sample."""
    if isinstance(engine_of(recipe), ExactEngine):
        check_quadratic_length(len(bases), given)
    elif len(bases) + (0 if given is None else len(given)) > levels.MAX_BASES:
        raise LengthError(
            f"one run of the model takes at most {levels.MAX_BASES:,} bases: take fewer records"
        )


def online_code_lengths(
    bases: Bases,
    recipe: int,
    settings: Settings,
    given: Bases | None,
    threads: int | None,
    progress: Progress,
) -> Array:
    """The engine's own, unless `settings` vary the exact model. `progress` counts bases."""
    if not settings.changes(ONLINE_SETTINGS):
        return engine_of(recipe).code_lengths(bases, given=given, threads=threads, progress=progress)
    metric, fades = base_metric(settings), settings.fade
    return measure_online(bases, metric, fades=fades, given=given, threads=threads, progress=progress)


def _online_bits(work: _Work, recipe: int, settings: Settings) -> float:
    bases, given, threads, _ = work
    check_length(recipe, bases, given)
    engine = engine_of(recipe)
    if isinstance(engine, ExactEngine):
        return float(online_code_lengths(bases, recipe, settings, given, threads, work.count_done).sum())
    return engine.code_length(bases, given=given, threads=threads, progress=work.count_done)


def _ngram_bits_per_base(work: _Work, order: int, folds: int) -> float:
    coded = len(work.bases) - order + 1
    if coded < 1 or (work.given is None and len(work.bases) < folds):
        raise LengthError(f"{len(work.bases)} bases are too few for order {order} and {folds} folds")
    if work.given is None:
        bits = float(held_out_bits(work.bases, order, folds)[0].sum())
    else:
        bits = add_one_bits(count_words(work.given, order), count_words(work.bases, order))
    work.progress(1)
    return bits / coded


def _reading_frames(sample: Record | Records, annotated: bool) -> Bases:
    """The spliced CDS features end to end. In a source with no features, each record is taken for one CDS."""
    records = [sample] if isinstance(sample, Record) else list(sample)
    if not annotated:
        records = [
            replace(each, features=(Feature("CDS", each.name, (Span(0, each.length),)),)) for each in records
        ]
    bases, offsets = concatenate([cds for record in records for _, cds in spliced_cds(record)])
    codons = codons_of(bases)
    stray = np.isin(codons, _STOP_CODONS) & (np.roll(codons, -1) != _START_CODON)
    stray[offsets[offsets > 0] // 3 - 1] = False
    if not annotated and stray.sum() > max(_MOST_STRAY_STOPS * len(codons), 2):
        raise InputError(
            f"two-stage needs coding sequence in frame, but {stray.mean():.1%} of these codons are stops "
            "inside a gene: give spliced CDS, a GenBank or EMBL file, or --annotation"
        )
    return bases
