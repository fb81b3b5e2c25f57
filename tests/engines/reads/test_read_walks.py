import contextlib

import numpy as np
import pytest

from cdnazip.engines.reads import ReadDecoder, ReadEncoder, are_rough, decode_numbers, encode_numbers, engine
from cdnazip.errors import ArchiveError, CdnazipError, InputError
from cdnazip.sequence.alphabet import reverse_complement
from cdnazip.sequence.packed import PackedText
from tests.engines.reads.twin import Twin


def dna(random, count):
    return random.integers(0, 4, count, dtype=np.uint8)


def packed(bases):
    text = PackedText()
    text.append(bases)
    return text


def joined(reads):
    return np.concatenate([np.empty(0, np.uint8), *reads]), np.array([len(read) for read in reads], np.int64)


def pairs(random, genome, count, *, length=100, errors=0.005, inserts=(250, 314)):
    reads = []
    for _ in range(count):
        insert = random.integers(*inserts)
        fragment = genome[(start := random.integers(0, len(genome) - insert)) : start + insert]
        mates = [fragment[:length].copy(), reverse_complement(fragment)[:length]]
        for read in mates[:: random.choice([1, -1])]:
            wrong = random.random(len(read)) < errors
            read[wrong] ^= random.integers(1, 4, wrong.sum(), dtype=np.uint8)
            reads.append(read)
    return reads


def untidy_run(random, genome):
    """Three chunks, with variants, indels, a splice, adapters, junk and a stretch in sorted order."""
    other = np.concatenate([genome[:400], genome[403:800], dna(random, 5), genome[800:1200], genome[-900:]])
    other[::211] ^= 1
    adapter, reads = dna(random, 40), pairs(random, genome, 60) + pairs(random, other, 90, errors=0.02)
    reads += [np.concatenate([read, adapter])[:100] for read in pairs(random, genome, 20, inserts=(60, 100))]
    reads += pairs(random, genome, 10, inserts=(60, 100))
    reads += [dna(random, size) for size in (0, 1, 23, 24, 100, 2500)]
    reads += [np.concatenate([genome[:50], genome[-300:-250]]), reverse_complement(genome[-150:-50])]
    return [pairs(random, genome, 100), reads, [genome[at : at + 60] for at in range(0, 300, 3)]]


def round_trip(chunks, paired=True, *, level="default", reference=None, preview=False, **options):
    """What each chunk was encoded to."""
    encoder = ReadEncoder(level, None if reference is None else packed(reference), **options)
    decoder = ReadDecoder(None if reference is None else packed(reference), **options)
    if preview:
        bases, lengths = joined([read for reads in chunks for read in reads])
        encoder.preview(packed(bases), lengths, paired=paired)
    results = []
    for bases, lengths in map(joined, chunks):
        results.append(coded := encoder.encode(bases, lengths, paired=paired))
        found = decoder.decode(coded.payload, coded.text, lengths, paired=paired)
        assert np.array_equal(found.bases, bases)
        assert np.array_equal(found.differs, coded.differs)
    return results


def test_the_twin_decodes_every_mode_and_event():
    random = np.random.default_rng(0)
    genome = dna(random, 6000)
    chunks, twin = untidy_run(random, genome), Twin(genome[:1000].tolist())
    for reads, coded in zip(chunks, round_trip(chunks, reference=genome[:1000]), strict=True):
        bases, lengths = joined(reads)
        assert twin.decode(coded.payload, coded.text, lengths, True) == (
            bases.tolist(),
            coded.differs.tolist(),
        )
    kinds = {"mode": 7, "kind": 6, "site": 2, "loose fill": 2}
    assert [(name, n) for name, count in kinds.items() for n in range(count) if not twin.used[name, n]] == []


@pytest.mark.parametrize("seed", range(24))
def test_untidy_runs_come_back(seed):
    random = np.random.default_rng(seed)
    genome = dna(random, 3000)
    if seed % 4 == 3:  # tandem repeats, down to one base
        genome = np.resize(genome[: [1, 2, 7, 30, 61, 171][seed // 4]], 3000)
    chunks = [*untidy_run(random, genome), [], [genome[:0]], [genome, genome[::-1]]]
    options = {"cap": 1000} if seed % 5 == 0 else {}
    level, reference = ["fast", "default", "best"][seed % 3], genome[500:2000] if seed % 7 < 2 else None
    round_trip(chunks, seed % 2 == 0, level=level, reference=reference, preview=seed % 8 > 5, **options)


def test_a_deep_pair_costs_its_genome_starts_inserts_and_errors():
    random = np.random.default_rng(1)
    (coded,) = round_trip([pairs(random, dna(random, 20_000), 3000)])
    errors = 600_000 * 0.005
    assert len(coded.text) < 20_600
    assert coded.differs.sum() == pytest.approx(errors, rel=0.1)
    assert 8 * len(coded.payload) < 1.08 * (3000 * (np.log2(40_000) + 6) + errors * np.log2(200 * np.e * 3))


def test_amplicons_and_their_variants_are_learned():
    random = np.random.default_rng(2)
    amplicons = [dna(random, 200) for _ in range(4)]
    amplicons += [np.delete(each, [70, 71, 72]) for each in amplicons]
    picks = [amplicons[pick] for pick in random.integers(0, 8, 4000)]
    (coded,) = round_trip([[read for each in picks for read in (each[:120], reverse_complement(each)[:120])]])
    assert 8 * len(coded.payload) < 4000 * 4.5  # of which the picks are 3


def test_a_reference_and_earlier_chunks_are_text_already():
    random = np.random.default_rng(3)
    genome = dna(random, 10_000)
    assert len(round_trip([pairs(random, genome, 100)], reference=genome)[0].text) == 0
    assert len(round_trip([pairs(random, genome, 1500), pairs(random, genome, 500)])[1].text) < 200


def test_a_reference_serves_even_when_its_index_is_as_sparse_as_a_huge_ones(monkeypatch):
    monkeypatch.setattr("cdnazip.engines.reads.search.planner._DENSEST", 6)
    random = np.random.default_rng(10)
    genome = dna(random, 40_000)
    (coded,) = round_trip([pairs(random, genome, 600, length=150)], reference=genome)
    assert len(coded.text) < 180_000 // 12  # pairs in which neither mate has a sampled 24-mer


def test_a_preview_makes_shallow_chunks_as_cheap_as_one_deep_one():
    random = np.random.default_rng(4)
    reads = pairs(random, dna(random, 20_000), 2000)
    chunks = [reads[at : at + 400] for at in range(0, 4000, 400)]
    sizes = [
        sum(len(each.payload) + len(each.text) / 4 for each in run)
        for run in (round_trip([reads]), round_trip(chunks, preview=True), round_trip(chunks))
    ]
    assert sizes[1] < 1.02 * sizes[0] < sizes[2]


def test_reads_that_do_not_overlap_stay_text_in_their_order():
    random = np.random.default_rng(5)
    reads = [dna(random, size) for size in [100] * 500 + [5000] * 4]
    (coded,) = round_trip([reads])
    assert np.array_equal(coded.text, joined(reads)[0])
    assert len(coded.payload) < 16


@pytest.mark.parametrize(
    ("errors", "bits_a_base", "walks"), [(0.04, 0.1, False), (0.04, 2, True), (0.002, 0, True)]
)
def test_diverged_copies_stay_text_if_that_is_cheaper(errors, bits_a_base, walks):
    random = np.random.default_rng(9)
    bases, lengths = joined(pairs(random, dna(random, 1000), 300, errors=errors))
    encoder, decoder = ReadEncoder("fast", price=lambda text: bits_a_base * len(text)), ReadDecoder()
    for _ in range(2):
        coded = encoder.encode(bases, lengths, paired=True)
        assert (len(coded.text) < len(bases)) == walks
        assert np.array_equal(decoder.decode(*coded[:2], lengths, paired=True).bases, bases)


@pytest.mark.parametrize(
    ("shortest", "longest", "quality", "rough"),
    [(150, 150, 5, False), (300, 300, 10, False), (30, 150, 10, False), (200, 500, 35, False),
     (200, 500, 15, True), (100, 2000, 40, True)],
)  # fmt: skip
def test_rough_reads_are_long_or_else_uneven_and_unsure(shortest, longest, quality, rough):
    lengths = np.random.default_rng(0).integers(shortest, longest + 1, 1000)
    assert are_rough(lengths, np.full(lengths.sum(), 33 + quality, np.uint8)) == rough


def test_a_full_text_takes_no_more():
    random = np.random.default_rng(6)
    chunks = [pairs(random, dna(random, 2000), 200)] + 2 * [pairs(random, dna(random, 2000), 200)]
    twin = Twin(cap=1000)
    for reads, coded in zip(chunks, results := round_trip(chunks, cap=1000), strict=True):
        assert twin.decode(coded.payload, coded.text, joined(reads)[1], True)[0] == joined(reads)[0].tolist()
    assert [len(each.text) for each in results[1:]] == [40_000, 40_000]


def test_unknown_bases_cost_nothing_and_qualities_settle_a_tie():
    genome = dna(np.random.default_rng(7), 150)
    bases, lengths = joined([genome[:120], genome[30:]])
    bases[100] ^= 1
    wrong = np.arange(240) == 100
    coded = ReadEncoder("fast").encode(bases, lengths, qualities=np.where(wrong, 35, 70).astype(np.uint8))
    assert np.array_equal(coded.text, genome)
    assert np.array_equal(coded.differs, wrong)
    coded = ReadEncoder("fast", packed(genome)).encode(bases, lengths, unknown=wrong)
    assert not coded.differs.any()
    assert np.array_equal(ReadDecoder(packed(genome)).decode(*coded[:2], lengths).bases != bases, wrong)


def test_damage_gives_an_error_or_other_bases():
    random = np.random.default_rng(8)
    reads = [read for chunk in untidy_run(random, dna(random, 3000)) for read in chunk]
    (coded,), lengths, refused = round_trip([reads]), joined(reads)[1], 0
    for trial in range(300):
        payload, text, sizes = bytearray(coded.payload), coded.text, lengths
        if trial % 4 == 0:
            payload = payload[: random.integers(0, len(payload) - 8) >> trial % 12]
        elif trial % 4 == 1:
            text = text[: random.integers(0, len(text))]
        elif trial % 4 == 2:
            sizes = random.permutation(lengths)
        else:
            payload[random.integers(0, len(payload)) >> trial % 11] ^= 1 << random.integers(0, 8)
        refused += 1
        with contextlib.suppress(ArchiveError):
            assert len(ReadDecoder().decode(bytes(payload), text, sizes, paired=True).bases) == lengths.sum()
            refused -= 1
    assert refused > 280


@pytest.mark.parametrize("lengths", [[-1, 5], [2**62, 2**62, 2**62, 2**62 + 4], [2**29] * 3])
def test_impossible_lengths_are_refused(lengths):
    with pytest.raises(ArchiveError):
        ReadDecoder().decode(bytes(8), np.zeros(4, np.uint8), np.array(lengths))
    with pytest.raises(InputError):
        ReadEncoder("fast").encode(np.zeros(4, np.uint8), np.array(lengths))


def test_an_engine_that_computes_something_else_writes_nothing(monkeypatch):
    monkeypatch.setattr(engine._KNOWN_ANSWER, "_passed", set())
    monkeypatch.setattr("cdnazip.engines.reads.past._FEWEST_BUCKET_BITS", 2)
    with pytest.raises(CdnazipError, match="self-test"):
        ReadEncoder("fast").encode(np.zeros(4, np.uint8), np.array([4]))


def test_round_trip_of_numbers():
    random = np.random.default_rng(11)
    trimmed = np.repeat(random.integers(50, 114, 5000), 2)
    for values in ([], [7], [28, 90] * 50, [0, 2**31 - 1, 1], random.integers(0, 2**31, 9000), trimmed):
        stored = encode_numbers(np.array(values, np.int32), paired=True)
        assert decode_numbers(stored, len(values), paired=True).tolist() == list(values)
    assert len(stored) < 5000 * 6.5 / 8  # six bits a pair
    assert decode_numbers(b"\x01" + random.bytes(500), 3000, paired=False).min() >= 0
