"""Learned classes. What scores queries against them is built when it is first needed."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np

from cdnazip.analysis.classify import hexamer, parity, stored
from cdnazip.analysis.classify.calibration import Arrays
from cdnazip.analysis.classify.matching.index import Index, index_classes
from cdnazip.analysis.classify.scoring.scorer import CodeLengths
from cdnazip.analysis.classify.scoring.shards import Shard, code_lengths, shards_of
from cdnazip.analysis.classify.spelling import AMBIGUOUS, UNCLASSIFIED, Label
from cdnazip.errors import InputError
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.records import Text

Method = Literal["compress", "parity", "hexamer"]

MOST_CLASSES = 10_000
METHODS = {"compress": stored, "parity": parity, "hexamer": hexamer}

_GRAIN = 1 << 16  # code lengths are whole multiples of a bit over this, so that their sums are exact


class Classes:
    """It never changes, and may be used by several threads. A pickle leaves the indexes behind."""

    def __init__(self, method: Method, labels: Sequence[Label], arrays: Arrays) -> None:
        self.method, self.labels, self.arrays = method, list(labels), arrays
        self._index: Index | None = None
        self._shards: list[Shard] | None = None
        self._indexing = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Classes, (self.method, self.labels, self.arrays)

    def index(self, threads: int | None) -> Index:
        with self._indexing:
            self._index = self._index or index_classes(self.arrays["bases"], self.arrays["sizes"], threads)
        return self._index

    def code_lengths(self, text: Text, threads: int | None) -> CodeLengths:
        if self.method != "compress":
            costs = METHODS[self.method].score(self.arrays, *text)
            return CodeLengths(costs, costs, np.full(len(costs), np.inf))
        with self._indexing:
            self._shards = self._shards or shards_of(self.arrays, threads)
        return CodeLengths(*(np.round(bits * _GRAIN) / _GRAIN for bits in code_lengths(self._shards, text)))


def learn(
    method: Method,
    labels: Sequence[Label],
    classes: Iterable[Iterable[Text]],
    progress: Progress | None = None,
) -> Classes:
    """From some texts for each label, cut wherever bases were not neighbours. `progress` counts classes.

    They are read in the order given, in which a collection is quickest, and come out sorted by label.
    """
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: choose from {', '.join(get_args(Method))}")
    check_labels(labels)
    if AMBIGUOUS in labels:
        raise InputError(f"no class can be named {AMBIGUOUS!r}, which stands for several of them")
    order = sorted(range(len(labels)), key=labels.__getitem__)
    if method == "compress":
        return Classes(method, sorted(labels), stored.train(classes, order, progress or ignore))
    pieces = [[piece for bases, cuts in own for piece in np.split(bases, cuts[1:-1])] for own in classes]
    return Classes(method, sorted(labels), METHODS[method].train([pieces[number] for number in order]))


def check_labels(labels: Sequence[Label]) -> None:
    if not 1 <= len(labels) <= MOST_CLASSES:
        raise InputError(f"there must be 1 to {MOST_CLASSES:,} classes, not {len(labels):,}")
    if not all(isinstance(label, str | int | float) and label == label and label != "" for label in labels):
        raise InputError("every class needs a name: a number, or a string that is not empty")
    if len({isinstance(label, str) for label in labels}) > 1 or len(set(labels)) < len(labels):
        raise InputError("the classes' names must differ, and be all strings or all numbers")
    if UNCLASSIFIED in labels:
        raise InputError(f"no class can be named {UNCLASSIFIED!r}, which stands for none of them")
