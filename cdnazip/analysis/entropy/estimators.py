"""The methods of `entropy`, each from one sample of sequence to its bits for each base."""

import io
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from cdnazip import levels
from cdnazip.analysis.entropy.estimates import Share, code_in_segments, cross_validate
from cdnazip.analysis.entropy.two_stage import codons_of, two_stage
from cdnazip.analysis.words import add_one_bits, count_words, held_out_bits
from cdnazip.engines.exact.metrics import base_metric
from cdnazip.engines.exact.online import online_code_lengths
from cdnazip.engines.exact.settings import (
    ONLINE_SETTINGS,
    SEARCH_SETTINGS,
    TRAINING_SETTINGS,
    LengthError,
    Settings,
    check_choice,
    check_quadratic_length,
)
from cdnazip.errors import InputError
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import spliced_cds
from cdnazip.sequence.records import Feature, Record, Records, Span, concatenate

Method = Literal["compress", "online", "cv", "segments", "ngram", "two-stage"]

_START_CODON, _STOP_CODONS = 0b00_11_10, (0b11_00_00, 0b11_00_10, 0b11_10_00)
_MOST_STRAY_STOPS = (
    0.01  # of codons; out of frame, GC-rich DNA has about twice as many. Two are always let pass.
)


@dataclass(frozen=True)
class Estimator:
    """A method and its options. Calling it gives bits for each base, and a standard error if it samples."""

    method: Method
    level: levels.Level = "default"
    order: int | None = None  # of ngram
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        levels.recipe_id(self.level)

    @property
    def used_settings(self) -> set[str]:
        sampled = TRAINING_SETTINGS | {"test_samples"}
        return {
            "online": ONLINE_SETTINGS if self.level == "exact" else set(),
            "cv": sampled | SEARCH_SETTINGS | {"folds"},
            "segments": sampled | SEARCH_SETTINGS | {"segments"},
            "ngram": {"folds"},
            "two-stage": sampled | {"windows", "folds", "first_stage"},
        }.get(self.method, set())

    @property
    def searches_everything(self) -> bool:
        return self.level == "exact" if self.method in ("compress", "online") else self.method != "ngram"

    def bases_of(self, sample: Record | Records, annotated: bool) -> Bases:
        return _reading_frames(sample, annotated) if self.method == "two-stage" else sample.bases

    def __call__(
        self, bases: Bases, given: Bases | None, threads: int | None, progress: Share
    ) -> tuple[float, float | None]:
        if not len(bases):
            raise LengthError("there are no bases to measure")
        work = _Work(bases, given, threads, progress)
        match self.method:
            case "compress":
                return 8 * _archive_size(work, self.level) / len(bases), None
            case "online":
                return _online_bits(work, self.level, self.settings) / len(bases), None
            case "ngram":
                return _ngram_bits_per_base(work, self.order or 0, self.settings.folds), None
            case "two-stage":
                known = None if given is None else codons_of(given)
                return two_stage(
                    codons_of(bases), self.settings, given=known, threads=threads, progress=progress
                )
            case _:
                estimate = cross_validate if self.method == "cv" else code_in_segments
                metric = base_metric(self.settings)
                return estimate(metric, bases, self.settings, given=given, threads=threads, progress=progress)


class _Work(NamedTuple):
    bases: Bases
    given: Bases | None
    threads: int | None
    progress: Share

    def count_done(self, bases: float) -> None:
        self.progress(bases / len(self.bases))


def _archive_size(work: _Work, level: levels.Level) -> int:
    """Bare bases need no stream but their own. Digests have one size, so they are left as zeros."""
    from cdnazip.archive.container import DIGEST_BYTES, Block, ContainerWriter, Header, ReferenceKey
    from cdnazip.archive.writer import DEFAULT_BLOCK_BYTES
    from cdnazip.engines.seeded.payload import encode_bases

    bases, given, threads, _ = work
    if level == "exact":
        check_quadratic_length(len(bases), given)
    check_seeded_length(bases[:DEFAULT_BLOCK_BYTES], given)
    recipe, digest = levels.recipe_id(level), bytes(DIGEST_BYTES)
    key = None if given is None else ReferenceKey("", len(given), digest)
    container = ContainerWriter(io.BytesIO(), Header(recipe, key))
    for start in range(0, len(bases), DEFAULT_BLOCK_BYTES):
        block = bases[start : start + DEFAULT_BLOCK_BYTES]
        payload = encode_bases(block, recipe, reference=given, threads=threads, progress=work.count_done)
        container.write(Block(len(block), digest, len(block), payload, [], start + len(block) == len(bases)))
    return container.size


def check_seeded_length(bases: Bases, given: Bases | None) -> None:
    if len(bases) + (0 if given is None else len(given)) > levels.MAX_BASES:
        raise LengthError(
            f"one run of the model takes at most {levels.MAX_BASES:,} bases: take fewer records"
        )


def _online_bits(work: _Work, level: levels.Level, settings: Settings) -> float:
    bases, given, threads, _ = work
    if level == "exact":
        return float(
            online_code_lengths(bases, settings, given=given, threads=threads, progress=work.count_done).sum()
        )
    from cdnazip.engines.seeded.measure import code_length

    check_seeded_length(bases, given)
    return code_length(bases, levels.recipe_id(level), given=given, threads=threads, progress=work.count_done)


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
