"""The hexamer classifier: a query costs the log frequencies of its six-base words in each class.

Both strands are counted, so neither strand nor reading frame need be known.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from cdnazip.analysis.classify.calibration import (
    Arrays,
    Costs,
    Stored,
    calibrated,
    check_arrays,
    train_calibrated,
)
from cdnazip.analysis.words import checked_text, word_table
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.records import Offsets, Text

_LENGTH = 6
_WORDS = 4**_LENGTH
_MOST_WORD_BITS = 64  # of a word that is seen once in as many as can be counted


def train(classes: Sequence[Sequence[Bases]]) -> Arrays:
    """Plain arrays, learned from the sequences of each class."""
    return train_calibrated(classes, _fit, _raw_costs)


def score(arrays: Mapping[str, np.ndarray], bases: Bases, offsets: Offsets) -> Costs:
    """Bits [query, class] for the queries `bases[offsets[i] : offsets[i + 1]]`. Differences are log-odds."""
    return calibrated(arrays, _raw_costs(arrays, bases, offsets), offsets)


def validate(arrays: Mapping[str, np.ndarray], class_count: int) -> None:
    """Raise `ArchiveError` unless `score` can use these arrays, which came from a file."""
    check_arrays(
        arrays, class_count, {"bits": Stored(np.float64, (_WORDS, class_count), 0, _MOST_WORD_BITS / _LENGTH)}
    )


def _fit(texts: list[Text]) -> Arrays:
    forward = np.stack([word_table(bases, _LENGTH, offsets) for bases, offsets in texts], axis=1)
    # With an axis for each base, reversing the axes reverses the words, and flipping each complements them.
    backward = np.flip(np.arange(_WORDS).reshape((4,) * _LENGTH).T).ravel()
    counts = forward + forward[backward] + 1
    return {"bits": np.log2(counts.sum(axis=0) / counts) / _LENGTH}


def _raw_costs(arrays: Mapping[str, np.ndarray], bases: Bases, offsets: Offsets) -> Costs:
    bases, offsets = checked_text(bases, offsets)
    bits = np.ascontiguousarray(arrays["bits"])
    costs = np.zeros((len(offsets) - 1, bits.shape[1]))
    _add_words(bits, bases, offsets, costs)
    return costs + 2 * np.minimum(np.diff(offsets), _LENGTH - 1)[:, None]  # the bases that end no word


@kernel
def _add_words(bits: Array, bases: Array, offsets: Array, costs: Array) -> None:
    for query in range(len(costs)):
        word = 0
        for at in range(offsets[query], offsets[query + 1]):
            word = (word << 2 | bases[at]) & (_WORDS - 1)
            if at - offsets[query] >= _LENGTH - 1:
                for label in range(bits.shape[1]):
                    costs[query, label] += bits[word, label]
