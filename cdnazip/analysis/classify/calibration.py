"""Turns the raw scores of the parity and hexamer classifiers into costs whose differences are log-odds.

Both add up overlapping words as if they were independent, so their raw differences mean nothing as
odds. A quarter of the training text is held out and cut into windows of several lengths. At each length
a scale is fitted by likelihood and, for two classes, a threshold that makes their error rates equal.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdnazip.errors import ArchiveError, InputError
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.records import Offsets, Text, concatenate, cut_pieces, take_pieces

Arrays = dict[str, np.ndarray]
Costs = NDArray[np.float64]  # [query, class]

_WINDOW_LENGTHS = (8, 20, 54, 150, 500, 2000)
_FEWEST_WINDOWS, _MOST_WINDOWS = 8, 4000  # of one class and length
_MOST_WINDOW_BASES = 1 << 22  # of all classes at one length
_LONGEST_PIECE = 4000
_HELD_OUT = 4  # one piece in this many
_LOG_SCALE_RANGE = (-14.0, 6.0)
_MOST_SHIFT = 1e6  # bits a base; the parity masks' weights add up to a hundredth of this at most


class Stored(NamedTuple):
    """What an array of a model's file must be."""

    dtype: type
    shape: tuple[int, ...]
    least: float
    most: float
    may_be_empty: bool = False

    def checked(self, arrays: Mapping[str, np.ndarray], name: str) -> np.ndarray:
        array = arrays.get(name)
        is_hollow = 0 in self.shape and not self.may_be_empty
        if array is None or array.dtype != self.dtype or array.shape != self.shape or is_hollow:
            raise ArchiveError(f"the model is damaged: its array {name!r} is missing or malformed")
        if array.size and not self.least <= array.min() <= array.max() <= self.most:  # NaN fails too
            raise ArchiveError(f"the model is damaged: its array {name!r} is out of range")
        return array


def train_calibrated(
    classes: Sequence[Sequence[Bases]],
    fit: Callable[[list[Text]], Arrays],
    raw_costs: Callable[[Arrays, Bases, Offsets], Costs],
) -> Arrays:
    """`fit` on all the text, with the calibration's arrays added."""
    texts = [concatenate(sequences) for sequences in classes]
    if len(texts) < 2 or not all(len(bases) for bases, _ in texts):
        raise InputError("this method needs at least two classes, each with some bases")
    splits = [_split(text) for text in texts]
    trial = fit([kept for kept, _ in splits])
    lengths, scales, shifts = [], [], []
    for length in _WINDOW_LENGTHS:
        starts = [_window_starts(offsets, length) for _, (_, offsets) in splits]
        count = min(*map(len, starts), _MOST_WINDOWS, _MOST_WINDOW_BASES // (length * len(texts)))
        if count < _FEWEST_WINDOWS:
            break
        windows = [
            bases[own[np.arange(count) * len(own) // count, None] + np.arange(length)].ravel()
            for own, (_, (bases, _)) in zip(starts, splits, strict=True)
        ]
        costs = raw_costs(trial, np.concatenate(windows), np.arange(count * len(texts) + 1) * length)
        shift = np.zeros(len(texts))
        if len(texts) == 2:
            # With as many windows of each class, errors are equal when each is called half the time.
            shift[0] = np.median(costs[:, 1] - costs[:, 0])
        lengths.append(length)
        scales.append(_likeliest_scale(costs + shift, np.arange(len(texts)).repeat(count)))
        shifts.append(shift / length)
    if not lengths:  # too little text to check: whatever the query, the odds stay near even
        lengths, scales, shifts = [1], [1.0], [np.zeros(len(texts))]
    return fit(texts) | {
        "lengths": np.array(lengths, np.float64),
        "scales": np.array(scales),
        "shifts": np.array(shifts),  # [length, class], bits a base
    }


def calibrated(arrays: Mapping[str, np.ndarray], costs: Costs, offsets: Offsets) -> Costs:
    """The best class keeps its raw cost. Past the longest length checked, the odds grow no further."""
    lengths = np.maximum(np.diff(offsets), 1)
    known, where = np.log(arrays["lengths"]), np.log(lengths)
    scales = np.exp(np.interp(where, known, np.log(arrays["scales"])))
    scales *= np.minimum(arrays["lengths"][-1] / lengths, 1)
    shifted = costs.copy()
    for label in np.flatnonzero(arrays["shifts"].any(axis=0)):
        shifted[:, label] += np.interp(where, known, arrays["shifts"][:, label]) * np.diff(offsets)
    margins = shifted - shifted.min(axis=1, keepdims=True)
    return np.maximum(costs.min(axis=1, keepdims=True), 0) + margins * scales[:, None]


def check_arrays(arrays: Mapping[str, np.ndarray], class_count: int, own: Mapping[str, Stored]) -> None:
    """Refuse stored arrays unless they are the calibration's and `own`, by name, dtype, shape and range.

    Within the ranges, which hold all that training gives, no cost can overflow.
    """
    count = np.size(arrays.get("lengths", ()))
    expected = {
        "lengths": Stored(np.float64, (count,), 1, _WINDOW_LENGTHS[-1]),
        "scales": Stored(np.float64, (count,), *(2.0**each for each in _LOG_SCALE_RANGE)),
        "shifts": Stored(np.float64, (count, class_count), -_MOST_SHIFT, _MOST_SHIFT),
        **own,
    }
    for name, stored in expected.items():
        stored.checked(arrays, name)
    if (np.diff(arrays["lengths"]) < 1).any():
        raise ArchiveError("the model is damaged: its calibration is out of range")


def _split(text: Text) -> tuple[Text, Text]:
    """What is kept and what is held out. Of many sequences whole ones are held out, as a query would be."""
    if len(text[1]) <= 2 * _HELD_OUT:
        text = text[0], cut_pieces(text[1], int(np.clip(len(text[0]) // (4 * _HELD_OUT), 1, _LONGEST_PIECE)))
    held = np.arange(len(text[1]) - 1) % _HELD_OUT == _HELD_OUT - 1
    return take_pieces(text, ~held), take_pieces(text, held)


def _window_starts(offsets: Offsets, length: int) -> Offsets:
    edges = cut_pieces(offsets, length)
    return edges[:-1][np.diff(edges) == length]


def _likeliest_scale(costs: Costs, labels: NDArray[np.int64]) -> float:
    """By bisection on the likelihood's slope. One imagined error keeps it finite if there are no others."""
    margins = costs - costs.min(axis=1, keepdims=True)
    observed = margins[np.arange(len(labels)), labels].sum() + margins.mean()
    low, high = _LOG_SCALE_RANGE
    for _ in range(16):
        middle = (low + high) / 2
        odds = np.exp2(-(2.0**middle) * margins)
        expected = ((odds * margins).sum(axis=1) / odds.sum(axis=1)).sum()
        low, high = (middle, high) if expected > observed else (low, middle)
    return float(2.0**low)
