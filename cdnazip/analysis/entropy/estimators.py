"""The methods of `entropy`, each from one sample of sequence to its bits for each base."""

import io
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from cdnazip import levels
from cdnazip.analysis.entropy.blocks import block_size, cut_into_blocks
from cdnazip.analysis.entropy.estimates import code_in_segments, cross_validate
from cdnazip.analysis.entropy.settings import (
    ONLINE_SETTINGS,
    SEARCH_SETTINGS,
    TRAINING_SETTINGS,
    Settings,
    base_metric,
    check_choice,
)
from cdnazip.analysis.entropy.short_ngrams import LONGEST_SHORT, WordCosts, held_out_bits_of_each
from cdnazip.analysis.entropy.two_stage import codons_of, two_stage
from cdnazip.analysis.words import add_one_bits, count_words, held_out_bits
from cdnazip.engines.exact import ExactEngine, LengthError, check_quadratic_length, measure_online
from cdnazip.engines.seeded import Meter
from cdnazip.engines.table import engine_of
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import spliced_cds
from cdnazip.sequence.records import Feature, Record, Records, Span, Text, concatenate, take_pieces

Method = Literal["compress", "online", "cv", "segments", "ngram", "two-stage"]

_START_CODON, _STOP_CODONS = 0b00_11_10, (0b11_00_00, 0b11_00_10, 0b11_10_00)
_MOST_STRAY_STOPS = (
    0.01  # of codons; out of frame, GC-rich DNA has about twice as many. Two are always let pass.
)
_MOST_CONTAINER_SHARE = 0.01  # of a figure, when no method is named
_MOST_CODER_BYTES = 64  # by which a short sequence's payload exceeds its code length
_ALWAYS_ONLINE_BELOW = 8_000  # bases: even at 2 bits each, the container would be over its share
_FRESH_MODEL_FROM = 1 << 20  # bases that are worth learning the given sequence again, as the compressor would
# Costs, in bases of the seeded model.
_SET_UP_COST, _SEARCH_COST, _TOGETHER_COST = 5_000, 100, 0.25


class Figure(NamedTuple):
    method: Method
    bits_per_base: float
    standard_error: float | None = None  # of the methods that sample


class Figures(NamedTuple):
    """A `Figure` for each of several samples, with NaN for one whose length does not suit the method."""

    methods: list[Method]
    bits_per_base: Array
    standard_errors: list[float | None]
    problems: list[str]


class Known:
    """A given sequence, or none, and what has been learned from it. All samples and threads share one."""

    def __init__(self, bases: Bases | None, level: levels.Level) -> None:
        self.bases, self._level = bases, level
        self.meter = Meter(levels.recipe_id(level), bases)
        self._word_costs: dict[int, WordCosts] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Known, (self.bases, self._level)

    def word_costs(self, order: int) -> WordCosts:
        if order not in self._word_costs and self.bases is not None:
            self._word_costs[order] = WordCosts(count_words(self.bases, order), order)
        return self._word_costs[order]


@dataclass(frozen=True)
class Estimator:
    """A method and its options."""

    method: Method | None  # None: compress, or online where the container would distort the figure
    level: levels.Level = "default"
    order: int | None = None  # of ngram
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self) -> None:
        if self.method is not None:
            check_choice("method", self.method, Method)
        levels.recipe_id(self.level)

    @cached_property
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

    @property
    def takes_blocks(self) -> bool:
        """Whether a sample's bits are the sum of those of its blocks."""
        return self.method in (None, "compress", "online") and not self._is_exact

    def bases_of(self, sample: Record | Records, annotated: bool) -> Bases:
        return _reading_frames(sample, annotated) if self.method == "two-stage" else sample.bases

    def costs(self, lengths: Array, known: Known) -> Array:
        """Of samples of these lengths, for sharing out the work."""
        alone = _SET_UP_COST + lengths * (_SEARCH_COST if self.searches_everything else 1)
        return np.where(self.takes_together(lengths, known), lengths * _TOGETHER_COST, alone)

    def figures(self, text: Text, known: Known, threads: int | None, progress: Progress) -> Figures:
        """Of each piece on its own. `progress` is told how many more bases are done."""
        bases, offsets = text
        lengths = np.diff(offsets)
        together, bits = self.takes_together(lengths, known), np.full(len(lengths), np.nan)
        if together.any():
            bits[together] = self._short_figures(
                text if together.all() else take_pieces(text, together), known
            )
            progress(int(lengths[together].sum()))
        figures = Figures([self.method or "online"] * len(bits), bits, [None] * len(bits), [])
        for index in np.flatnonzero(~together).tolist():
            own = bases[offsets[index] : offsets[index + 1]]
            try:
                figure = self._figure(_Work(own, known, threads, progress))
                figures.methods[index], bits[index], figures.standard_errors[index] = figure
            except LengthError as cause:
                figures.problems.append(str(cause))
                progress(len(own))
        return figures

    def takes_together(self, lengths: Array, known: Known) -> Array:
        """The samples so short that measuring them one by one would be mostly overhead."""
        if self.method == "ngram":
            fewest = max(self.order or 0, self.settings.folds if known.bases is None else 0)
            return (lengths >= fewest) & (lengths <= LONGEST_SHORT)
        if not self.takes_blocks or self.method == "compress":
            return np.zeros(len(lengths), bool)
        is_online = (lengths < _ALWAYS_ONLINE_BELOW) | (self.method == "online")
        return is_online & (lengths > 0) & (lengths < known.meter.abreast_below)

    def _short_figures(self, text: Text, known: Known) -> Array:
        bases, offsets = text
        if self.order is None:
            return known.meter.short_code_lengths(bases, offsets[:-1], np.diff(offsets)) / np.diff(offsets)
        if known.bases is None:
            bits = held_out_bits_of_each(text, self.order, self.settings.folds)
        else:
            bits = known.word_costs(self.order).bits_of_each(text)
        return bits / (np.diff(offsets) - self.order + 1)

    def _figure(self, work: "_Work") -> Figure:
        bases, given, threads, progress = work.bases, work.known.bases, work.threads, work.share_done
        if not len(bases):
            raise LengthError("there are no bases to measure")
        recipe = levels.recipe_id(self.level)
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
                codons = None if given is None else codons_of(given)
                estimate = two_stage(
                    codons_of(bases), self.settings, given=codons, threads=threads, progress=progress
                )
                return Figure("two-stage", *estimate)
            case _:
                run = cross_validate if self.method == "cv" else code_in_segments
                metric = base_metric(self.settings)
                estimate = run(metric, bases, self.settings, given=given, threads=threads, progress=progress)
                return Figure(self.method, *estimate)


class _Work(NamedTuple):
    bases: Bases
    known: Known
    threads: int | None
    progress: Progress  # counts bases

    def share_done(self, share: float) -> None:
        self.progress(share * len(self.bases))


def _compress_or_online(work: _Work, recipe: int) -> Figure:
    size, payload = _archive_size(work, recipe)
    most_container = _MOST_CONTAINER_SHARE * size
    if size - payload + _MOST_CODER_BYTES > most_container:  # a larger archive is not measured twice
        bits = _online_bits(work._replace(progress=ignore), recipe, Settings())
        if size - min(payload, bits / 8) > most_container:
            return Figure("online", bits / len(work.bases))
    return Figure("compress", 8 * size / len(work.bases))


def _archive_size(work: _Work, recipe: int) -> tuple[int, int]:
    """The bytes of the whole archive, and of the coded bases in it.

    Bare bases need no stream but their own. Digests have one size, so they are left as zeros.
    """
    from cdnazip.archive.container import DIGEST_BYTES, Block, ContainerWriter, Header, ReferenceKey

    bases, given = work.bases, work.known.bases
    engine, digest = engine_of(recipe), bytes(DIGEST_BYTES)
    if isinstance(engine, ExactEngine):
        check_quadratic_length(len(bases), given)
    key = None if given is None else ReferenceKey("", len(given), digest)
    container = ContainerWriter(io.BytesIO(), Header(recipe, key))
    coded = 0
    for block, is_last in cut_into_blocks([bases], block_size(given)):
        payload = engine.encode(block, reference=given, threads=work.threads, progress=work.progress)
        container.write(Block(len(block), digest, len(block), payload, [], is_last))
        coded += len(payload)
    return container.size, coded


def exact_code_lengths(
    bases: Bases,
    recipe: int,
    settings: Settings,
    given: Bases | None,
    threads: int | None,
    progress: Progress,
) -> Array:
    """At level exact: the engine's own, unless `settings` vary its model. `progress` counts bases."""
    check_quadratic_length(len(bases), given)
    if not settings.changes(ONLINE_SETTINGS):
        return engine_of(recipe).code_lengths(bases, given=given, threads=threads, progress=progress)
    metric, fades = base_metric(settings), settings.fade
    return measure_online(bases, metric, fades=fades, given=given, threads=threads, progress=progress)


def _online_bits(work: _Work, recipe: int, settings: Settings) -> float:
    bases, known, threads, progress = work
    engine = engine_of(recipe)
    if isinstance(engine, ExactEngine):
        return float(exact_code_lengths(bases, recipe, settings, known.bases, threads, progress).sum())
    if len(bases) < known.meter.abreast_below:
        progress(len(bases))
        return float(known.meter.short_code_lengths(bases, np.array([0]), np.array([len(bases)]))[0])
    size = block_size(known.bases)
    if len(bases) < min(_FRESH_MODEL_FROM, size):
        return known.meter.code_length(bases, threads, progress)
    blocks = (block for block, _ in cut_into_blocks([bases], size))
    return sum(engine.code_length(b, given=known.bases, threads=threads, progress=progress) for b in blocks)


def _ngram_bits_per_base(work: _Work, order: int, folds: int) -> float:
    coded, alone = len(work.bases) - order + 1, work.known.bases is None
    if coded < 1 or (alone and len(work.bases) < folds):
        raise LengthError(
            f"fewer than {max(order, folds * alone)} bases are too few for ngram of order {order}"
        )
    if alone:
        bits = float(held_out_bits(work.bases, order, folds)[0].sum())
    else:
        bits = add_one_bits(work.known.word_costs(order).training, count_words(work.bases, order))
    work.share_done(1)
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
