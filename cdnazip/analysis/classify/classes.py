"""Learned classes, and the code lengths of a stream of queries under them."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np

from cdnazip.analysis.classify import hexamer, parity
from cdnazip.analysis.classify.calibration import Arrays
from cdnazip.analysis.classify.scoring import stored
from cdnazip.analysis.classify.scoring.scorer import CodeLengths, Scorer, code_lengths
from cdnazip.analysis.classify.spelling import Label
from cdnazip.errors import InputError
from cdnazip.executors import Executor
from cdnazip.progress import Progress
from cdnazip.sequence.records import Offsets, Text

Method = Literal["compress", "parity", "hexamer"]

UNCLASSIFIED = "unclassified"
MOST_CLASSES = 10_000
METHODS = {"compress": stored, "parity": parity, "hexamer": hexamer}

_SEGMENT = 1 << 20  # bases; a longer query is scored in parts, which can run side by side
_GRAIN = 1 << 16  # code lengths are whole multiples of a bit over this, so that their sums are exact


class Classes:
    """It never changes, and may be used by several threads. A pickle leaves the index behind."""

    def __init__(self, method: Method, labels: Sequence[Label], arrays: Arrays) -> None:
        self.method, self.labels, self.arrays = method, list(labels), arrays
        self._scorer: Scorer | None = None
        self._indexing = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Classes, (self.method, self.labels, self.arrays)

    @property
    def batch_size(self) -> int:
        """Bases to score at a time, so that their code lengths take little memory."""
        return min(_SEGMENT, (1 << 26) // len(self.labels))

    def code_lengths(self, text: Text) -> CodeLengths:
        if self.method != "compress":
            costs = METHODS[self.method].score(self.arrays, *text)
            return CodeLengths(costs, costs, np.full(len(costs), np.inf))
        with self._indexing:
            self._scorer = self._scorer or stored.scorer_of(self.arrays)
        return CodeLengths(*(np.round(bits * _GRAIN) / _GRAIN for bits in code_lengths(self._scorer, *text)))


def learn(
    method: Method,
    labels: Sequence[Label],
    texts: Iterable[Text],
    threads: int | None = None,
    progress: Progress | None = None,
) -> Classes:
    """From one text for each label, cut wherever its bases were not neighbours. `progress` counts classes."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: choose from {', '.join(get_args(Method))}")
    check_labels(labels)
    if method == "compress":
        return Classes(method, labels, stored.train(texts, threads, progress or (lambda done: None)))
    return Classes(method, labels, METHODS[method].train([np.split(b, cuts[1:-1]) for b, cuts in texts]))


def check_labels(labels: Sequence[Label]) -> None:
    if not 1 <= len(labels) <= MOST_CLASSES:
        raise InputError(f"there must be 1 to {MOST_CLASSES:,} classes, not {len(labels):,}")
    if not all(isinstance(label, str | int | float) and label == label and label != "" for label in labels):
        raise InputError("every class needs a name: a number, or a string that is not empty")
    if len({isinstance(label, str) for label in labels}) > 1 or len(set(labels)) < len(labels):
        raise InputError("the classes' names must differ, and be all strings or all numbers")
    if UNCLASSIFIED in labels:
        raise InputError(f"no class can be named {UNCLASSIFIED!r}, which stands for none of them")


def score_batches(
    classes: Classes, batches: Iterable[Text], executor: Executor, progress: Progress | None = None
) -> Iterator[CodeLengths]:
    """The code lengths of each batch's queries, in order. `progress` counts bases."""
    # For each task: its bases and, if it ends a batch, each query's first segment.
    plans: deque[tuple[int, Offsets | None]] = deque()

    def tasks() -> Iterator[Text]:
        for bases, offsets in batches:
            cuts, firsts = _segments(offsets, _SEGMENT if classes.method == "compress" else len(bases) + 1)
            changes = np.flatnonzero(np.diff(cuts[:-1] // classes.batch_size)) + 1
            for low, high in pairwise([0, *changes.tolist(), len(cuts) - 1]):
                plans.append((int(cuts[high] - cuts[low]), firsts if high == len(cuts) - 1 else None))
                yield bases[cuts[low] : cuts[high]], cuts[low : high + 1] - cuts[low]

    parts = []
    for part in executor.map(_score, tasks(), executor.share(classes)):
        parts.append(part)
        bases, firsts = plans.popleft()
        if progress:
            progress(bases)
        if firsts is not None:
            joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
            is_cut = len(firsts) < len(joined[0])
            yield CodeLengths(*(np.add.reduceat(bits, firsts) if is_cut else bits for bits in joined))
            parts = []


def _score(text: Text, classes: Classes) -> CodeLengths:
    return classes.code_lengths(text)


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
