"""Calls for a stream of batches, made on threads or on a cluster."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from cdnazip.analysis.classify.classes import Classes, Method
from cdnazip.analysis.classify.letters import Queries, bases_of
from cdnazip.analysis.classify.matching.matcher import Matches, match
from cdnazip.analysis.classify.posteriors import (
    MIN_POSTERIOR,
    Calls,
    Rules,
    complete_priors,
    decide_closed,
    decide_open,
)
from cdnazip.analysis.classify.scoring.scorer import CodeLengths
from cdnazip.analysis.classify.spelling import Label
from cdnazip.analysis.classify.taxonomy import Taxonomy, Tree, tree_of
from cdnazip.errors import InputError
from cdnazip.executors import Executor
from cdnazip.kernels.simd import Array
from cdnazip.sequence.records import Offsets, Text

_SEGMENT = 1 << 20  # bases; a longer query gets its code lengths in parts, which can run side by side


def rules_for(
    method: Method,
    labels: Sequence[Label],
    priors: Mapping[Label, float] | None,
    closed: bool,
    min_posterior: float | None,
    taxonomy: Taxonomy = None,
) -> tuple[Rules, Tree]:
    """A closed set names a class for every query, unless a posterior or a taxonomy is asked for."""
    if min_posterior is not None and not 0 <= min_posterior <= 1:
        raise InputError(f"the least posterior must be from 0 to 1, not {min_posterior}")
    all_priors, tree = complete_priors(labels, priors, closed), tree_of(labels, taxonomy)
    if method != "compress":
        all_priors = all_priors._replace(foreign=0.0)
    if min_posterior is None:
        min_posterior = MIN_POSTERIOR if all_priors.foreign or taxonomy is not None else 0
    foreign = float(all_priors.foreign)
    return Rules(all_priors._replace(foreign=foreign), float(min_posterior), tree.parents, tree.depths), tree


class Judge(NamedTuple):
    classes: Classes
    rules: Rules
    threads: int | None

    @property
    def is_closed(self) -> bool:
        return self.rules.priors.foreign == 0

    @property
    def batch_size(self) -> int:
        """Bases at a time, so that their results take little memory even if every class has one."""
        return min(_SEGMENT, (1 << (26 if self.is_closed else 28)) // len(self.classes.labels))

    @property
    def places(self) -> Array:
        """[class]: how many a query may have come from. A method that follows no matches knows of none."""
        return self.classes.arrays.get("sizes", np.ones(len(self.classes.labels))) * 1.0

    def calls(self, batches: Iterable[Queries], executor: Executor) -> Iterator[Calls]:
        shared = executor.share(self)
        if not self.is_closed:
            yield from executor.map(_call, batches, shared)
            return
        matches: Iterator[Matches | None] = repeat(None)
        if self.classes.method == "compress":
            batches, same = _forked(batches)
            matches = executor.map(_match, same, shared)
        for (lengths, bases), found in zip(self._lengths(batches, executor, shared), matches, strict=False):
            yield decide_closed(lengths, bases, found, self.rules, self.places)

    def _lengths(
        self, batches: Iterable[Queries], executor: Executor, shared: Any
    ) -> Iterator[tuple[CodeLengths, Array]]:
        """With each query's number of bases."""
        # For each task that ends a batch: each query's first segment, and its bases.
        plans: deque[tuple[Offsets, Array] | None] = deque()

        def tasks() -> Iterator[Text]:
            for queries in batches:
                (bases, offsets), mates = bases_of(queries), queries.spans.shape[1]
                longest = _SEGMENT if self.classes.method == "compress" else len(bases) + 1
                cuts, firsts = _segments(offsets, longest)
                changes = np.flatnonzero(np.diff(cuts[:-1] // self.batch_size)) + 1
                for low, high in pairwise([0, *changes.tolist(), len(cuts) - 1]):
                    plans.append(
                        (firsts[::mates], np.diff(offsets[::mates])) if high == len(cuts) - 1 else None
                    )
                    yield bases[cuts[low] : cuts[high]], cuts[low : high + 1] - cuts[low]

        parts = []
        for part in executor.map(_score, tasks(), shared):
            parts.append(part)
            if plan := plans.popleft():
                joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
                is_cut = len(plan[0]) < len(joined[0])
                yield (
                    CodeLengths(*(np.add.reduceat(bits, plan[0]) if is_cut else bits for bits in joined)),
                    plan[1],
                )
                parts = []


def _forked(batches: Iterable[Queries]) -> tuple[Iterator[Queries], Iterator[Queries]]:
    """As `itertools.tee`, which would hold dozens of batches at a time."""
    source, queues = iter(batches), (deque[Queries](), deque[Queries]())

    def branch(own: deque[Queries]) -> Iterator[Queries]:
        while own or (batch := next(source, None)):
            for queue in () if own else queues:
                queue.append(batch)  # type: ignore[arg-type]
            yield own.popleft()

    return branch(queues[0]), branch(queues[1])


def _match(queries: Queries, judge: Judge) -> Matches:
    return match(judge.classes.index(judge.threads), queries)


def _call(queries: Queries, judge: Judge) -> Calls:
    return decide_open(_match(queries, judge), judge.rules)


def _score(text: Text, judge: Judge) -> CodeLengths:
    return judge.classes.code_lengths(text, judge.threads)


def _segments(offsets: Offsets, longest: int) -> tuple[Offsets, Offsets]:
    """`offsets` with long queries cut, at the same places from either end, and each query's first segment."""
    extra = [np.empty(0, np.int64)]
    counts = np.ones(len(offsets) - 1, np.int64)
    for query in np.flatnonzero(np.diff(offsets) > longest):
        start, end = offsets[query : query + 2]
        counts[query] = count = -(-(end - start) // longest) | 1
        steps = np.arange(1, count // 2 + 1) * (end - start) // count
        extra += [start + steps, end - steps]
    return np.sort(np.concatenate([offsets, *extra])), np.cumsum(counts) - counts
