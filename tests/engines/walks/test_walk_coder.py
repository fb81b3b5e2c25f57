"""Walks decode to their records, by the engine and by its twin, and no payload leads a kernel astray."""

import random
from itertools import pairwise

import numpy as np
import pytest

from cdnazip.engines.walks import (
    Route,
    WalkCoder,
    WalkFinder,
    branches,
    effort,
    engine,
    graph,
    read_query,
    samples,
)
from cdnazip.errors import ArchiveError, CdnazipError
from cdnazip.sequence.packed import MARGIN, PackedText
from tests.engines.walks.letters import bases, mangled, substituted, turned
from tests.engines.walks.twin import ImpossibleError, Twin


def spelt(route, text):
    letters = np.zeros(route.walks.letters + 64, np.uint8)
    ends = route.spell(text.words, letters)
    return [each.tobytes() for each in np.split(letters, ends)[:-1]]


class Archive:
    """Each piece is the arguments of `decode`."""

    def __init__(self, level="default", reference="", seekable=False):
        self.text, self.pieces, self.records = PackedText(), [], []
        self.text.append(np.array(["ACGT".index(base) for base in reference], np.uint8))
        self.first_end = self.text.end
        self.finder, self.coder = WalkFinder(self.text, level), WalkCoder(self.text.end, level)
        self.coder.seekable = seekable

    def add(self, *files, opens=True):
        """Each file is a list of records."""
        records = [record.encode() for file in files for record in file]
        hints = np.array([opens and number == 0 for file in files for number in range(len(file))], np.uint8)
        letters = np.frombuffer(b"".join(records) + bytes(32), np.uint8).copy()
        walks = self.finder.find(read_query(letters, np.cumsum([len(each) for each in records]), hints))
        self.pieces.append((*self.coder.encode(walks), walks.letters, walks.text_end))
        self.records.append(records)
        assert spelt(Route(self.coder.graph, walks), self.text) == records

    def letters(self, end):
        return bytes(MARGIN) + np.frombuffer(b"ACGT", np.uint8)[self.text.bases(MARGIN, end)].tobytes()

    def check(self, twin=None):
        decoder = WalkCoder(self.first_end)
        for piece, records in zip(self.pieces, self.records, strict=True):
            assert spelt(decoder.decode(*piece), self.text) == records
            if twin:
                assert twin.decode(*piece[:3], self.letters(piece[3])) == records

    @property
    def turns(self):
        return [payload[0] for _, payload, _, _ in self.pieces]


def population(count, length, seed=0, cuts=2):
    """Drafts of genomes that mutate and recombine."""
    rng, genomes = random.Random(seed), [bases(length, seed)]
    for _ in range(count):
        genome, donor, at = rng.choice(genomes), rng.choice(genomes), rng.randrange(length)
        genome = genome[:at] + donor[at : at + length // 3] + genome[at + length // 3 :]
        genomes.append(genome := substituted(genome, rng.sample(range(length), rng.choice([0, 1, 2]))))
        if rng.random() < 0.2:
            genome = genome[:at] + rng.choice(["", "GAT", "N" * 40, "R"]) + genome[at + rng.choice([1, 40]) :]
        bounds = [0, *sorted(rng.sample(range(100, length - 100, 150), cuts)), length + 50]
        contigs = [rng.choice([str, turned])(genome[a:b]) for a, b in pairwise(bounds)]
        yield sorted(contigs, key=rng.choice([len, lambda contig: -len(contig)]))


def filled(files, each, **options):
    archive, files = Archive(**options), list(files)
    for start in range(0, len(files), each):
        archive.add(*files[start : start + each])
    return archive


def mangled_archive(seed, pieces):
    rng, sources = random.Random(seed), [bases(3000, seed)]
    archive = Archive(["fast", "default", "best"][seed % 3], sources[0] * (seed % 2))
    for _ in range(pieces):
        records = [mangled(rng, sources) for _ in range(rng.choice([1, 2, 6]))] + rng.choices(sources, k=2)
        archive.add(records, opens=rng.random() < 0.7)
        sources += records[:2]
    return archive


@pytest.mark.parametrize("seed", range(6))
def test_twin_decodes_any_letters(seed):
    archive = mangled_archive(seed, 8)
    archive.check(Twin(archive.first_end))


@pytest.mark.parametrize(("level", "count"), [("fast", samples.POOL + 40), ("default", 60), ("best", 60)])
def test_twin_decodes_a_population(level, count):
    filled(population(count, 600, cuts=0), 50, level=level).check(Twin())


def test_twin_decodes_records_that_are_all_new():
    archive = Archive()
    archive.add([bases(length, seed) for seed, length in enumerate([50, 50, 50, 70, 1, 1, 300])])
    archive.check(Twin())


def test_twin_forgets_the_graph_and_old_samples_when_the_engine_does(monkeypatch):
    monkeypatch.setattr(graph, "_MOST_EDGES", 70)
    monkeypatch.setattr(samples, "_LONGEST_HISTORY", 150)
    archive = filled(population(90, 1500), 5)
    assert sum(shape[2] for shape, *_ in archive.pieces) > 140
    archive.check(Twin(most_edges=70, longest_history=150))


@pytest.fixture
def early_branches(monkeypatch):
    monkeypatch.setattr(branches, "_FEWEST_TRUNK_SAMPLES", 20)
    monkeypatch.setattr(branches, "_FEWEST_TRUNK_STEPS", 0)


@pytest.mark.usefixtures("early_branches")
class TestBranches:
    def test_twin_decodes_them(self):
        archive = filled(population(50, 1500), 3)
        assert archive.turns.count(branches.FORK) == 1
        assert archive.turns.count(branches.RETURN) > 1
        archive.check(Twin())

    def test_a_model_that_has_begun_afresh_returns_no_more(self, monkeypatch):
        files = list(population(90, 1500))
        archive = filled(files[:27], 3, seekable=True)
        with monkeypatch.context() as patch:
            patch.setattr(graph, "_MOST_EDGES", graph.edges_in(archive.coder.graph) - 1)
            patch.setattr(branches, "_TRUNK_PER_BRANCH", 0)
            archive.add(*files[27:30])
        for start in range(30, 90, 3):
            archive.add(*files[start : start + 3])
        assert branches.FORK in archive.turns[:9] and not any(archive.turns[9:])

    def test_they_end_unless_seekable(self):
        files = list(population(120, 1500))
        few, many = (filled(files, 2, seekable=each).turns.count(branches.RETURN) for each in (False, True))
        assert 0 < few < many
        assert not any(filled(files, 2, level="best").turns)

    @pytest.mark.parametrize("seed", range(8))
    def test_any_pieces_may_be_passed_over(self, seed):
        archive, decoder, rng = filled(population(60, 1500), 2), WalkCoder(MARGIN), random.Random(seed)
        for piece, records in zip(archive.pieces, archive.records, strict=True):
            if rng.random() < 0.15 or piece is archive.pieces[-1]:
                assert spelt(decoder.decode(*piece), archive.text) == records
            else:
                decoder.pass_over(*piece)

    def test_a_reader_needs_no_other_branch(self):
        archive, decoder = filled(population(50, 1500), 3), WalkCoder(MARGIN)
        fork, last = archive.turns.index(branches.FORK), len(archive.turns) - archive.turns[::-1].index(2) - 1
        for number, (shape, payload, *rest) in enumerate(archive.pieces[:-1]):
            decoder.pass_over(shape, payload[:1] if fork <= number < last else payload, *rest)
        assert spelt(decoder.decode(*archive.pieces[-1]), archive.text) == archive.records[-1]

    @pytest.mark.parametrize("before", [3, 9, 12])
    def test_appending_goes_on_from_the_last_branch(self, before):
        files = list(population(60, 1500))
        archive = filled(files[:before], 3)
        archive.coder = WalkCoder(MARGIN)
        for piece in archive.pieces:
            archive.coder.pass_over(*piece)
        archive.finder = WalkFinder(archive.text, past=archive.coder.graph)
        for start in range(before, 60, 3):
            archive.add(*files[start : start + 3])
        assert branches.RETURN in archive.turns[before // 3 :]
        archive.check()


def test_a_higher_level_is_smaller():
    files = list(population(300, 6000))
    sizes = [sum(len(piece[1]) for piece in filled(files, 100, level=each).pieces) for each in effort.EFFORTS]
    assert sizes[0] > sizes[1]
    assert sizes[2] < 1.02 * sizes[1]


@pytest.mark.parametrize("records", [[bases(40)] * 5000, [bases(30, seed) for seed in range(5000)]])
def test_many_tiny_records_cost_under_a_bit_each(records):
    archive = Archive()
    archive.add(records)
    assert len(archive.pieces[0][1]) < len(records) / 8


def test_the_encoder_checks_its_known_answer(monkeypatch):
    monkeypatch.setattr(engine._KNOWN_ANSWER, "_passed", set())
    monkeypatch.setattr(engine._KNOWN_ANSWER, "_digest", "0")
    with pytest.raises(CdnazipError, match="self-test"):
        Archive().add(["ACGT"])


def damaged(piece, rng):
    shape, payload, letters, end = piece
    payload, at = bytearray(payload), rng.randrange(len(payload))
    match rng.randrange(6):
        case 0:
            payload[at:] = rng.randbytes(rng.choice([0, 5, 500]))
        case 1:
            payload[at:] = bytes([rng.choice([0, 255])]) * 200
        case 2:
            shape = tuple(max(each + rng.choice([-2, -1, 0, 0, 1, 50]), 0) for each in shape)
        case 3:
            letters, end = letters + rng.choice([-1, 0, 1]), max(end - rng.choice([0, 1, 900]), MARGIN)
        case _:
            payload[at] ^= 1 << rng.randrange(8)
    return shape, bytes(payload), letters, end


@pytest.mark.parametrize("seed", range(4))
def test_damaged_walks_decode_to_some_letters_or_are_refused_as_by_the_twin(seed):
    archive = mangled_archive(seed, 3) if seed % 2 else filled(population(18, 900, seed), 6)
    rng, refused = random.Random(seed), 0
    for trial in range(150):
        number = rng.randrange(len(archive.pieces))
        pieces, decoder = archive.pieces[:number], WalkCoder(archive.first_end)
        for piece in pieces:
            decoder.decode(*piece)
        bad = damaged(archive.pieces[number], rng)
        try:
            records = spelt(decoder.decode(*bad), archive.text)
            assert sum(map(len, records)) == bad[2]
        except ArchiveError:
            records, refused = None, refused + 1
        if trial % 15 == 0 and bad[3] == archive.pieces[number][3]:
            assert by_twin(archive, [*pieces, bad]) == records
    assert refused > 100


def by_twin(archive, pieces):
    twin = Twin(archive.first_end)
    try:
        return [twin.decode(*piece[:3], archive.letters(piece[3])) for piece in pieces][-1]
    except ImpossibleError:
        return None


@pytest.mark.parametrize("end", [MARGIN, MARGIN + 1, 3000, 1 << 36])
def test_random_bytes_decode_to_some_walks_or_are_refused(end):
    """With a shape that leaves them room to go far."""
    rng = random.Random(end)
    for _ in range(200):
        payload = b"\0" + bytes(rng.choice([0, 0, 255, 255, rng.randrange(256)]) for _ in range(300))
        with pytest.raises(ArchiveError):
            WalkCoder(rng.choice([MARGIN, end])).decode((40, 400, 300), payload, 1 << 24, end)


@pytest.mark.parametrize(
    "piece",
    [
        ((1, 2, 2), b"", 5, 69),
        ((1, 2, 2), b"\2", 5, 69),
        ((1, 2, 2), b"\3", 5, 69),
        ((2, 2, 2), b"\0", 5, 69),
        ((1, 2, 3), b"\0", 5, 69),
        ((1, 21, 2), b"\0", 5, 69),
        ((1, 1 << 60, 2), b"\0", 1 << 60, 69),
        ((1, 2, 2), b"\0", 5, 63),
        ((1, 2, 2), b"\0", 5, 1 << 44),
    ],
)
def test_an_impossible_piece_is_refused(piece):
    with pytest.raises(ArchiveError, match="impossible"):
        WalkCoder(MARGIN).decode(*piece)


def test_a_query_does_not_depend_on_what_follows_its_letters():
    ends, opens = np.array([40]), np.ones(1, np.uint8)
    first, second = (
        read_query(np.frombuffer(bases(40).encode() + slack * 32, np.uint8).copy(), ends, opens)
        for slack in (b"A", b"T")
    )
    assert first.words.tolist() == second.words.tolist()


def test_a_record_leaps_over_the_starts_of_many_others():
    contigs, archive, twin = [bases(300, seed) for seed in range(600)], Archive(), Twin()
    archive.add(contigs)
    archive.add(contigs)
    archive.add([contigs[0], contigs[590]])
    archive.check(twin)
    assert twin.model.way == 7


def test_the_genes_of_a_genome_are_one_sample_and_copies_of_a_gene_are_many():
    genome, archive = bases(40_000), Archive()
    archive.add([genome])
    archive.add([genome[at : at + 800] for at in range(0, 40_000, 800)])
    assert archive.coder._model.samples.state[samples.PRESENT] == 2
    archive.add([genome[:800]] * 9)
    assert archive.coder._model.samples.state[samples.PRESENT] == 11


def test_fragmented_genomes_in_one_file_are_samples_of_their_own():
    genome, archive = bases(400_000), Archive()
    archive.add([genome[at : at + 5000] for at in range(0, len(genome), 5000)] * 3)
    assert archive.coder._model.samples.state[samples.PRESENT] == 3
    assert len(archive.text) < 1.25 * len(genome)
