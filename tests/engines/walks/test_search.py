"""The finder's walks spell their records, and planted changes are found as the fewest edges."""

import random

import numpy as np
import pytest

from cdnazip.engines.walks import WalkFinder, graph, read_query
from cdnazip.engines.walks.graph import GHOST, LITERAL, RUN, SUBSTITUTION
from cdnazip.engines.walks.walk import BATCH_SIZE, IS_TURNED, NEW_TEXT, OPENS_SAMPLE, ORDER, STEPS_END
from cdnazip.sequence.packed import MARGIN, PackedText
from tests.engines.walks.letters import bases, mangled, substituted, turned


class Collection:
    """Finds walks, and checks each piece by spelling it slowly from its edges alone."""

    def __init__(self, level="default"):
        self.text, self.edges = PackedText(), [None]
        self.finder = WalkFinder(self.text, level)

    def add(self, *records, hint=True):
        letters = np.frombuffer("".join(records).encode() + bytes(32), np.uint8).copy()
        opens_sample = np.zeros(len(records), np.uint8)
        opens_sample[0] = hint
        if graph.is_full(len(self.edges)):
            self.edges = [None]
        walks = self.finder.find(read_query(letters, np.cumsum([len(r) for r in records]), opens_sample))
        self.edges += walks.new_edges.tolist()
        assert self._spelt(walks) == list(records)
        return walks

    def _spelt(self, walks):
        text = "".join(np.array(list("ACGT"))[self.text.bases(MARGIN, self.text.end)])
        columns, ends = walks.records, [0, *walks.records[STEPS_END]]
        firsts = np.flatnonzero(columns[BATCH_SIZE])
        records = []
        for number in np.repeat(firsts, columns[BATCH_SIZE, firsts]) + columns[ORDER]:
            record = self._walk(text, walks.steps[ends[number] : ends[number + 1]].tolist())
            records.append(turned(record) if columns[IS_TURNED, number] else record)
        return records

    def _walk(self, text, steps):
        def between(start, stop):
            assert start <= stop
            assert start * stop > 0
            assert MARGIN <= min(abs(start), abs(stop)) <= max(abs(start), abs(stop)) <= MARGIN + len(text)
            if start > 0:
                return text[start - MARGIN : stop - MARGIN]
            return turned(text[-stop - MARGIN : -start - MARGIN])

        parts, place = [], None
        for half in steps:
            source, target, insert = self.edges[half >> 1]
            source, target = (-target, -source) if half & 1 else (source, target)
            if place is None:
                assert source == target + GHOST
            else:
                parts.append(between(place, source))
            if insert & 3 == SUBSTITUTION:
                parts.append("ACGT"["ACGT".index(between(source, target)) ^ insert >> 2])
            elif insert & 3 == RUN:
                parts.append(chr(insert >> 2 & 255) * (insert >> 10))
            elif insert & 3 == LITERAL:
                written = "".join("ACGT"[insert >> 7 + 2 * n & 3] for n in range(insert >> 2 & 31))
                parts.append(turned(written) if half & 1 else written)
            place = target
        assert place == source - GHOST
        return "".join(parts)


GENOME = bases(20_000)


@pytest.fixture
def collection():
    collection = Collection()
    collection.add(GENOME)
    return collection


@pytest.mark.parametrize("seed", range(12))
def test_round_trip_of_any_letters(seed):
    rng = random.Random(seed)
    collection, sources = Collection(["fast", "default", "best"][seed % 3]), [bases(8000, seed)]
    for _ in range(12):
        records = [mangled(rng, sources) for _ in range(rng.choice([1, 2, 15]))]
        records += rng.choices(sources, k=2)
        collection.add(*records, hint=rng.random() < 0.7)
        sources += records[:2]


@pytest.mark.parametrize(
    "records",
    [
        ["N"],
        ["A"] * 5000,
        ["N" * 100] * 50,
        ["A" * 50_000],
        ["AC" * 25_000],
        ["AN" * 5000],
        ["RY" * 5000],
        [bases(171) * 300],
    ],
    ids=range(8),
)
def test_round_trip_of_monotonous_letters(records):
    collection = Collection()
    for _ in range(3):
        collection.add(*records)


def test_round_trip_when_the_steps_run_short():
    """Each sample adds close substitutions to the last one's, until they are more than there is room for."""
    collection, record = Collection(), GENOME
    collection.add(record)
    for offset in range(40):
        record = substituted(record, range(100 + 3 * offset, len(record), 120))
        walks = collection.add(record)
    assert len(collection.text) > len(GENOME)
    assert len(walks.steps) < len(record) // 4


def test_round_trip_across_a_forgotten_graph(collection, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_EDGES", 10)
    variant = substituted(GENOME, range(500, 20_000, 1000))
    assert [len(collection.add(variant).new_edges) for _ in range(2)] == [20, 22]


@pytest.mark.parametrize(
    ("variant", "edges"),
    [
        (substituted(GENOME, [5000, 5003, 9000]), 3),
        (GENOME[:5000] + GENOME[5007:], 1),
        (GENOME[:5000] + GENOME[8000:], 1),
        (GENOME[:5000] + "GATTACA" + GENOME[5000:], 1),
        (GENOME[:5000] + "N" * 300 + GENOME[5300:], 1),
        (GENOME[:9000] + GENOME[7000:], 1),
        (GENOME[:5000] + turned(GENOME[5000:8000]) + GENOME[8000:], 2),
    ],
    ids=["substitutions", "deletion", "long deletion", "insertion", "run", "duplication", "inversion"],
)
def test_a_change_costs_the_fewest_edges_and_none_when_it_comes_again(collection, variant, edges):
    assert len(collection.add(variant).new_edges) == edges
    for again in (variant, turned(variant)):
        assert len(collection.add(again).new_edges) == 0
    assert len(collection.text) == len(GENOME)


def test_an_island_is_stored_once(collection):
    variant = GENOME[:5000] + bases(900, seed=1) + GENOME[5000:]
    walks = collection.add(variant)
    assert len(walks.new_edges) == 2
    assert walks.records[NEW_TEXT, 0] == pytest.approx(900, abs=10)
    assert len(collection.add(variant).new_edges) == 0


def test_a_diverged_copy_is_new_text_until_many_samples_have_come(collection):
    diverged = substituted(GENOME, range(0, len(GENOME), 40))
    assert collection.add(diverged).records[NEW_TEXT, 0] == len(GENOME)
    deep = Collection()
    for _ in range(12):
        deep.add(GENOME)
    assert deep.add(diverged).records[NEW_TEXT, 0] < 100


def test_diverged_genes_are_new_text_in_the_files_order():
    rng, gene = random.Random(0), bases(1500)
    genes = [substituted(gene, rng.sample(range(1500), 45)) for _ in range(60)]
    walks = Collection().add(*genes)
    assert walks.records[NEW_TEXT].tolist() == [1500] * 60
    assert walks.records[ORDER].tolist() == list(range(60))


def test_samples_are_told_apart_without_hints():
    genome = bases(120_000)
    contigs = [genome[:50_000], turned(genome[50_000:90_000]), genome[90_000:]]
    assert Collection().add(*contigs * 3).records[OPENS_SAMPLE].tolist() == [1, 0, 0] * 3


def test_a_novel_genome_after_many_copies_is_indexed_whole(collection):
    for _ in range(3):
        collection.add(GENOME)
    novel = bases(600_000, seed=2)
    collection.add(novel)
    walks = collection.add(*(novel[start : start + 400] for start in range(599_000, 0, -6000)))
    assert walks.records[NEW_TEXT].sum() == 0
