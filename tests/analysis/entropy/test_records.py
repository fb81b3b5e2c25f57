"""Many records, each measured on its own."""

import json
import math

import numpy as np
import pytest

from cdnazip.analysis.entropy.measure import entropies, entropy
from cdnazip.analysis.words import add_one_bits, count_words, held_out_bits
from cdnazip.engines.seeded import meter
from cdnazip.engines.table import engine_of
from cdnazip.levels import recipe_id
from cdnazip.sequence.alphabet import DNA, reverse_complement


@pytest.fixture
def reads(genomes, random):
    """They overlap, so any that saw another would be far cheaper."""
    human = genomes["human"]
    lengths = [*random.integers(20, 300, 60), 255, 256, 1023, 1024, 5000]
    pieces = [
        human[start:][:length] for start, length in zip(random.integers(0, 500, 65), lengths, strict=True)
    ]
    hairpin = np.concatenate([human[:3000], reverse_complement(human[:3000])])
    return [*pieces, hairpin, np.zeros(150, np.uint8), np.full(200, 3, np.uint8)]


def figures(sequences, method=None, **options):
    return np.array([row.bits_per_base for row in entropies(sequences, method, per_record=True, **options)])


@pytest.mark.parametrize("has_given", [False, True])
@pytest.mark.parametrize("level", ["fast", "default"])
def test_a_figure_is_the_same_in_any_company_and_near_the_compressors(reads, genomes, level, has_given):
    options = {"level": level, "given": genomes["human"][400:9000] if has_given else None}
    together = figures(reads, **options)
    assert (figures(reads[::-3], threads=1, **options) == together[::-3]).all()
    assert [entropy(each, "online", **options).bits_per_base for each in reads[-9:]] == together[-9:].tolist()
    assert [row.bits_per_base for row in entropies(reads, "online", **options)] == together.tolist()
    lengths = np.array(list(map(len, reads)))
    own = np.array([engine_of(recipe_id(level)).code_length(each, given=options["given"]) for each in reads])
    assert together @ lengths == pytest.approx(own.sum(), rel=0.02)
    assert together == pytest.approx(own / lengths, abs=0.15)


def test_a_given_sequence_is_learned_once_for_all_records(genomes, monkeypatch):
    primings, prime = [], meter.primed_model
    monkeypatch.setattr(meter, "primed_model", lambda *each: primings.append(each) or prime(*each))
    human = genomes["human"]
    found = figures([human[at:][: 150 if at % 3 else 3000] for at in range(0, 60_000, 2000)], given=human)
    assert len(primings) == 1 and found.max() < 0.5


@pytest.mark.parametrize("order", [1, 2, 6, 10, 11, 31])
def test_ngram_of_each_record_is_that_of_the_plain_count(reads, genomes, order):
    reads = [each for each in reads if len(each) >= order] + [genomes["human"], np.zeros(65_535, np.uint8)]
    coded = np.array([len(each) - order + 1 for each in reads])
    expected = [held_out_bits(each, order, 7)[0].sum() for each in reads]
    assert figures(reads, "ngram", orders=[order], folds=7) * coded == pytest.approx(expected)
    training = count_words(genomes["phage"], order)
    expected = [add_one_bits(training, count_words(each, order)) for each in reads]
    assert figures(reads, "ngram", orders=[order], given=genomes["phage"]) * coded == pytest.approx(expected)


def test_rows_keep_their_order_and_unfit_records_are_blank(phage, caplog):
    text, done = f">a\n{phage[:50]}NN\n>none\nN\n>b\nACGT\n>c\n{phage * 12}\n", []
    rows = list(entropies(text, ["ngram", "online"], orders=[2], per_record=True, progress=done.append))
    assert [(row.name, row.method, row.skipped, math.isnan(row.bits_per_base)) for row in rows] == [
        ("a", "ngram", 2, False),
        ("a", "online", 2, False),
        ("none", "ngram", 1, True),
        ("none", "online", 1, True),
        ("b", "ngram", 0, True),
        ("b", "online", 0, False),
        ("c", "ngram", 0, False),
        ("c", "online", 0, False),
    ]
    assert "too few" in caplog.text and sum(done) == pytest.approx(1)


def test_the_command_writes_every_read_of_several_batches(program, genomes):
    letters = DNA.spell(genomes["human"])
    reads = [letters[at : at + 100] + "N" * (at == 39_999) for at in range(40_000)]
    (program.folder / "r.fq").write_text(
        "".join(f"@{n}\n{r}\n+\n{'I' * len(r)}\n" for n, r in enumerate(reads))
    )
    rows = json.loads(program("entropy", "r.fq", "--per-record", "-l", "fast", "--format=json").stdout)
    assert [row["name"] for row in rows] == list(map(str, range(40_000)))
    assert rows[-2]["bits_per_base"] == entropy(reads[-2], level="fast").bits_per_base
    table = program("entropy", "r.fq", "--per-record", "-m", "ngram", "--order=1").stdout.splitlines()
    assert table[0].split()[-1] == b"skipped" and table[-1].split()[::5] == [b"39999", b"1"]
