"""The model as a whole: round trips, determinism, and what it must be able to find."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdnazip.analysis.inputs import read
from cdnazip.engines.seeded import runner
from cdnazip.engines.seeded.measure import code_length, code_lengths_in_order
from cdnazip.engines.seeded.payload import decode_bases, encode_bases
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.state import Model
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import choose_stripes, cut_into_stripes
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.errors import ArchiveError
from cdnazip.sequence.alphabet import reverse_complement

FAST, DEFAULT, BEST = RECIPES


def random_bases(count, seed=0):
    return np.random.default_rng(seed).integers(0, 4, count).astype(np.uint8)


def mutated(bases, spacing, seed=0):
    copy = bases.copy()
    copy[np.random.default_rng(seed).integers(0, len(bases), len(bases) // spacing)] ^= 1
    return copy


pieces = st.tuples(
    st.integers(0, 3), st.sampled_from([1, 2, 7, 33, 171, 5000]), st.integers(0, 9000), st.booleans()
)


def assembled(parts):
    """Repeats of a few units, on either strand."""
    stretches = [np.resize(random_bases(period, seed), length) for seed, period, length, _ in parts]
    turned = [
        reverse_complement(each) if part[3] else each for each, part in zip(stretches, parts, strict=True)
    ]
    return np.concatenate([np.empty(0, np.uint8), *turned])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(pieces, max_size=12),
    st.none() | st.lists(pieces, max_size=3),
    st.sampled_from([FAST, DEFAULT, BEST]),
)
def test_round_trip(parts, known, recipe):
    bases, reference = assembled(parts), None if known is None else assembled(known)
    payload = encode_bases(bases, recipe, reference=reference)
    assert (decode_bases(payload, len(bases), recipe, reference=reference) == bases).all()


@pytest.mark.parametrize("stripes", [32, 128])
def test_the_bytes_do_not_depend_on_the_threads(stripes, monkeypatch):
    monkeypatch.setattr(runner, "available_cores", lambda: 8)
    bases = mutated(np.resize(random_bases(70_001), 600_000), 30)
    assert len({encode_bases(bases, DEFAULT, threads=threads, stripes=stripes) for threads in (1, 2, 3)}) == 1


def test_nobody_waits_for_a_thread_that_is_away():
    bases = mutated(np.resize(random_bases(70_001), 1 << 20), 30)
    striping = cut_into_stripes(len(bases), 32)

    def new_run():
        return runner.Run(Model(RECIPES[FAST], len(bases), 2), Mode(), bases, MARGIN, striping)

    shared = new_run()
    shared.stepper(0, 2)(1000)
    shared.stepper(1, 2)(int(striping.lengths.max()))
    assert (shared.bits == new_run().finish(1).bits).all()


def test_a_failure_in_one_thread_stops_the_others():
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        encode_bases(random_bases(1 << 21), FAST, threads=2, progress=interrupt)


@pytest.mark.parametrize("recipe", RECIPES)
def test_random_bases_cost_two_bits(recipe):
    bases = random_bases(500_001)
    payload = encode_bases(bases, recipe)
    assert len(payload) == 125_001
    assert (decode_bases(payload, len(bases), recipe) == bases).all()
    assert 2 < code_length(bases, recipe) / len(bases) < (2.02 if recipe == FAST else 2.004)


@pytest.mark.parametrize("length", [100_000, 131_072, 200_000])
@pytest.mark.parametrize("recipe", [FAST, DEFAULT])
def test_eight_strains_that_line_up_with_the_stripes_cost_little_more_than_one(recipe, length):
    genome = random_bases(length)
    strains = np.concatenate([mutated(genome, 10_000, seed) for seed in range(8)])
    assert len(encode_bases(strains, recipe)) < 1.1 * len(encode_bases(genome, recipe))


@pytest.mark.parametrize(
    ("change", "most_bits"),
    [
        (reverse_complement, 0.03),
        (lambda bases: mutated(bases, 10), 0.75),
        (lambda bases: np.delete(bases, np.arange(0, len(bases), 40)), 0.4),
    ],
    ids=["other strand", "substitutions", "indels"],
)
def test_a_changed_copy_is_cheap(change, most_bits):
    original = random_bases(30_000)
    assert code_length(change(original), DEFAULT, given=original) < most_bits * len(original)


@pytest.mark.parametrize("period", [1, 3, 17, 171])
def test_tandem_repeats_are_cheap(period):
    assert code_length(np.resize(random_bases(period), 100_000), DEFAULT) < 0.08 * 100_000


def test_the_code_length_is_the_size(corpus_folder):
    gene = read(corpus_folder / "humhbb.gb").bases
    assert 0 < len(encode_bases(gene, DEFAULT)) - code_length(gene, DEFAULT) / 8 < 12


@pytest.mark.parametrize("turn", [np.copy, reverse_complement])
def test_in_order_the_later_copy_is_the_cheap_one(turn):
    bases = random_bases(1_200_000)
    bases[1_020_000:1_040_000] = turn(bases[995_000:1_015_000])
    windows = code_lengths_in_order(bases, DEFAULT).reshape(-1, 500).mean(axis=1)
    copy = np.arange(1_020_000, 1_040_000, 500) // 500
    assert windows[copy[1:]].max() < 0.05
    assert np.delete(windows, copy).min() > 1.97


@pytest.mark.parametrize("payload", [b"", b"\x05\x00"])
def test_impossible_payloads_are_refused(payload):
    with pytest.raises(ArchiveError, match="damaged"):
        decode_bases(payload, 1 << 20, FAST)


@pytest.mark.parametrize(
    ("count", "allowed"),
    [(8191, {0}), (8192, {1}), (65_535, {3}), (2**20 - 1, {4}), (1 << 20, {5, 6, 7}), (10**9, {7})],
)
def test_only_the_striping_that_an_encoder_may_write_is_decoded(count, allowed):
    skewed = [8 * skew for skew in range(1, 32)] if allowed == {0} else []
    for byte in [*set(range(8)) - allowed, *skewed]:
        with pytest.raises(ArchiveError, match="striping"):
            decode_bases(bytes([byte]) + bytes(40), count, BEST)


@pytest.mark.parametrize("stripes", [32, 64, 128])
def test_more_stripes_than_the_fewest_decode(stripes):
    bases = mutated(np.resize(random_bases(70_001), 1 << 20), 30)
    assert (decode_bases(encode_bases(bases, FAST, stripes=stripes), len(bases), FAST) == bases).all()


def test_a_genome_gets_four_groups_but_strains_and_differences_keep_two():
    genome = random_bases(1 << 22)
    strains = np.concatenate([genome[: 1 << 21], reverse_complement(mutated(genome[: 1 << 21], 100))])
    genome[: 1 << 18] = genome[-(1 << 18) :]
    payload = encode_bases(genome, FAST)
    assert 1 << payload[0] % 8 == 64
    assert 0 < len(payload) - code_length(genome, FAST) / 8 < 60
    for bases in (
        genome[1:],
        strains,
        np.zeros_like(genome),
        np.resize(np.uint8([0, 1, 0, 3, 2, 3]), 1 << 22),
    ):
        assert choose_stripes(bases, has_reference=False) == 32
    assert choose_stripes(genome, has_reference=True) == 32


@pytest.mark.parametrize("skew", [0, 31])
def test_any_words_decode_to_some_bases(skew):
    payload = bytes([4 + 8 * skew]) + np.random.default_rng(0).bytes(999)
    assert decode_bases(payload, 70_000, DEFAULT).max() <= 3
