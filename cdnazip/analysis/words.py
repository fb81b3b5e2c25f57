"""Counting words, for every analysis that does.

A word's code is its letters as digits in base `letters`, first letter highest. `offsets` cuts the text
into pieces that no word crosses: `Records.stretch_offsets` keeps words off N runs and record ends.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdnazip.errors import InputError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.records import Offsets, Text

Codes = NDArray[np.int64]
Counts = NDArray[np.int64]

_LARGEST_TABLE = 1 << 26  # words; beyond this, or if most would be absent, they are sorted instead
_LONGEST_SORTED_RING = 50_000  # bases


class WordCounts(NamedTuple):
    """The words that occur, by rising code."""

    codes: Codes
    counts: Counts

    def of(self, codes: Codes) -> Counts:
        """The count of each of `codes`, present or not."""
        if not len(self.codes):
            return np.zeros_like(codes)
        places = np.minimum(np.searchsorted(self.codes, codes), len(self.codes) - 1)
        return np.where(self.codes[places] == codes, self.counts[places], 0)

    def prefixes(self, letters: int = 4) -> "WordCounts":
        """The same occurrences, each without its last letter."""
        return _merge_equal(self.codes // letters, self.counts.copy())


def _merge_equal(codes: Codes, counts: Counts) -> WordCounts:
    """Of sorted codes. Both arrays are used up."""
    distinct = _add_up_runs(codes, counts)
    return WordCounts(codes[:distinct], counts[:distinct])


@kernel
def _add_up_runs(codes: Array, counts: Array) -> int:
    last, previous, count = -1, -1, 0
    for at in range(len(codes)):
        is_new = codes[at] != previous
        previous = codes[at]
        count = counts[at] + count * (not is_new)  # arithmetic, since a branch here cannot be predicted
        last += is_new
        codes[last], counts[last] = previous, count
    return last + 1


def pool_counts(several: Sequence[WordCounts]) -> WordCounts:
    codes, counts = (np.concatenate(arrays) for arrays in zip(*several, strict=True))
    order = np.argsort(codes, kind="stable")
    return _merge_equal(codes[order], counts[order])


def longest_word(letters: int = 4) -> int:
    """The longest word whose code fits: 31 bases or 14 amino acids."""
    return int(62 / math.log2(letters))


def check_word_length(length: int, letters: int = 4) -> None:
    if not 1 <= length <= longest_word(letters):
        raise InputError(f"a word must have 1 to {longest_word(letters)} letters, not {length}")


@kernel
def _walk_words(text: Array, offsets: Array, length: int, letters: int, tally: bool, out: Array) -> int:
    """Add each word to the table `out` if `tally`, or else list its code there. Returns how many."""
    words, first_place = 0, letters ** (length - 1)
    for piece in range(len(offsets) - 1):
        start, end, code = offsets[piece], offsets[piece + 1], 0
        for at in range(start, min(start + length - 1, end)):
            code = code * letters + text[at]
        for at in range(start + length - 1, end):
            code = code * letters + text[at]
            if tally:
                out[code] += 1
            else:
                out[words] = code
            code -= text[at + 1 - length] * first_place
            words += 1
    return words


def _checked(text: Bases, length: int, offsets: Offsets | None, letters: int) -> Text:
    check_word_length(length, letters)
    return checked_text(text, offsets, letters)


def checked_text(text: Bases, offsets: Offsets | None, letters: int = 4) -> Text:
    """The arrays in the form that a kernel takes, once it is sure that it would stay within them."""
    offsets = np.array([0, len(text)]) if offsets is None else np.ascontiguousarray(offsets, np.int64)
    if offsets[0] < 0 or offsets[-1] > len(text) or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("offsets must rise, and lie within the text")
    if text[offsets[0] : offsets[-1]].max(initial=0) >= letters:
        raise ValueError(f"letters must be codes below {letters}")
    return np.ascontiguousarray(text, np.uint8), offsets


def words_in(offsets: Offsets, length: int) -> Counts:
    """How many words each piece has."""
    return np.maximum(np.diff(offsets) - (length - 1), 0)


def word_codes(text: Bases, length: int, offsets: Offsets | None = None, letters: int = 4) -> Codes:
    """The code of every word, in the order of the text."""
    text, offsets = _checked(text, length, offsets, letters)
    codes = np.empty(words_in(offsets, length).sum(), np.int64)
    _walk_words(text, offsets, length, letters, False, codes)
    return codes


def word_table(text: Bases, length: int, offsets: Offsets | None = None, letters: int = 4) -> Counts:
    """The count of every possible word, indexed by its code. For short words."""
    text, offsets = _checked(text, length, offsets, letters)
    table = np.zeros(letters**length, np.int64)
    _walk_words(text, offsets, length, letters, True, table)
    return table


def count_words(text: Bases, length: int, offsets: Offsets | None = None, letters: int = 4) -> WordCounts:
    """The words that occur, of any length, in time and memory that follow the text's length."""
    text, offsets = _checked(text, length, offsets, letters)
    if letters**length <= min(2 * (offsets[-1] - offsets[0]), _LARGEST_TABLE):
        table = word_table(text, length, offsets, letters)
        codes = np.flatnonzero(table != 0)
        return WordCounts(codes, table[codes])
    codes = word_codes(text, length, offsets, letters)
    codes.sort()
    return _merge_equal(codes, np.ones_like(codes))


def count_ring_words(text: Bases, length: int) -> WordCounts:
    """The words of the text closed into a ring: one starts at every letter."""
    return count_words(np.concatenate([text, np.resize(text[: length - 1], length - 1)]), length)


def entropy_of(counts: Counts) -> float:
    """In bits, of counts that are all above zero."""
    if len(counts) < 2:
        return 0.0
    weights, total = counts.astype(np.float64), int(counts.sum())
    return math.log2(total) - float(np.einsum("i,i", weights, np.log2(weights))) / total


def ring_entropies(texts: Bases, length: int) -> NDArray[np.float64]:
    """[text, q]: the entropy of the words of q = 0 to `length` bases, with each row of `texts` a ring."""
    count, size = texts.shape
    entropies = np.zeros((count, length + 1))
    if size > _LONGEST_SORTED_RING:
        for text, own in zip(texts, entropies, strict=True):
            words = count_ring_words(text, length)
            for q in range(length, 0, -1):
                own[q], words = entropy_of(words.counts), words.prefixes()
        return entropies
    # Short texts are taken all at once, or calls would cost more than counting.
    rings = np.concatenate([texts, texts[:, np.arange(length - 1) % size]], axis=1)
    codes = word_codes(rings.ravel(), length, np.arange(count + 1) * rings.shape[1]).reshape(count, size)
    codes.sort(axis=1)
    counts = np.arange(1.0, size + 1)
    _add_run_terms(codes, np.diff(counts * np.log2(counts), prepend=0), entropies)
    entropies[:, 1:] = np.maximum(math.log2(size) - entropies[:, 1:] / size, 0)
    return entropies


@kernel
def _add_run_terms(codes: Array, growth: Array, sums: Array) -> None:
    """Sum n log n over the counts of each row's words, which are sorted; `growth[n]` takes it to n + 1."""
    length = sums.shape[1] - 1
    for row in range(len(codes)):
        for q in range(1, length + 1):
            previous, seen, terms = -1, 0, 0.0
            for code in codes[row]:
                word = code >> 2 * (length - q)
                seen, previous = (seen + 1) * (word == previous), word
                terms += growth[seen]
            sums[row, q] = terms


def add_one_bits(training: WordCounts, test: WordCounts, letters: int = 4) -> float:
    """The code length of the test words' last letters given the rest, under add-one training counts."""
    contexts = training.prefixes(letters).of(test.codes // letters)
    return float(test.counts @ np.log2((contexts + letters) / (training.of(test.codes) + 1)))


def held_out_bits(bases: Bases, length: int, folds: int = 8) -> tuple[NDArray[np.float64], Counts]:
    """For each of `folds` equal parts of the text: its code length in bits, and how many bases that codes.

    A base is predicted from the `length - 1` before it, by add-one counts of the words that end in the
    other parts. The text's first `length - 1` bases have no such context, and are not coded.
    """
    edges = np.linspace(0, len(bases), folds + 1).astype(np.int64)
    whole = count_words(bases, length)
    contexts = whole.prefixes()
    bits, coded = np.zeros(folds), np.zeros(folds, np.int64)
    for fold in range(folds):
        own = count_words(bases[max(edges[fold] - length + 1, 0) : edges[fold + 1]], length)
        own_contexts = own.prefixes()
        seen, context_seen = whole.of(own.codes) - own.counts, contexts.of(own_contexts.codes)
        bits[fold] = own_contexts.counts @ np.log2(context_seen - own_contexts.counts + 4)
        bits[fold] -= own.counts @ np.log2(seen + 1)
        coded[fold] = own.counts.sum()
    return bits, coded


def spell_word(code: int, length: int, letters: str = "ACGT") -> str:
    return "".join(letters[code // len(letters) ** place % len(letters)] for place in reversed(range(length)))
