"""Scores are true code lengths, and the kernels compute what their twins do."""

from itertools import product

import numpy as np
import pytest

from cdnazip.analysis.classify import stored
from cdnazip.analysis.classify.classifier import Classifier
from cdnazip.analysis.classify.scoring import composition, copies, scorer, shards
from cdnazip.sequence.alphabet import reverse_complement
from tests.analysis.classify import twins


def lengths_of(model, query):
    return scorer.code_lengths(model, query, np.array([0, len(query)]))


def first_strand(query):
    return min(query.tolist(), reverse_complement(query).tolist())


@pytest.fixture(scope="module")
def model(classifier):
    return shards.shards_of(classifier._fitted.arrays, 1)[0].scorer


def test_the_background_agrees_with_its_twin(model, random):
    query = np.concatenate([random.integers(4, size=70), [0, 1, 1] * 30, random.choice([0, 3], 60)]).astype(
        "u1"
    )
    expected = 1 - sum(np.log2(chance) for chance, *_ in twins.background(first_strand(query)))
    assert lengths_of(model, query).background[0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("changes", [0, 5, 20])
def test_a_class_agrees_with_its_twin(classifier, model, genomes, random, changes):
    source = genomes["phage"][9000:9150]
    query = source.copy()
    query[random.choice(np.arange(40, 150), changes, replace=False)] ^= random.integers(1, 4, changes, "u1")
    if first_strand(query) != query.tolist():
        query, source = reverse_complement(query), reverse_complement(source)
    (learned,) = stored.compositions(classifier._fitted.arrays, [1], 1)
    chances = list(twins.by_composition(query.tolist(), *learned))
    common = query.tolist(), source.tolist(), chances, model.seeds.places[1], model.begins[1]
    each = [twins.with_one_match(*common, *divergence.tolist()) for divergence in copies.DIVERGENCES]
    close, distant, _ = lengths_of(model, query)
    assert [close[0, 1], distant[0, 1]] == pytest.approx(1 - np.log2(scorer._KINSHIPS @ each), abs=0.02)


@pytest.mark.parametrize("size", [1, 4, 7])
def test_all_short_queries_together_have_a_probability_of_at_most_one(genomes, size):
    classifier = Classifier(closed=True).fit(genomes)
    calls = classifier.classify(np.array(list(product(range(4), repeat=size)), np.uint8), all_classes=True)
    totals = np.exp2(-np.array([call.bits for call in calls])).sum(axis=0)
    assert (totals <= 1).all() and (totals > 0.2).all()


def test_copies_together_have_no_more_probability_than_that_a_match_begins(genomes, random):
    """Ten strains, so that matches move and vote. A match that paid too little would exceed it."""
    strains = [genomes["phage"][:400] ^ (random.random(400) < 0.02).astype("u1") for _ in range(10)]
    reads = np.concatenate([np.lib.stride_tricks.sliding_window_view(each, 40) for each in strains])
    reads = np.unique(np.concatenate([reads, reads[:, ::-1] ^ 3]), axis=0)
    classifier = Classifier().fit({"strains": strains})
    begins = copies._BEGINS_WITH_WINDOW
    assert begins / 50 < np.exp2(-classifier.code_lengths(reads)).sum() < begins


def test_a_match_serves_from_the_first_base_and_pays_for_its_place(classifier, genomes):
    (bits,) = classifier.code_lengths(genomes["phage"][500:530])[:, 1]
    assert np.log2(2 * len(genomes["phage"])) < bits < 30


def test_an_indel_costs_less_than_a_new_match(classifier, genomes):
    whole = genomes["phage"][7000:7150]
    plain, deleted = classifier.code_lengths([whole, np.delete(whole, [70, 71])])[:, 1]
    assert 3 < deleted - plain < 20


def test_a_match_goes_on_from_window_to_window_and_to_the_ends_of_its_class(classifier, genomes):
    bits = classifier.code_lengths(list(genomes.values())).diagonal()
    assert (bits < 0.06 * np.array([len(each) for each in genomes.values()])).all()


def test_more_classes_than_lanes(random):
    genomes = {number: random.integers(4, size=600, dtype=np.uint8) for number in range(35)}
    genomes[20] = random.integers(4, size=9000, dtype=np.uint8)
    classifier = Classifier(closed=True).fit(genomes)
    assert classifier.predict([g[200:300] for g in genomes.values()]).tolist() == list(genomes)
    tables = shards.shards_of(classifier._fitted.arrays, 1)[0].scorer.compositions
    assert tables.orders.tolist() == [3, 4, 3] and len(tables.tables) < composition.ROWS / 2


def test_classes_too_large_for_one_scorer_are_cut(classifier, genomes, monkeypatch):
    queries = [bases[at : at + 150] for bases in genomes.values() for at in (100, 45_000)]
    whole = classifier.code_lengths(queries)
    monkeypatch.setattr(shards, "_MOST_BASES", 40_000)
    cut = Classifier().fit(genomes)
    assert cut.code_lengths(queries) == pytest.approx(whole, abs=4)  # the first seed may differ
    assert [shard.classes.tolist() for shard in cut._fitted._shards] == [[0], [0], [1], [1]]


def test_classes_of_one_base_and_of_one_repeat():
    classifier = Classifier().fit({"dot": "A", "run": "AC" * 50_000})
    assert np.isfinite(classifier.code_lengths(["A", "AC" * 500, "T" * 700])).all()
