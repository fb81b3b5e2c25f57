import json
import math

import pytest

import cdnazip
from cdnazip.errors import InputError


def test_no_ngram_crosses_a_record_or_an_unknown_letter():
    rows = cdnazip.ngrams(">a\nLEXEL\n>b\nLELE\n").summary(5)
    assert [(row.ngrams, row.distinct) for row in rows] == [(8, 2), (5, 2), (2, 2), (1, 1), (0, 0)]
    assert [row.entropy for row in rows] == pytest.approx([1, 0.9709506, 1, 0, None])
    assert rows[0].shuffled_entropy == rows[0].entropy


def test_counts_that_obey_zipf_exactly():
    (row,) = cdnazip.ngrams("A" * 12 + "C" * 6 + "G" * 4 + "T" * 3).summary(1)
    assert (row.zipf_exponent, row.zipf_r2) == pytest.approx((1, 1))


def test_perplexity_with_add_one_counts():
    (_, single) = cdnazip.ngrams("AC").perplexity(train="AAAC", hold_out=0)
    assert single.perplexity == pytest.approx((8 / 4 * 8 / 2) ** 0.5)
    (_, pair) = cdnazip.ngrams("AACG").perplexity(2, train="AAAC", hold_out=0)
    assert pair.perplexity == pytest.approx((7 / 3 * 7 / 2 * 4) ** (1 / 3))


@pytest.mark.parametrize("text", [">p\nLL\n" * 9 + ">q\nEE\n", ">p\n" + "L" * 18 + "EE\n"])
def test_a_model_is_not_scored_on_what_it_learned(text):
    (row,) = cdnazip.ngrams(text).perplexity()
    assert (row.held_out, row.ngrams, row.perplexity) == (True, 2, pytest.approx(38))


def test_phrases():
    first, second = cdnazip.ngrams(["AAAC", "ACCC"]).phrases(1)
    assert (first.phrase, first.observed, first.expected, second.phrase) == ("A", 3, 1, "C")
    assert first.bits == pytest.approx(3 * math.log2(3 / 2) + math.log2(1 / 2))
    (alone,) = cdnazip.ngrams("AC" * 8).phrases(2, 1)
    assert (alone.phrase, alone.observed, alone.expected) == ("AC", 8, 15 / 4)


def test_dna_and_protein_do_not_mix():
    with pytest.raises(InputError, match="is DNA, but sequence is protein"):
        cdnazip.ngrams(["ACGT", ">p\nMLEEFLIQ"])


def test_the_command(run_cdnazip, corpus_folder, tmp_path):
    files = [corpus_folder / "lambda.fa", corpus_folder / "humhbb.gb"]
    texts = cdnazip.ngrams(files)
    for options, rows in [
        (["--plot", tmp_path / "zipf.pdf"], texts.summary()),
        (["--train", files[0], "-n", 3], texts.perplexity(3)[:2]),
        (["--phrases", 2], texts.phrases(count=2)),
    ]:
        done = run_cdnazip("ngrams", *files, *options, "--format", "json")
        assert json.loads(done.stdout) == [row._asdict() for row in rows]
    assert (tmp_path / "zipf.pdf").read_bytes().startswith(b"%PDF")
