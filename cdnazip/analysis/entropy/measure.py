"""Entropy estimates, in bits for each base. docs/entropy.md says which answers which question."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from cdnazip.analysis.entropy.estimators import Estimator, Figure, Method
from cdnazip.analysis.entropy.settings import Settings
from cdnazip.analysis.inputs import Source, each_source, read, read_annotation
from cdnazip.analysis.samples import read_sample
from cdnazip.analysis.words import longest_word
from cdnazip.engines.exact import LengthError
from cdnazip.errors import CdnazipError, InputError
from cdnazip.executors import open_executor
from cdnazip.levels import Level
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import Regions
from cdnazip.sequence.records import Record, Records

PAPER_ORDERS = (1, 4, 6)
_BATCH_COST = 1_000_000  # in bases of the seeded model; a task this large also keeps every thread busy
_SET_UP_COST = 5_000
_SEARCH_COST = 100  # for each base
_log = logging.getLogger("cdnazip")


class Entropy(NamedTuple):
    name: str
    method: Method
    bases: int
    bits_per_base: float  # NaN for one among many that is empty, or too short or too long for the method
    standard_error: float | None  # from sampling, for the methods that sample
    order: int | None  # of ngram
    skipped: int  # letters that are not bases


class Task(NamedTuple):
    name: str
    estimator: Estimator
    bases: Bases
    skipped: int = 0
    weight: float = 1.0  # what it adds to progress
    optional: bool = False  # if so, an unsuitable length gives NaN and a warning instead of an error

    @property
    def cost(self) -> int:
        return _SET_UP_COST + len(self.bases) * (_SEARCH_COST if self.estimator.searches_everything else 1)


def entropy(
    source: Source, method: Method | None = None, *, order: int | None = None, **options: Any
) -> Entropy:
    """One estimate for all the bases of `source`: a path, a string, a Biopython record, or several.

    `order` is that of ngram, by default 4. The other options are those of `entropies`.
    """
    if "per_record" in options:
        raise InputError("entropy gives one result: use entropies for one a record")
    orders = [4 if order is None else order] if method == "ngram" or order is not None else None
    (result,) = entropies([source], method, orders=orders, **options)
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
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Iterator[Entropy]:
    """An estimate for each source, or each record, by each method; for ngram, one for each of `orders`.

    With no method, records are measured by online, and sources by compress unless the container would be
    over 1% of the figure. With `given`, these are cross-entropies. `settings` are the fields of `Settings`.
    `progress` is told how many more sources are done, in fractions, from any thread.
    """
    if methods is None and per_record:
        methods = "online"
    estimators = choose_estimators(
        [methods] if methods is None or isinstance(methods, str) else methods, level, orders, settings
    )
    if "two-stage" in (each.method for each in estimators) and "noncoding" in (regions, given_regions):
        raise InputError("two-stage is for coding sequence, not for noncoding regions")
    features, known = read_annotation(annotation), {}  # once, since it may be a pipe
    if given is not None:
        own_annotation = given_annotation or (None if given_regions == "all" else features)
        records = read(given, regions=given_regions, annotation=own_annotation)
        known = {
            each.method: _bases_for(each, records.source, records, any(records.features))
            for each in estimators
        }
        if not all(map(len, known.values())):
            raise InputError(f"{records.source} holds no whole codons")
    elif given_regions != "all" or given_annotation:
        raise InputError("given regions and a given annotation need a given sequence")

    def tasks() -> Iterator[Task]:
        listed = each_source(sources)
        for source in listed:
            whole = read_sample(source, among_several=len(listed) > 1, annotation=features)
            if isinstance(whole, str):
                for each in () if per_record else estimators:
                    yield Task(whole, each, np.empty(0, np.uint8), weight=1 / len(estimators), optional=True)
                continue
            chosen = whole if regions == "all" else read(whole, regions=regions)
            samples: Iterable[tuple[str, Record | Records, int]] = [(whole.source, chosen, whole.skipped)]
            annotated = any(whole.features)
            if per_record:
                skipped = (whole.lengths - (whole.offsets[1:] - whole.offsets[:-1])).tolist()
                samples = zip(whole.names, chosen, skipped, strict=True)
            for name, sample, skipped_letters in samples:
                weight = len(sample.bases) / len(chosen.bases) / len(estimators)
                for each in estimators:
                    bases = _bases_for(each, name, sample, annotated)
                    yield Task(name, each, bases, skipped_letters, weight, optional=per_record)

    return run_tasks(tasks(), known, threads, scheduler, progress)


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


def run_tasks(
    tasks: Iterable[Task],
    given: dict[Method | None, Bases],
    threads: int | None,
    scheduler: str | None,
    progress: Progress | None,
) -> Iterator[Entropy]:
    """Small tasks run side by side. Locally a large one runs alone, on all threads, to bound memory."""
    failures: list[Exception] = []

    def until_failure() -> Iterator[Task]:
        """An unreadable source must not cost the results of those before it."""
        try:
            yield from tasks
        except (CdnazipError, OSError) as failure:
            failures.append(failure)

    with open_executor(scheduler, workers=threads) as executor:
        shared = executor.share(given)
        for alone, batches in groupby(
            _batched(until_failure()), lambda b: executor.is_local and b[0].cost >= _BATCH_COST
        ):
            own_threads = threads if alone else 1
            run = partial(_run_batch, threads=own_threads, progress=progress if executor.is_local else None)
            for results in executor.map(run, batches, shared, in_flight=1 if alone else None):
                for result, unreported, problem in results:
                    if problem:
                        _log.warning("left blank: %s", problem)
                    if progress and unreported:
                        progress(unreported)
                    yield result
    if failures:
        raise failures[0]


def _batched(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    batch: list[Task] = []
    cost = 0
    for task in tasks:
        if batch and cost + task.cost > _BATCH_COST:
            yield batch
            batch, cost = [], 0
        batch.append(task)
        cost += task.cost
    if batch:
        yield batch


def _run_batch(
    batch: list[Task], given: dict[Method | None, Bases], *, threads: int | None, progress: Progress | None
) -> list[tuple[Entropy, float, str]]:
    """Each task's result, the progress that it has not reported, and why it has no figure."""
    return [_run_task(task, given.get(task.estimator.method), threads, progress) for task in batch]


def _run_task(
    task: Task, given: Bases | None, threads: int | None, progress: Progress | None
) -> tuple[Entropy, float, str]:
    name, estimator, bases, skipped, weight, optional = task
    figure, problem = Figure(estimator.method or "online", float("nan")), ""
    try:
        figure = estimator(bases, given, threads, lambda share: progress and progress(share * weight))
    except LengthError as cause:
        if not optional:
            raise LengthError(f"{name}: {cause}") from cause
        problem = str(cause)
    method, bits, error = figure
    result = Entropy(name, method, len(bases), bits, error, estimator.order, skipped)
    return result, weight if problem or not progress else 0, problem


def _bases_for(estimator: Estimator, name: str, sample: Record | Records, annotated: bool) -> Bases:
    try:
        return estimator.bases_of(sample, annotated)
    except InputError as cause:
        raise InputError(f"{name}: {cause}") from cause
