"""Entropy estimates, in bits for each base. docs/entropy.md says which answers which question."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cdnazip.analysis.entropy.blocks import Gauge, block_size, cut_into_blocks
from cdnazip.analysis.entropy.estimators import Estimator, Known, Method
from cdnazip.analysis.entropy.settings import Settings
from cdnazip.analysis.entropy.tasks import Columns, Entropy, Plan, Task, rows_of, run_tasks, whole
from cdnazip.analysis.inputs import ForeignFileError, Source, read, read_annotation, read_batches
from cdnazip.analysis.samples import Sample, each_sample
from cdnazip.analysis.words import longest_word
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.reference import Reference
from cdnazip.errors import InputError
from cdnazip.levels import Level
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import Regions
from cdnazip.sequence.gff import Annotation
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Record, Records, concatenate

PAPER_ORDERS = (1, 4, 6)


def entropy(
    source: Source, method: Method | None = None, *, order: int | None = None, **options: Any
) -> Entropy:
    """One estimate for all the bases of `source`: a path, a string, a Biopython record, or several.

    `order` is that of ngram, by default 4. The other options are those of `entropies`.
    """
    if "per_record" in options:
        raise InputError("entropy gives one result: use entropies for one a record")
    orders = [4 if order is None else order] if method == "ngram" or order is not None else None
    (result,) = entropies([[source]], method, orders=orders, **options)
    return result


def entropies(
    sources: Source,
    methods: Method | Sequence[Method] | None = None,
    *,
    level: Level = "default",
    orders: Sequence[int] | None = None,
    per_record: bool = False,
    regions: Regions = "all",
    annotation: StrPath | None = None,
    given: Source | None = None,
    given_regions: Regions = "all",
    given_annotation: StrPath | None = None,
    reference: ReferenceLike = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> "Entropies":
    """An estimate for each file, or each record, by each method; for ngram, one for each of `orders`.

    With no method, records are measured by online, and sources by compress unless the container would be
    over 1% of the figure. With `given`, these are cross-entropies. `reference` opens archives that need one.
    `settings` are the fields of `Settings`. `progress` is told how many more sources are done, in fractions,
    from any thread.
    """
    if methods is None and per_record:
        methods = "online"
    estimators = choose_estimators(
        [methods] if methods is None or isinstance(methods, str) else methods, level, orders, settings
    )
    if "two-stage" in (each.method for each in estimators) and "noncoding" in (regions, given_regions):
        raise InputError("two-stage is for coding sequence, not for noncoding regions")
    features, loaded = read_annotation(annotation), load_reference(reference)  # once, since they may be pipes
    known = [Known(None, level)] * len(estimators)
    if given is not None:
        own_annotation = given_annotation or (None if given_regions == "all" else features)
        records = read(given, regions=given_regions, annotation=own_annotation, reference=loaded)
        known = [Known(_bases_for(each, records.source, records), level) for each in estimators]
        if not all(each.bases is not None and len(each.bases) for each in known):
            raise InputError(f"{records.source} holds no whole codons")
    elif given_regions != "all" or given_annotation:
        raise InputError("given regions and a given annotation need a given sequence")
    plan = Plan(estimators, known)
    tasks = _Tasks(plan, regions, features, loaded).of(sources, per_record)
    return Entropies(run_tasks(tasks, plan, threads, scheduler, progress))


class Entropies(Iterator[Entropy]):
    """Rows, measured as they are asked for. `in_columns` has the same results with no object for each."""

    def __init__(self, in_columns: Iterator[Columns]) -> None:
        self.in_columns, self._rows = in_columns, chain.from_iterable(map(rows_of, in_columns))

    def __next__(self) -> Entropy:
        return next(self._rows)


def choose_estimators(
    methods: Sequence[Method | None], level: Level, orders: Sequence[int] | None, settings: dict[str, Any]
) -> list[Estimator]:
    if not methods:
        raise InputError("no method was given")
    if orders is not None and "ngram" not in methods:
        raise InputError("an order applies only to the method ngram")
    if not all(1 <= order <= longest_word() for order in orders or ()):
        raise InputError(f"an order must be from 1 to {longest_word()}")
    chosen = Settings(**settings)
    estimators = [
        Estimator(method, level, order, chosen)
        for method in dict.fromkeys(methods)
        for order in ((orders or PAPER_ORDERS) if method == "ngram" else [None])
    ]
    chosen.refuse_unused(set().union(*(each.used_settings for each in estimators)))
    return estimators


class _Tasks(NamedTuple):
    """Reads sources as tasks, holding no more of one than its methods need."""

    plan: Plan
    regions: Regions
    annotation: Annotation | None
    reference: Reference | None

    def of(self, sources: Source, per_record: bool) -> Iterator[Task]:
        in_blocks = all(each.takes_blocks for each in self.plan.estimators)
        read_as_tasks = self._records if per_record else self._blocks if in_blocks else self._whole
        any_read = False
        for sample in each_sample(sources, self.reference, by_record=per_record):
            try:
                yield from read_as_tasks(sample)
                any_read = True
            except EmptyError as error:
                sample.excuse(error)
                if not (per_record or isinstance(error, ForeignFileError)):
                    any_read, nothing = True, np.empty(0, np.uint8)
                    yield self._task(error.source, nothing, 0, sample.share)._replace(optional=True)
        if not any_read:
            raise InputError("there is no sequence in any of the files given")

    def _task(self, name: str, bases: Bases, skipped: int, weight: float) -> Task:
        return Task([name], [whole(bases)] * len(self.plan.estimators), np.array([skipped]), weight, False)

    def _read(self, sample: Sample) -> tuple[Records, Records]:
        """All of it, and its chosen regions."""
        records = read(sample.source, annotation=self.annotation, reference=self.reference)
        return records, records if self.regions == "all" else read(records, regions=self.regions)

    def _whole(self, sample: Sample) -> Iterator[Task]:
        records, chosen = self._read(sample)
        texts = [whole(_bases_for(each, records.source, chosen)) for each in self.plan.estimators]
        yield Task([records.source], texts, np.array([records.skipped]), sample.share, False)

    def _blocks(self, sample: Sample) -> Iterator[Task]:
        name, skipped = "", 0

        def counted() -> Iterator[Records]:
            nonlocal name, skipped
            for batch in read_batches(
                sample.source,
                annotation=self.annotation,
                reference=self.reference,
                split_records=self.regions == "all",
            ):
                name, skipped = name or batch.source, skipped + batch.skipped
                yield batch

        pieces = (batch.bases for batch in read_batches(counted(), regions=self.regions))
        gauge, is_last = Gauge(sample.share, sample.rough_size), False
        for number, (block, is_last) in enumerate(
            cut_into_blocks(pieces, block_size(self.plan.known[0].bases))
        ):
            task = self._task(name, block, skipped, gauge.take(len(block), is_last))
            yield task._replace(unfinished=not is_last, resumed=number > 0)
        if not is_last:
            raise EmptyError(name, "bases" if self.regions == "all" else f"{self.regions} bases")

    def _records(self, sample: Sample) -> Iterator[Task]:
        by_codons = any(each.method == "two-stage" for each in self.plan.estimators)
        batches: Iterator[tuple[Records, Records]]
        if by_codons or self.annotation or self.regions != "all":  # features are checked against all records
            batches = iter([self._read(sample)])
        else:
            batches = ((batch, batch) for batch in read_batches(sample.source, reference=self.reference))
        gauge = Gauge(sample.share, sample.rough_size)
        for (records, chosen), is_last in _marking_the_last(batches):
            names, annotated = sample.record_names(records), any(records.features)
            texts = [
                concatenate(
                    [_bases_for(each, n, one, annotated) for n, one in zip(names, chosen, strict=True)]
                )
                if each.method == "two-stage"
                else (chosen.bases, chosen.offsets)
                for each in self.plan.estimators
            ]
            skipped, weight = (
                records.lengths - np.diff(records.offsets),
                gauge.take(len(chosen.bases), is_last),
            )
            yield from self.plan.divided(Task(names, texts, skipped, weight, True))


def _marking_the_last(items: Iterator[Any]) -> Iterator[tuple[Any, bool]]:
    held = next(items)
    for item in items:
        yield held, False
        held = item
    yield held, True


def _bases_for(estimator: Estimator, name: str, sample: Record | Records, annotated: bool = False) -> Bases:
    try:
        return estimator.bases_of(sample, annotated or (isinstance(sample, Records) and any(sample.features)))
    except InputError as cause:
        raise InputError(f"{name}: {cause}") from cause
