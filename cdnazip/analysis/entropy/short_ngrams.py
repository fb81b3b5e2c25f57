"""The method ngram for many short sequences in one call, each on its own."""

from functools import cache

import numpy as np

from cdnazip.analysis.words import WordCounts, checked_text, word_codes, words_in
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, u64
from cdnazip.sequence.records import Text, offsets_of

# A context's four counts share a word, 16 bits each.
_COUNT_BITS, LONGEST_SHORT = 16, (1 << 16) - 1
_EVERY_COUNT = 0x0001_0001_0001_0001  # times a word of counts, puts their sum on top
_SLOT_BITS = 18  # contexts of up to 9 bases are their own slot. Longer ones are hashed, to a quarter at most.
_SCATTER = 0x9E37_79B9_7F4A_7C15
_LONGEST_TABULATED = 10


def held_out_bits_of_each(text: Text, order: int, folds: int) -> Array:
    """The sum of `words.held_out_bits` for each piece, of `order` to LONGEST_SHORT bases."""
    bases, offsets = checked_text(*text)
    lengths = np.diff(offsets)
    if not order <= lengths.min() <= lengths.max() <= LONGEST_SHORT:
        raise ValueError("a piece is too short or too long")
    slots = 1 << min(2 * (order - 1), _SLOT_BITS)
    counts, held_out, contexts = np.zeros((3, slots), u64)
    bits, words = np.empty(len(lengths)), np.empty(lengths.max(), u64)
    _measure_each(bases, offsets, order, folds, words, contexts, counts, held_out, _logarithms(), bits)
    return bits


@cache
def _logarithms() -> Array:
    """Of 1, 2, 3 and so on."""
    return np.log2(np.arange(1, LONGEST_SHORT + 5))


@kernel
def _place_words(bases: Array, order: int, words: Array, contexts: Array) -> None:
    """For the word that ends at each base: 4 times its context's slot, plus the base."""
    code, mask = u64(0), (u64(1) << u64(2 * order)) - u64(1)
    for at in range(len(bases)):
        code = (code << u64(2) | u64(element(bases, at))) & mask
        words[u64(at)] = code
    if 2 * (order - 1) > _SLOT_BITS:
        for at in range(order - 1, len(bases)):
            context = (words[at] >> u64(2)) + u64(1)  # 0 marks a free slot
            slot = context * u64(_SCATTER) >> u64(64 - _SLOT_BITS)
            while contexts[slot] != 0 and contexts[slot] != context:
                slot = (slot + u64(1)) % u64(1 << _SLOT_BITS)
            contexts[slot], words[at] = context, slot << u64(2) | words[at] & u64(3)


@kernel
def _count(words: Array, counts: Array) -> None:
    for word in words:
        counts[word >> u64(2)] += u64(1) << (word & u64(3)) * u64(_COUNT_BITS)


@kernel
def _forget(words: Array, table: Array) -> None:
    for word in words:
        table[word >> u64(2)] = 0


@kernel
def _measure_each(
    bases: Array,
    offsets: Array,
    order: int,
    folds: int,
    words: Array,
    contexts: Array,
    counts: Array,
    held_out: Array,
    logarithms: Array,
    bits: Array,
) -> None:
    for piece in range(len(bits)):
        length, total = offsets[piece + 1] - offsets[piece], 0.0
        _place_words(bases[offsets[piece] : offsets[piece + 1]], order, words, contexts)
        whole, start = words[order - 1 : length], order - 1
        _count(whole, counts)
        for fold in range(1, folds + 1):
            end = max(length if fold == folds else int(fold * (length / folds)), start)
            _count(words[start:end], held_out)
            for word in words[start:end]:
                seen = counts[word >> u64(2)] - held_out[word >> u64(2)]
                in_context = seen * u64(_EVERY_COUNT) >> u64(3 * _COUNT_BITS)
                own = seen >> (word & u64(3)) * u64(_COUNT_BITS) & u64(LONGEST_SHORT)
                total += logarithms[in_context + u64(3)] - logarithms[own]
            _forget(words[start:end], held_out)
            start = end
        _forget(whole, counts)
        if 2 * (order - 1) > _SLOT_BITS:
            _forget(whole, contexts)
        bits[piece] = total


class WordCosts:
    """The bits of a word's last base, by add-one counts of a given sequence."""

    def __init__(self, training: WordCounts, order: int) -> None:
        self.training, self._contexts, self._order = training, training.prefixes(), order
        self._table = self._costs(np.arange(4**order)) if order <= _LONGEST_TABULATED else None

    def _costs(self, codes: Array) -> Array:
        return np.log2((self._contexts.of(codes // 4) + 4) / (self.training.of(codes) + 1))

    def bits_of_each(self, text: Text) -> Array:
        """Every piece must hold a word."""
        codes = word_codes(text[0], self._order, text[1])
        costs = self._costs(codes) if self._table is None else self._table[codes]
        return np.add.reduceat(costs, offsets_of(words_in(text[1], self._order))[:-1])
