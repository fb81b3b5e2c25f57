"""Measuring as tasks, on threads or on a cluster, with the results in order and as columns."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, pairwise, repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cdnazip.analysis.entropy.estimators import Estimator, Known, Method
from cdnazip.engines.exact import LengthError
from cdnazip.errors import CdnazipError
from cdnazip.executors import open_executor
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.records import Offsets, Text, offsets_of

Item = TypeVar("Item")

_BATCH_COST = 1_000_000  # in bases of the seeded model; one sample this large keeps every thread busy
_log = logging.getLogger("cdnazip")


class Entropy(NamedTuple):
    name: str
    method: Method
    bases: int
    bits_per_base: float  # NaN for one among many that is empty, or too short or too long for the method
    standard_error: float | None  # from sampling, for the methods that sample
    order: int | None  # of ngram
    skipped: int  # letters that are not bases


Columns = Sequence[list[Any]]  # a list for each field of Entropy


class Task(NamedTuple):
    """Samples that are each measured by every estimator."""

    names: list[str]
    texts: list[Text]  # [estimator], with a piece for each sample
    skipped: Offsets  # [sample]
    weight: float  # what it adds to progress
    optional: bool  # if so, an unsuitable length gives NaN and a warning instead of an error
    unfinished: bool = False  # its one sample goes on in the next task
    resumed: bool = False  # or began in the task before


class _Result(NamedTuple):
    columns: Columns
    unfinished: bool
    unreported: float  # progress
    problems: list[str]


def rows_of(columns: Columns) -> Iterator[Entropy]:
    return map(tuple.__new__, repeat(Entropy), zip(*columns, strict=True))


def whole(bases: Bases) -> Text:
    return bases, np.array([0, len(bases)])


class Plan(NamedTuple):
    """What is done to every sample."""

    estimators: list[Estimator]
    known: list[Known]  # [estimator]

    def costs(self, texts: list[Text]) -> Offsets:
        each = zip(self.estimators, texts, self.known, strict=True)
        return np.sum([estimator.costs(np.diff(text[1]), known) for estimator, text, known in each], axis=0)

    def takes_together(self, task: Task) -> bool:
        each = zip(self.estimators, task.texts, self.known, strict=True)
        are_short = (
            estimator.takes_together(np.diff(text[1]), known).all() for estimator, text, known in each
        )
        return not (task.unfinished or task.resumed) and all(are_short)

    def divided(self, task: Task) -> Iterator[Task]:
        """Into tasks of about a batch's cost, with any dearer sample on its own."""
        costs = self.costs(task.texts)
        ends = np.cumsum(costs)
        dear = np.flatnonzero(costs >= _BATCH_COST)
        parts = int(np.clip(round(ends[-1] / _BATCH_COST), 1, len(costs)))
        even = np.searchsorted(ends, np.arange(1, parts) * ends[-1] / parts)
        cuts = np.unique(np.concatenate([[0, len(costs)], even, dear, dear + 1])).tolist()
        for first, last in pairwise(cuts):
            texts = [(b[at[first] : at[last]], at[first : last + 1] - at[first]) for b, at in task.texts]
            weight = task.weight * costs[first:last].sum() / ends[-1]
            yield Task(task.names[first:last], texts, task.skipped[first:last], weight, task.optional)


def run_tasks(
    tasks: Iterable[Task], plan: Plan, threads: int | None, scheduler: str | None, progress: Progress | None
) -> Iterator[Columns]:
    """Small tasks run side by side. Locally a large sample runs alone, on all threads, to bound memory."""
    failures: list[Exception] = []  # an unreadable source must not cost the results of those before it
    begun: Columns | None = None
    with open_executor(scheduler, workers=threads) as executor:
        shared = executor.share(plan)
        batches = _batched(until_failure(tasks, failures), plan)
        for alone, group in groupby(batches, lambda batch: executor.is_local and batch.is_one_large):
            own_threads = threads if alone else 1
            run = partial(_run_batch, threads=own_threads, progress=progress if executor.is_local else None)
            for result in chain.from_iterable(
                executor.map(run, group, shared, in_flight=1 if alone else None)
            ):
                for problem in result.problems:
                    _log.warning("left blank: %s", problem)
                if progress and result.unreported:
                    progress(result.unreported)
                columns = result.columns if begun is None else _added(begun, result.columns)
                begun = columns if result.unfinished else None
                if not result.unfinished:
                    yield columns
    if failures:
        raise failures[0]


def until_failure(items: Iterable[Item], failures: list[Exception]) -> Iterator[Item]:
    """An expected error ends the items, and is put in `failures` for the caller to raise later."""
    try:
        yield from items
    except (CdnazipError, OSError) as failure:
        failures.append(failure)


def _added(first: Columns, second: Columns) -> Columns:
    """The rows of two parts of one sample, as those of the whole."""
    rows = [
        earlier._replace(
            bases=earlier.bases + later.bases,
            bits_per_base=(earlier.bits_per_base * earlier.bases + later.bits_per_base * later.bases)
            / (earlier.bases + later.bases),
            skipped=later.skipped,
        )
        for earlier, later in zip(rows_of(first), rows_of(second), strict=True)
    ]
    return list(map(list, zip(*rows, strict=True)))


class _Batch(NamedTuple):
    tasks: list[Task]
    is_one_large: bool = False


def _batched(tasks: Iterable[Task], plan: Plan) -> Iterator[_Batch]:
    waiting: list[Task] = []
    waiting_cost = 0
    for task in tasks:
        cost = plan.costs(task.texts).sum()
        if waiting and waiting_cost + cost > _BATCH_COST:
            yield _Batch(waiting)
            waiting, waiting_cost = [], 0
        if cost >= _BATCH_COST:
            yield _Batch([task], len(task.names) == 1)
        else:
            waiting.append(task)
            waiting_cost += cost
    if waiting:
        yield _Batch(waiting)


def _run_batch(batch: _Batch, plan: Plan, *, threads: int | None, progress: Progress | None) -> list[_Result]:
    """Short samples of many files, or of a list, are measured together like one file's records."""
    tasks: list[Task] = []
    for are_short, group in groupby(batch.tasks, plan.takes_together):
        neighbours = list(group)
        tasks += [_joined(neighbours)] if are_short else neighbours
    return [_run_task(task, plan, threads, progress) for task in tasks]


def _joined(tasks: list[Task]) -> Task:
    if len(tasks) == 1:
        return tasks[0]
    texts = [
        (np.concatenate([b for b, _ in own]), offsets_of(np.concatenate([np.diff(at) for _, at in own])))
        for own in zip(*(task.texts for task in tasks), strict=True)
    ]
    names, skipped = [name for task in tasks for name in task.names], [task.skipped for task in tasks]
    return Task(names, texts, np.concatenate(skipped), sum(task.weight for task in tasks), optional=True)


def _run_task(task: Task, plan: Plan, threads: int | None, progress: Progress | None) -> _Result:
    """Each sample's rows are together, in the order of the estimators."""
    count, total = len(plan.estimators), sum(len(bases) for bases, _ in task.texts)
    columns: Columns = [[None] * count * len(task.names) for _ in Entropy._fields]
    problems: list[str] = []

    def count_done(bases: float) -> None:
        if progress and total:
            progress(task.weight * bases / total)

    for number, (estimator, text, known) in enumerate(
        zip(plan.estimators, task.texts, plan.known, strict=True)
    ):
        if estimator.method is None and (task.unfinished or task.resumed):  # a container is negligible here
            estimator = replace(estimator, method="compress")
        methods, bits, errors, own_problems = estimator.figures(text, known, threads, count_done)
        if own_problems and not task.optional:
            raise LengthError(f"{task.names[0]}: {own_problems[0]}")
        problems += own_problems
        lengths, orders = np.diff(text[1]).tolist(), [estimator.order] * len(bits)
        values: Any = task.names, methods, lengths, bits.tolist(), errors, orders, task.skipped.tolist()
        for column, own in zip(columns, values, strict=True):
            column[number::count] = own
    unreported = 0 if progress and total else task.weight
    return _Result(columns, task.unfinished, unreported, list(dict.fromkeys(problems)))
