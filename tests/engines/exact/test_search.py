import numpy as np
import pytest
from Bio.Seq import Seq

from cdnazip.analysis.entropy.offline import gather_evidence, sample_positions
from cdnazip.analysis.entropy.settings import Settings, amino_acid_metric, base_metric
from cdnazip.engines.exact.search import full_library, tally
from cdnazip.sequence.alphabet import DNA


def repetitive(length, symbols=4, seed=0):
    """Random symbols, with a mutated copy, an inverted copy and a run."""
    random = np.random.default_rng(seed)
    text = random.integers(0, symbols, length, dtype=np.uint8)
    fifth = length // 5
    text[fifth : 2 * fifth] = np.where(random.random(fifth) < 0.9, text[:fifth], text[fifth : 2 * fifth])
    text[3 * fifth : 4 * fifth] = symbols - 1 - text[:fifth][::-1]
    text[-fifth // 4 :] = 0
    return text


def keys_of(metric, contexts):
    """Each row's keys, oldest first."""
    if metric.span == 1:
        return contexts
    proteins = [bytes(Seq(DNA.spell(row)).translate()) for row in contexts]
    return np.frombuffer(b"".join(proteins), np.uint8).reshape(len(contexts), -1)


def brute_force(metric, text, target, ranges):
    """{window: counts[follower, distance]}, by comparing strings."""
    reach = metric.reach
    ends = np.concatenate([np.arange(max(start, reach), stop) for start, stop in ranges])
    stretches = text[ends[:, None] + np.arange(-reach, 1)]
    if metric.both_strands:
        stretches = np.vstack([stretches, 3 - stretches[:, ::-1]])
    context = np.concatenate([np.zeros(reach, np.uint8), text])[None, target : target + reach]
    mismatches = keys_of(metric, stretches[:, :-1]) != keys_of(metric, context)
    counts = {window: np.zeros((metric.symbols, window + 1), int) for window in metric.windows}
    for window, table in counts.items():
        np.add.at(table, (stretches[:, -1], mismatches[:, -window:].sum(axis=1)), 1)
    return counts


@pytest.mark.parametrize(
    ("metric", "length"),
    [
        (base_metric(Settings()), 80_000),  # more than one tile
        (base_metric(Settings(metric="nucleotide-sense")), 9_000),
        (base_metric(Settings(windows=(1,))), 5_000),
        (base_metric(Settings(windows=(7, 8, 3, 15, 64))), 5_000),
        (base_metric(Settings(metric="amino-sense")), 1_500),
        (base_metric(Settings(metric="amino-both", windows=(4, 21))), 1_500),
        (amino_acid_metric(Settings()), 50_000),
    ],
)
def test_counts_equal_those_of_brute_force(metric, length):
    text, random = repetitive(length, metric.symbols), np.random.default_rng(1)
    library = full_library(metric, text)
    targets = np.array([0, 5, length // 4, 7 * length // 10, length - 1, length // 3])
    ranges = np.sort(random.integers(0, length + 1, (len(targets), 6))).reshape(-1, 3, 2)
    ranges[2] = (0, 0), (0, length), (length, length)
    for target, own_ranges, found in zip(targets, ranges, tally(library, targets, ranges), strict=True):
        expected = np.zeros_like(found)
        for start, table in zip(
            library.starts, brute_force(metric, text, target, own_ranges).values(), strict=False
        ):
            expected[:, start : start + table.shape[1]] = table
        np.testing.assert_array_equal(found, expected)


def test_a_position_tells_the_experts_nothing_about_itself():
    metric, text, target = base_metric(Settings()), repetitive(600), np.array([300])
    opinions = []
    for base in range(4):
        text[300] = base
        opinions.append(gather_evidence(full_library(metric, text), target, [(0, 600)]).opinions)
    np.testing.assert_allclose(np.sum(opinions, axis=0), 1, rtol=1e-6)


def test_nothing_outside_the_past_is_searched():
    metric, text, past = base_metric(Settings()), repetitive(900), [(0, 300), (600, 900)]
    targets = np.array([100, 299, 624, 899])
    before = gather_evidence(full_library(metric, text), targets, past)
    text[300:600] ^= 1
    after = gather_evidence(full_library(metric, text), targets, past)
    np.testing.assert_array_equal(before.opinions, after.opinions)


def test_samples_are_distinct_and_inside_their_spans():
    spans, random = [(0, 0), (10, 20), (50, 80)], np.random.default_rng(0)
    everything = [*range(10, 20), *range(50, 80)]
    assert sample_positions(spans, 1000, random).tolist() == everything
    some = sample_positions(spans, 8, random).tolist()
    assert len(set(some)) == 8 and set(some) < set(everything) and sum(each < 20 for each in some) == 2
