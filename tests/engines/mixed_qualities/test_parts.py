"""Parts come back exactly, cost what they should, and survive damage."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cdnazip.engines.mixed_qualities import Reads, decode_part, encode_part, payload, recipes
from cdnazip.errors import ArchiveError, CdnazipError
from tests.engines.mixed_qualities import twin
from tests.engines.mixed_qualities.samples import STRENGTHS, by_place, drifting, reads_of
from tests.engines.test_known_answer import FLUSH_OPERANDS, FLUSH_RESULTS, arithmetic

STORED, CONSTANT, COUNTS = range(3)
NETWORK = dict(zip(STRENGTHS, range(3, 6), strict=True))


def round_trip(qualities, reads, strength):
    encoded, decoded = [], []
    stored = encode_part(qualities, reads, strength, encoded.append)
    assert decode_part(stored, reads, decoded.append).tobytes() == qualities.tobytes()
    assert sum(encoded) == sum(decoded) == len(qualities)
    assert len(stored) <= len(qualities) + 1
    return stored


def under_both_models(qualities, reads, strength):
    """The payloads between which the encoder chooses."""
    started = payload._start_both(qualities, reads, payload._count_bytes(qualities), strength)
    return [each.finish(lambda done: None) for each in started]


@pytest.mark.parametrize("strength", STRENGTHS)
@pytest.mark.parametrize("levels", [3, 20, 140])
def test_the_twin_decodes_both_models(strength, levels, monkeypatch):
    monkeypatch.setitem(recipes.RECIPES, strength, recipes.RECIPES[strength]._replace(eager_steps=20))
    reads = reads_of([37, 0, 1, 90, 400, 0, 0, 5, 2, 151, 151, 300], levels, levels != 20, levels != 3)
    qualities = drifting(reads, levels)
    qualities[:levels], qualities[600:620] = 33 + np.arange(levels), 34
    for stored in under_both_models(qualities, reads, strength):
        assert twin.decode(stored, reads) == qualities.tobytes()


def test_the_twin_follows_counts_that_are_refreshed_rarely():
    reads = reads_of([1] * 4000)
    qualities = drifting(reads, 3)
    assert twin.decode(under_both_models(qualities, reads, "fast")[0], reads) == qualities.tobytes()


@pytest.mark.parametrize("strength", STRENGTHS)
def test_any_shape_of_reads_and_any_alphabet(strength):
    for seed in range(40):
        random = np.random.default_rng(seed)
        lengths = random.integers(0, random.choice([2, 8, 300, 3000]), random.integers(0, 30))
        reads = reads_of(lengths, seed, paired=seed % 2 == 1, flagged=seed % 3 == 0)
        levels = random.choice([2, 4, 15, 16, 17, 41, 94, 128, 256])
        qualities = random.integers(256 - levels, 256, len(reads.letters)).astype(np.uint8)
        round_trip(qualities, reads, strength)
        if len(set(qualities)) > 1:
            for stored in under_both_models(qualities, reads, strength):
                assert decode_part(stored, reads).tobytes() == qualities.tobytes()


def test_nothing_constants_and_noise_need_no_model():
    assert round_trip(np.zeros(0, np.uint8), reads_of([0, 0]), "best") == bytes([STORED])
    reads = reads_of([100] * 100)
    assert round_trip(np.full(10_000, ord("I"), np.uint8), reads, "best") == bytes([CONSTANT]) + b"I"
    assert round_trip(np.random.default_rng(0).integers(0, 256, 10_000, np.uint8), reads, "fast")[0] == STORED


def test_one_long_read_spans_chunks():
    reads = reads_of([5_000_000])
    stored = round_trip(drifting(reads, 8), reads, "fast")
    assert stored[0] == NETWORK["fast"]
    assert len(stored) * 8 / 5_000_000 < np.log2(3) * 1.01


@pytest.mark.parametrize("strength", STRENGTHS)
def test_qualities_that_depend_only_on_place_and_mate_are_counted(strength):
    reads = reads_of([50] * 20_000, paired=True)
    stored = round_trip(by_place(reads), reads, strength)
    assert stored[0] == COUNTS
    assert len(stored) * 8 / 1_000_000 < 1.02


@pytest.mark.parametrize("strength", STRENGTHS)
@pytest.mark.parametrize("cause", ["next base", "odd letter", "flag"])
def test_what_the_decoder_knows_costs_nothing(strength, cause):
    reads = reads_of([100] * 1000, flagged=True)
    is_low = {
        "next base": np.isin(np.roll(reads.letters, -1), list(b"Gg")),
        "odd letter": ~np.isin(reads.letters, list(b"ACGTacgt")),
        "flag": reads.differs,
    }[cause]
    assert len(round_trip(np.where(is_low, 35, 70).astype(np.uint8), reads, strength)) * 8 / 100_000 < 0.04


@pytest.mark.parametrize("strength", STRENGTHS)
def test_an_offset_of_64_costs_the_same(strength):
    reads = reads_of([100] * 200)
    assert len({len(round_trip(drifting(reads, lowest=each), reads, strength)) for each in (33, 64)}) == 1


@pytest.mark.parametrize("strength", STRENGTHS)
def test_damage_is_refused_or_decodes_to_something(strength):
    random, reads = np.random.default_rng(0), reads_of([70] * 30, paired=True)
    for stored in under_both_models(drifting(reads), reads, strength):
        damaged = [stored[:cut] for cut in (*range(4), *random.integers(0, len(stored), 10))]
        damaged += [stored[:1] + filler * 900 for filler in (b"\0", b"\1", b"\xff")]
        for at in (0, 0, 1, 1, *random.integers(0, len(stored), 20)):
            damaged.append(stored[:at] + random.bytes(1) + stored[at + 1 :])
        for each in damaged:
            with contextlib.suppress(ArchiveError):
                assert len(decode_part(each, reads)) == 2100


@pytest.mark.parametrize("stored", [b"", b"\0short", b"\1", b"\2", b"\3\0ab", b"\3\5abc", b"\6\1abcd"])
def test_a_bad_header_is_refused(stored):
    with pytest.raises(ArchiveError, match="damaged"):
        decode_part(stored, reads_of([100]))


def test_reads_that_disagree_with_their_letters_are_refused():
    reads = reads_of([5, 5])
    wrong_lengths = [
        reads._replace(lengths=np.array(each)) for each in ([5, 6], [11, -1], [2**62] * 4 + [10])
    ]
    for wrong in [*wrong_lengths, reads._replace(differs=np.zeros(9, bool))]:
        with pytest.raises(ValueError, match="letters"):
            decode_part(b"\1I", wrong)
    with pytest.raises(ValueError, match="letter"):
        encode_part(np.zeros(9, np.uint8), reads, "fast")


def test_parts_share_nothing_between_threads():
    reads = reads_of([100] * 1000)
    parts = [drifting(reads, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda part: encode_part(part, reads, "default"), parts))
    assert together == [encode_part(part, reads, "default") for part in parts]


@pytest.mark.parametrize("strength", STRENGTHS)
def test_flush_to_zero_changes_no_byte_of_a_nearly_constant_read(strength):
    reads = Reads(np.array([400_000]), np.full(400_000, ord("A"), np.uint8))
    qualities = np.full(400_000, 70, np.uint8)
    qualities[[5, 399_000]] = 35, 50
    usual = under_both_models(qualities, reads, strength)
    with arithmetic(FLUSH_RESULTS | FLUSH_OPERANDS):
        assert under_both_models(qualities, reads, strength) == usual


@pytest.mark.parametrize("strength", STRENGTHS)
def test_a_model_that_computes_something_else_writes_nothing(strength, monkeypatch):
    right, reads = recipes.RECIPES[strength], reads_of([100])
    wrong = right._replace(direct_pace=right.direct_pace._replace(least=2.01))
    monkeypatch.setitem(recipes.RECIPES, strength, wrong)
    monkeypatch.setattr(payload._KNOWN_ANSWERS[strength], "_passed", set())
    with pytest.raises(CdnazipError, match="self-test"):
        encode_part(drifting(reads), reads, strength)
