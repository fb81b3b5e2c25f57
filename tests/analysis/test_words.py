import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdnazip.analysis import words
from cdnazip.analysis.companions.shuffling import shuffled
from cdnazip.errors import InputError
from cdnazip.sequence.alphabet import DNA, PROTEIN
from cdnazip.sequence.records import concatenate

QUICK = settings(derandomize=True, deadline=None, max_examples=60)


def coded(text, alphabet=DNA):
    return np.array([alphabet.letters.index(letter) for letter in text], np.uint8)


def spelled(found, length, alphabet=DNA):
    return {
        words.spell_word(code, length, alphabet.letters): count for code, count in zip(*found, strict=True)
    }


@pytest.mark.parametrize("alphabet", [DNA, PROTEIN])
@QUICK
@given(pieces=st.lists(st.text("ACGT", max_size=60), max_size=4), length=st.sampled_from([1, 2, 3, 14]))
def test_counts_equal_a_counter(alphabet, pieces, length):
    text, offsets = concatenate([coded(piece, alphabet) for piece in pieces])
    expected = Counter(piece[at : at + length] for piece in pieces for at in range(len(piece) - length + 1))
    assert (
        spelled(words.count_words(text, length, offsets, len(alphabet.letters)), length, alphabet) == expected
    )


def test_a_ring_shorter_than_its_words():
    assert spelled(words.count_ring_words(coded("AC"), 5), 5) == {"ACACA": 1, "CACAC": 1}


@pytest.mark.parametrize("size", [1, 3, 500, 60_000])
def test_ring_entropies_of_short_and_long_texts(size):
    texts = np.random.default_rng(size).choice(4, (2, size), p=[0.7, 0.1, 0, 0.2]).astype(np.uint8)
    for text, found in zip(texts, words.ring_entropies(texts, 5), strict=True):
        ring = text.tobytes() * 6
        counts = [Counter(ring[at : at + q] for at in range(size)).values() for q in range(6)]
        assert found == pytest.approx([sum(n / size * math.log2(size / n) for n in own) for own in counts])


def test_the_longest_word():
    assert spelled(words.count_words(coded("T" * 33), 31), 31) == {"T" * 31: 3}
    with pytest.raises(InputError, match="1 to 31"):
        words.count_words(coded("T" * 33), 32)


@QUICK
@given(text=st.text("ACGT", max_size=48), length=st.integers(1, 4))
def test_held_out_bits_equal_counting_each_fold_afresh(text, length):
    ends = {end: text[end - length + 1 : end + 1] for end in range(length - 1, len(text))}
    expected = []
    for fold in range(4):
        inside = range(len(text) * fold // 4, len(text) * (fold + 1) // 4)
        seen = [word for end, word in ends.items() if end not in inside]
        contexts = [word[:-1] for word in seen]
        tested = [ends[end] for end in inside if end in ends]
        expected.append(sum(math.log2((contexts.count(w[:-1]) + 4) / (seen.count(w) + 1)) for w in tested))
    bits, counted = words.held_out_bits(coded(text), length, 4)
    assert bits == pytest.approx(expected)
    assert counted.sum() == len(ends)


def test_a_kernel_is_never_given_letters_or_offsets_out_of_range():
    with pytest.raises(ValueError, match="codes below 4"):
        words.word_table(np.array([0, 4], np.uint8), 1)
    with pytest.raises(ValueError, match="within the text"):
        words.word_table(coded("AC"), 1, np.array([0, 3]))


def test_shuffles_are_uniform_over_the_orders():
    orders = Counter(DNA.spell(shuffled(np.array([2, 0, 1, 1]), 0, number)) for number in range(2400))
    assert {"".join(sorted(order)) for order in orders} == {"AAGT"}
    assert len(orders) == 12
    assert sum((count - 200) ** 2 / 200 for count in orders.values()) < 31.3  # chi-squared, p = 0.001
