import io

import numpy as np
import pytest
from Bio import Phylo

import cdnazip
from cdnazip.analysis.distance.copies import LongCopies
from cdnazip.analysis.distance.matrix import Distances
from cdnazip.engines.seeded import meter
from cdnazip.engines.table import engine_of
from cdnazip.levels import recipe_id
from cdnazip.sequence.alphabet import DNA


@pytest.fixture
def family(genomes, random):
    def mutated(bases, rate):
        return bases ^ (random.random(len(bases)) < rate).astype("u1")

    first = genomes["phage"][:3000]
    second = mutated(first, 0.1)
    return {
        "a": first,
        "b": mutated(first, 0.01),
        "c": second,
        "d": mutated(second, 0.01),
        "e": genomes["human"][:2500],
    }


def test_distances_follow_kinship_and_their_formula(family):
    result = cdnazip.distance(family)
    matrix, code_length = result.matrix, engine_of(recipe_id("default")).code_length
    assert (matrix == matrix.T).all() and not matrix.diagonal().any()
    assert matrix[0, 1] < 0.2 < matrix[0, 2] < 0.9 < matrix[0, 4]
    x, y = family["a"], family["c"]
    given = max(code_length(x, given=y), code_length(y, given=x))
    assert matrix[0, 2] == pytest.approx(given / max(code_length(x), code_length(y)), rel=0.01)
    clades = [{leaf.name for leaf in clade.get_terminals()} for clade in result.tree().find_clades()]
    assert {"a", "b"} in clades and {"c", "d"} in clades


def test_a_cluster_gives_the_same_matrix(family, dask_cluster):
    local = cdnazip.distance(family, threads=1).matrix
    assert (cdnazip.distance(family, scheduler=dask_cluster.scheduler_address).matrix == local).all()


@pytest.mark.parametrize("count", [2, 3, 7])
@pytest.mark.parametrize("gap", [0, 0.5])
def test_names_stay_text(tmp_path, count, gap):
    names = ["a(b):c,d;", "it's", "$\\x$", "[note]", "two words", "two_words", "Inner1"][:count]
    result = Distances(names, gap * (1 - np.eye(count)), np.eye(count))
    assert {leaf.name for leaf in Phylo.read(io.StringIO(result.newick()), "newick").get_terminals()} == set(
        names
    )
    rows = [line.split() for line in result.phylip().splitlines()[1:]]
    assert {len(row) for row in rows} == {count + 1} and len({row[0] for row in rows}) == count
    if count == 7 and gap:
        result.plot(tmp_path / "tree.png")


def test_the_command_writes_a_matrix_and_a_tree(run_cdnazip, family, tmp_path):
    records, tree = tmp_path / "family.fa", tmp_path / "tree.nwk"
    records.write_text("".join(f">{name}\n{DNA.spell(family[name])}\n" for name in "abca"))
    lines = run_cdnazip("distance", records, "--format=tsv", "--tree", tree).stdout.splitlines()
    assert lines[0].split() == ["name", "a", "b", "c", "a_2"] and len(lines) == 5
    assert Phylo.read(tree, "newick").count_terminals() == 4
    assert "input" in run_cdnazip("distance", records, "-f", "--tree", records, status=1).stderr


@pytest.mark.parametrize("source", ["ACGTACGT", ">a\nACGT\n>b\nNN\n", ">r\nACGT\n" * 5001], ids=range(3))
def test_too_few_empty_or_too_many_sequences_are_refused(source):
    with pytest.raises(cdnazip.InputError):
        cdnazip.distance(source)


def _additive_matrix(count, random):
    """The distances between the leaves of a random tree, some of whose branches have no length."""
    matrix, clusters = np.zeros((count, count)), list(np.eye(count, dtype=bool))
    while len(clusters) > 1:
        pair = [clusters.pop(random.integers(len(clusters))) for _ in range(2)]
        for inside in pair:
            matrix += (inside[:, None] != inside) * random.choice([0, 0.1, random.random(), 5])
        clusters.append(pair[0] | pair[1])
    return matrix


@pytest.mark.parametrize("count", [2, 3, 4, 5, 9])
def test_rooting_keeps_every_distance_and_finds_the_midpoint(count, random):
    names = [f"leaf{number}" for number in range(count)]
    for _ in range(20):
        matrix = _additive_matrix(count, random)
        tree = Phylo.read(io.StringIO(Distances(names, matrix, 1 - matrix).newick()), "newick")
        paths = np.array([[tree.distance(x, y) for y in names] for x in names])
        assert paths == pytest.approx(matrix, abs=1e-4)
        assert max(map(tree.distance, names)) == pytest.approx(matrix.max() / 2, abs=1e-4)


def test_an_empty_sample_is_left_out_with_a_warning(family, tmp_path, caplog):
    (tmp_path / "empty.fa").touch()
    result = cdnazip.distance({"a": family["a"], "none": tmp_path / "empty.fa", "b": family["b"]})
    assert result.names == ["a", "b"] and "empty.fa holds no sequence" in caplog.text


def test_shares_tell_a_part_from_another_strain(genomes, random, program):
    whole = genomes["phage"]
    strain = whole ^ (random.random(len(whole)) < 0.02).astype("u1")
    sequences = {"whole": whole, "part": whole[: len(whole) * 9 // 10], "strain": strain}
    part, other, _ = cdnazip.distance(sequences)
    assert part.distance == pytest.approx(other.distance, abs=0.03)
    assert part.second_explained > 0.99 and part.first_explained == pytest.approx(0.9, abs=0.01)
    assert other.second_explained == pytest.approx(other.first_explained, abs=0.01)
    assert other.second_explained < 0.95
    (program.folder / "x.fa").write_text(
        "".join(f">{n}\n{DNA.spell(each)}\n" for n, each in sequences.items())
    )
    row = program("distance", "x.fa").stdout.decode().splitlines()[2]
    assert row.split()[:3] == ["part", f"{part.distance:.4f}", f"({part.second_explained:.1%})"]


def test_each_sequence_is_learned_once_and_a_pair_ignores_the_others(family, monkeypatch):
    pair = cdnazip.distance([family["a"], family["d"]]).matrix[0, 1]
    primings, prime, done = [], meter.primed_model, []
    monkeypatch.setattr(meter, "primed_model", lambda *each: primings.append(each) or prime(*each))
    assert cdnazip.distance(family, progress=done.append).matrix[0, 3] == pair
    assert len(primings) == len(family) and sum(done) == pytest.approx(1)


def near_copies(unit, count, random):
    return np.tile(unit, (count, 1)) ^ (random.random((count, len(unit))) < 0.004).astype("u1")


def test_the_same_deep_reads_are_copies_in_any_order(genomes, random):
    reads = list(near_copies(genomes["phage"][:200], 1500, random))
    samples = {"all": reads, "turned": [each[::-1] ^ 3 for each in reads[::-1]], "half": reads[::2]}
    turned, half, _ = cdnazip.distance(samples)
    assert turned.distance == 0
    assert half.second_explained == 1 and 0.5 < half.first_explained < 0.75  # some reads recur


def test_a_satellite_is_near_its_copy_with_one_change(genomes, random):
    satellite = near_copies(genomes["phage"][:1000], 300, random).ravel()
    changed = np.roll(satellite, 12_345)[::-1] ^ 3
    changed[100_000] ^= 1
    other = near_copies(genomes["phage"][:1000], 300, random).ravel()
    copy, unrelated, _ = cdnazip.distance({"one": satellite, "changed": changed, "other": other})
    assert 0 < copy.distance < 0.03 and unrelated.distance > 0.7


def test_long_copies_leave_the_other_bases(random):
    known, own = (random.integers(4, size=size, dtype=np.uint8) for size in (9000, 50))
    own[[0, -1]] = known[2000] ^ 1, known[8999] ^ 2
    bases = np.concatenate([known[:2000], own, known[6000:][::-1] ^ 3])
    rest, bits = LongCopies(known).taken_from(bases)
    assert rest.tolist() == own.tolist() and bits == pytest.approx(2 * np.log2(5050**2 * 18_000))
