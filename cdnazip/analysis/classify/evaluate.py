"""Cross-validation of a classifier on labelled sequences."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.classify.classes import Method, learn
from cdnazip.analysis.classify.judging import Judge, rules_for
from cdnazip.analysis.classify.labelled import by_class, read_class, refuse_too_much
from cdnazip.analysis.classify.letters import Queries, queries_of_text
from cdnazip.analysis.classify.posteriors import NONE
from cdnazip.analysis.classify.spelling import UNCLASSIFIED, Label
from cdnazip.analysis.inputs import Source
from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.records import Offsets, Records, Text, cut_pieces, offsets_of, take_pieces

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BANDS = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)
_MOST_ANNOTATED_CLASSES = 25


class Band(NamedTuple):
    """The calls of a class whose posterior is above `low` and at most `high`."""

    low: float
    high: float
    calls: int
    mean_posterior: float
    accuracy: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    classes: list[Label]
    queries: int
    accuracy: float  # a query that gets no class counts as wrong
    balanced_accuracy: float  # the mean of the classes' accuracies
    best_class_accuracy: float  # such a query counts as its likeliest class, if it matches one
    unclassified: float  # a share of the queries
    ambiguous: float
    calibration_error: float  # the mean gap between posterior and accuracy over the bands' calls
    calibration: list[Band]
    confusion: NDArray[np.int64]  # [true class, called class], and a last column for no class

    def plot(self, path: StrPath | None = None) -> "Figure":
        """The confusion matrix beside the calibration, also saved to any `path`."""
        names = [plain(str(label)) for label in self.classes]
        side = min(4 + 0.25 * len(names), 24)
        with figure_saved(path, size=(side + 4.5, side)) as figure:
            matrix, calibration = figure.subplots(1, 2, width_ratios=(side, 4))
            shares = self.confusion / np.maximum(self.confusion.sum(axis=1, keepdims=True), 1)
            matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            matrix.set_xticks(range(len(names) + 1), [*names, UNCLASSIFIED], rotation=45, ha="right")
            matrix.set_yticks(range(len(names)), names)
            matrix.set(xlabel="called", ylabel="true", title=f"{self.accuracy:.1%} of {self.queries:,} right")
            for row, column in np.argwhere(self.confusion) if len(names) <= _MOST_ANNOTATED_CLASSES else ():
                count, colour = self.confusion[row, column], "white" if shares[row, column] > 0.5 else "black"
                matrix.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=8)
            calibration.plot((0, 1), (0, 1), ":", color="grey")
            bands = self.calibration
            calibration.plot([b.mean_posterior for b in bands], [b.accuracy for b in bands], "o-")
            calibration.set(xlabel="posterior", ylabel="share right", title="calibration")
        return figure


class _Folded(NamedTuple):
    """A class, cut into units that are held out whole."""

    records: Records
    units: Offsets
    stretches: Offsets  # none crosses a unit
    folds: NDArray[np.int64]  # [unit]

    def pieces(self, offsets: Offsets, fold: int, held_out: bool, size: int | None = None) -> Text:
        """Those of `offsets` in the fold, or outside it, and perhaps only those of one size."""
        units = np.searchsorted(self.units, offsets[:-1], "right") - 1
        chosen = (self.folds[units] == fold) == held_out
        return take_pieces((self.records.bases, offsets), chosen & (size is None or np.diff(offsets) == size))


def evaluate(
    X: Source,
    y: Iterable[Label] | None = None,
    *,
    method: Method = "compress",
    folds: int = 5,
    fragment: int | None = None,
    priors: Mapping[Label, float] | None = None,
    closed: bool = False,
    min_posterior: float | None = None,
    seed: int = 0,
    reference: ReferenceLike = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Classify each record, or each `fragment` bases of it, by classes learned without that record.

    `X` and `y` are as for `Classifier.fit`. A class of one record is held out a part at a time.
    `reference` opens archives that need one. `progress` is told what further share of the work is done.
    """
    if folds < 2 or seed < 0 or (fragment is not None and fragment < 1):
        raise InputError("there must be 2 folds or more, a seed from 0 up, and a base or more in a fragment")
    loaded = load_reference(reference)
    sources = by_class(X, y, loaded)
    labels = sorted(sources)
    rules, _ = rules_for(method, labels, priors, closed, min_posterior)
    refuse_too_much(sources, loaded)
    records = {label: read_class(label, source, loaded) for label, source in sources.items()}
    classes = [_fold(label, records[label], folds, seed) for label in labels]
    tested = [each.units if fragment is None else cut_pieces(each.stretches, fragment) for each in classes]
    for label, offsets in zip(labels, tested, strict=True):
        if fragment is not None and fragment not in np.diff(offsets):
            raise InputError(
                f"class {label} has no {fragment:,} bases in a row to test: take shorter fragments"
            )
    used = np.unique(np.concatenate([each.folds for each in classes])).tolist()
    outcomes = []
    with LocalExecutor(threads) as executor:
        for fold in used:
            learned = learn(method, labels, ([c.pieces(c.stretches, fold, False)] for c in classes))
            judge = Judge(learned, rules, threads)
            texts = [c.pieces(own, fold, True, fragment) for c, own in zip(classes, tested, strict=True)]
            truths = np.repeat(np.arange(len(texts)), [len(offsets) - 1 for _, offsets in texts])
            batches, done = (batch for text in texts for batch in _in_batches(text, judge.batch_size)), 0
            for calls in judge.calls(batches, executor):
                outcomes.append((truths[done:][: len(calls.best)], calls.chosen, calls.best, calls.posterior))
                done += len(calls.best)
                if progress:
                    progress(len(calls.best) / len(truths) / len(used))
    return _summary(labels, *map(np.concatenate, zip(*outcomes, strict=True)))


def _in_batches(text: Text, size: int) -> Iterator[Queries]:
    bases, offsets = text
    firsts = np.flatnonzero(np.diff(offsets[:-1] // size, prepend=-1)).tolist()
    for first, end in pairwise([*firsts, len(offsets) - 1]):
        yield queries_of_text(
            (bases[offsets[first] : offsets[end]], offsets[first : end + 1] - offsets[first])
        )


def _fold(label: Label, records: Records, folds: int, seed: int) -> _Folded:
    """Classes with as many records are folded alike, which keeps a gene's exons and introns together."""
    sizes = np.diff(records.offsets)
    units, own_folds = (
        offsets_of(sizes[sizes > 0]),
        np.random.default_rng(seed).permutation(len(sizes)) % folds,
    )
    own_folds = own_folds[sizes > 0]
    if len(own_folds) == 1:
        units = cut_pieces(units, -(-len(records.bases) // folds))
    if len(set(own_folds.tolist())) == 1:
        own_folds = np.arange(len(units) - 1) % folds
    if len(own_folds) == 1:
        raise InputError(f"class {label} is too small to hold any of it out")
    return _Folded(records, units, np.union1d(units, records.stretch_offsets), own_folds)


def _summary(
    labels: list[Label], truth: Offsets, chosen: Offsets, best: Offsets, posterior: NDArray[np.float64]
) -> Evaluation:
    confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
    np.add.at(confusion, (truth, chosen), 1)
    right, called = chosen == truth, (chosen != NONE) & (chosen < len(labels))
    band_of = np.digitize(posterior, _BANDS[1:-1], right=True)
    bands = [
        Band(low, high, int(own.sum()), float(posterior[own].mean()), float(right[own].mean()))
        for band, (low, high) in enumerate(pairwise(_BANDS))
        if (own := called & (band_of == band)).any()
    ]
    gaps = sum(band.calls * abs(band.mean_posterior - band.accuracy) for band in bands)
    return Evaluation(
        classes=labels,
        queries=len(truth),
        accuracy=float(right.mean()),
        balanced_accuracy=float(np.mean(confusion.diagonal() / confusion.sum(axis=1))),
        best_class_accuracy=float(np.mean(best == truth)),
        unclassified=float(np.mean(chosen == NONE)),
        ambiguous=float(np.mean(chosen == len(labels))),
        calibration_error=gaps / max(int(called.sum()), 1),
        calibration=bands,
        confusion=confusion,
    )
