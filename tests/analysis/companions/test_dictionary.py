import json
import math
from collections import Counter
from itertools import product

import pytest

import cdnazip
from cdnazip.errors import InputError

TEXT = "ACGTTGCAAGGCTTAACCGATATCGCGGATTACAGGT"


def frequencies(q):
    ring = TEXT * 2
    return Counter(
        {word: n / len(TEXT) for word, n in Counter(ring[at : at + q] for at in range(len(TEXT))).items()}
    )


def test_a_ring_of_four_bases():
    first, second, third = cdnazip.dictionary("ACGT" * 5, max_length=3, shuffles=0)
    assert (first.entropy, first.informativity, first.limit_entropy) == pytest.approx((2, 0, 1))
    assert first.quality is first.shuffled_entropy is None
    assert (second.entropy, second.reconstructed_entropy, second.quality) == pytest.approx((2, 4, 0))
    assert (third.informativity, third.limit_entropy, third.quality) == pytest.approx((4, 0, 1))


def test_a_uniform_dictionary_is_reconstructed_exactly():
    assert cdnazip.dictionary("AACAGATCCGCTGGTT", max_length=2)[1].quality == 1


@pytest.mark.parametrize(("q", "j"), [(2, 1), (3, 2), (4, 2), (5, 3)])
def test_the_formula_equals_the_entropy_of_the_reconstructed_words(q, j):
    known, middles, entropy = frequencies(j), frequencies(j - 1), 0
    for word in map("".join, product("ACGT", repeat=q)):
        if p := math.prod(known[word[at : at + j]] for at in range(q - j + 1)):
            p /= math.prod(middles[word[at : at + j - 1]] for at in range(1, q - j + 1))
            entropy -= p * math.log2(p)
    real = -sum(p * math.log2(p) for p in frequencies(q).values())
    row = cdnazip.dictionary(TEXT, from_length=j, shuffles=0)[q - 1]
    assert (row.entropy, row.reconstructed_entropy) == pytest.approx((real, entropy))
    assert row.quality == pytest.approx((2 * q - entropy) / (2 * q - real))


def test_shuffles_average_over_the_possible_rings():
    # Of the six orders of AACC, four make the ring AACC (2 bits) and two make ACAC (1 bit).
    row = cdnazip.dictionary("AACC", max_length=2, shuffles=2000)[1]
    assert (row.shuffled_entropy, row.shuffled_entropy_sd) == pytest.approx((5 / 3, 2**0.5 / 3), abs=0.04)


def test_departures_include_absent_words():
    found = cdnazip.dictionary("AC" * 8, shuffles=0).departures(2, 10)
    assert [each[1:] for each in found] == [
        ("AA", 0, 4, -4),
        ("AC", 8, 4, 4),
        ("CA", 8, 4, 4),
        ("CC", 0, 4, -4),
    ]


def test_threads_change_nothing_and_seeds_do(corpus_folder):
    one, three, other = (
        cdnazip.dictionary(corpus_folder / "lambda.fa", shuffles=4, threads=threads, seed=seed).rows
        for threads, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert one == three != other


@pytest.mark.parametrize("bad", [{"max_length": 32}, {"from_length": 10}, {"shuffles": -1}, {"per": "gene"}])
def test_bad_requests(bad):
    with pytest.raises(InputError):
        cdnazip.dictionary(TEXT, **bad)


def test_the_command(run_cdnazip, corpus_folder, tmp_path):
    genes = corpus_folder / "humhbb.gb"
    done = run_cdnazip("dictionary", genes, "--per-gene", "--format", "json", "--plot", tmp_path / "q.png")
    assert json.loads(done.stdout) == [row._asdict() for row in cdnazip.dictionary(genes, per="gene")]
    assert (tmp_path / "q.png").read_bytes().startswith(b"\x89PNG")
    words = run_cdnazip("dictionary", corpus_folder / "lambda.fa", "--words", 1, "--word-length", 4)
    assert words.stdout.split()[-4:-2] == ["GATC", "116"]
