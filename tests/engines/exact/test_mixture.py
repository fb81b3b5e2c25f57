"""The kernels of EM against the paper's equations, written out with one array for each (w, f)."""

from collections import defaultdict

import numpy as np
import pytest

from cdnazip.analysis.entropy.estimates import code_in_segments, cross_validate, leave_one_out
from cdnazip.analysis.entropy.offline import code_lengths, gather_evidence, train
from cdnazip.analysis.entropy.settings import Settings, base_metric
from cdnazip.analysis.entropy.two_stage import codons_of, two_stage
from cdnazip.engines.exact import measure_online
from cdnazip.engines.exact.search import full_library, tally
from cdnazip.errors import InputError

SETTINGS = Settings(windows=(2, 5, 12), iterations=20, train_samples=500, test_samples=2000)
METRIC = base_metric(SETTINGS)


def random_bases(length, seed=0):
    return np.random.default_rng(seed).integers(0, 4, length, dtype=np.uint8)


def normalised(vector, flattening):
    return (vector + flattening) / (vector + flattening).sum(axis=0)


class PlainMixture:
    def __init__(self):
        self.by_window, self.by_distance = np.zeros(len(METRIC.windows)), defaultdict(float)

    def joint(self, library, counts, base, flattening):
        """{(window's index, f): P(b, h, f, w | past) for h from f to w}"""
        terms = {}
        for index, (window, start) in enumerate(zip(METRIC.windows, library.starts, strict=False)):
            table = counts[:, start : start + window + 1]
            first = min([window, *np.flatnonzero(table.sum(axis=0))])
            weights = normalised(self.by_distance[index, first] + np.zeros(window + 1 - first), flattening)
            weights *= normalised(self.by_window, flattening)[index]
            terms[index, first] = weights * normalised(table[:, first:], flattening)[base]
        return terms, sum(map(np.sum, terms.values()))

    def add(self, terms, probability, window_memory=1, distance_memory=1):
        for key, term in terms.items():
            self.by_window[key[0]] = self.by_window[key[0]] * window_memory + term.sum() / probability
            self.by_distance[key] = self.by_distance[key] * distance_memory + term / probability


@pytest.mark.parametrize(("fade", "memories"), [(True, (1 / 2, 125 / 128)), (False, (1, 1))])
def test_online_model(fade, memories):
    text = np.tile(random_bases(130), 2)
    library, mixture, expected = full_library(METRIC, text), PlainMixture(), []
    for position, base in enumerate(text):
        (counts,) = tally(library, np.array([position]), np.array([[[0, position]]]))
        terms, probability = mixture.joint(library, counts, base, 1 / 1024 + 4 / (4 + position))
        mixture.add(terms, probability, *memories)
        expected.append(-np.log2(probability))
    found = measure_online(text, METRIC, fades=fade)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("iterations", [0, 1, 4])
def test_offline_em(iterations):
    text = np.concatenate([random_bases(400), random_bases(400)[:100], random_bases(50, seed=1)])
    library, targets = full_library(METRIC, text), np.arange(450, 550)
    tallies = tally(library, targets, np.tile([0, 400], (len(targets), 1, 1)))
    mixture = PlainMixture()
    for _ in range(iterations + 1):
        joints = [mixture.joint(library, *each, 1e-10) for each in zip(tallies, text[targets], strict=True)]
        mixture = PlainMixture()
        for joint in joints:
            mixture.add(*joint)
    evidence = gather_evidence(library, targets, [(0, 400)])
    found = code_lengths(train(library, evidence, iterations), evidence)
    np.testing.assert_allclose(found, [-np.log2(probability) for _, probability in joints], atol=1e-5)


@pytest.mark.parametrize("estimate", [cross_validate, code_in_segments, leave_one_out])
def test_random_bases_cost_two_bits_on_any_number_of_threads(estimate):
    text, shares = random_bases(20_000), []
    result = estimate(METRIC, text, SETTINGS, threads=1, progress=shares.append)
    assert 1.99 < result.bits < 2.03
    assert sum(shares) == pytest.approx(1)
    assert result == estimate(METRIC, text, SETTINGS, threads=3)


def test_an_inverted_copy_is_cheap_only_with_both_strands():
    half = random_bases(4000)
    text = np.concatenate([half, 3 - half[::-1]])
    sense = base_metric(Settings(windows=SETTINGS.windows, metric="nucleotide-sense"))
    assert cross_validate(METRIC, text, SETTINGS).bits < 0.1
    assert code_in_segments(METRIC, text, SETTINGS).bits < 1.3
    assert cross_validate(sense, text, SETTINGS).bits > 1.98


def test_standard_error_matches_the_spread_over_seeds():
    text = np.concatenate([random_bases(30_000), random_bases(30_000)[:5000]])
    text[np.random.default_rng(5).integers(30_000, 35_000, 400)] = 0
    settings = [
        Settings(windows=(4, 16), iterations=10, train_samples=400, test_samples=400, seed=s)
        for s in range(12)
    ]
    bits, errors = zip(*(cross_validate(base_metric(each), text, each) for each in settings), strict=True)
    assert 0.4 < np.std(bits) / np.mean(errors) < 2


@pytest.mark.parametrize(("first_stage", "bits"), [("cv", 2 / 3), ("leave-one-out", 2 / 3), ("pairs", 5 / 3)])
def test_two_stages_see_through_synonymous_codons(first_stage, bits):
    # Eight amino acids, of which the third base is free: 3 bits each unless repeated, and 2 for that base.
    random = np.random.default_rng(0)
    stems = np.array([(1, 3), (2, 3), (3, 1), (1, 1), (0, 1), (2, 1), (1, 2), (2, 2)], np.uint8)
    protein = np.tile(random.integers(0, 8, 3000), 3)
    bases = np.column_stack([stems[protein], random_bases(len(protein), seed=2)]).ravel()
    result = two_stage(codons_of(bases), Settings(first_stage=first_stage, iterations=20, train_samples=500))
    assert result.bits == pytest.approx(bits, abs=0.03)


@pytest.mark.parametrize(
    "options",
    [{"windows": ()}, {"windows": (0,)}, {"windows": (65,)}, {"metric": "x"}, {"folds": 1}, {"seed": -1}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        Settings(**options)
