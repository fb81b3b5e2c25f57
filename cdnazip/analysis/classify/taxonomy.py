"""The tree above the classes, from a table of lineages or from NCBI's dump."""

import csv
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from cdnazip.analysis.classify.spelling import AMBIGUOUS, UNCLASSIFIED, Label, canonical
from cdnazip.analysis.files import bare_name
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.opening import COMPRESSED_SUFFIXES, open_chunks
from cdnazip.outputs import StrPath
from cdnazip.sequence.reader import lines_of

Taxonomy: TypeAlias = StrPath | Mapping[Label, str | Sequence[str]] | None

_RANKS = "DPCOFGS"  # Kraken's codes, but for K
_RANK_CODES = {"domain": "D", "superkingdom": "D", "kingdom": "K"} | dict(
    zip(("phylum", "class", "order", "family", "genus", "species"), _RANKS[1:], strict=True)
)
_HEADINGS = {*_RANK_CODES, "lineage", "taxonomy", "taxon", "classification"}
_PREFIXED = re.compile(r"([a-z])__(.*)", re.DOTALL)  # as GTDB, SILVA and Greengenes write a taxon
_NO_NAMES = {"", "na", "n/a", "none", "unknown", UNCLASSIFIED}
_DOMAINS = ("archaea", "bacteria", "eukaryota", "viruses")
_DUMP_FILES = ("nodes.dmp", "names.dmp")
_BETWEEN_TAXA = re.compile(r";|\|(?=[a-z]__)")  # the second is MetaPhlAn's
_ROOT_ID = 1
_LAST_NCBI_ID = 1_000_000_000  # the numbers that we make up are higher, so that none names a real taxon


class Taxon(NamedTuple):
    name: str
    rank: str = ""  # a code, if it has one
    id: int = 0  # NCBI's, if known


class Tree(NamedTuple):
    """The nodes are the classes, the root, and then the other taxa. A class may have others below it."""

    labels: list[Label]  # what a call of each node says, and last a call of none
    taxa: list[Taxon]
    parents: Array  # int64 [node]; -1 above the root
    depths: Array


def tree_of(labels: Sequence[Label], taxonomy: Taxonomy = None) -> Tree:
    if taxonomy is None:
        lineages: list[list[Taxon]] = [[] for _ in labels]
    elif isinstance(taxonomy, Mapping):
        rows = {str(name): [own] if isinstance(own, str) else list(own) for name, own in taxonomy.items()}
        lineages = _in_table(labels, [[name, *cells] for name, cells in rows.items()], "the taxonomy")
    elif len(files := taxonomy_files(taxonomy)) == 2:
        lineages = _in_dump(labels, *files)
    else:
        lineages = _in_table(labels, _read_table(files[0]), str(taxonomy))
    return _grown(labels, lineages)


def taxonomy_files(path: StrPath) -> list[Path]:
    """A table, or nodes.dmp and names.dmp."""
    path = Path(path)
    if not path.is_dir() and bare_name(path) not in _DUMP_FILES:
        return [path]
    folder = path if path.is_dir() else path.parent
    spellings = ([folder / (name + suffix) for suffix in ("", *COMPRESSED_SUFFIXES)] for name in _DUMP_FILES)
    return [next(filter(Path.exists, own), own[0]) for own in spellings]


def _key(name: Label) -> str:
    """File names have underscores for spaces, and seldom the right case."""
    return " ".join(canonical(str(name)).replace("_", " ").casefold().split())


def _grown(labels: Sequence[Label], lineages: list[list[Taxon]]) -> Tree:
    """A class takes the place of its last taxon if it has that name or number, and is otherwise below it."""
    root = len(labels)
    taxa = [*(Taxon(str(label), "" if own else "S") for label, own in zip(labels, lineages, strict=True))]
    taxa.append(Taxon("root", "R", _ROOT_ID))
    parents = [root] * root + [-1]
    nodes: dict[Hashable, int] = {}
    paths = [tuple((_key(taxon.name), taxon.id) for taxon in own) for own in lineages]
    for number, (label, path) in enumerate(zip(labels, paths, strict=True)):
        if path and _key(label) in (path[-1][0], str(path[-1][1] or "")) and path not in nodes:
            nodes[path], taxa[number] = number, lineages[number][-1]
    for number, (path, lineage) in enumerate(zip(paths, lineages, strict=True)):
        above = root
        for depth, taxon in enumerate(lineage, 1):
            if (node := nodes.setdefault(path[:depth], len(taxa))) == len(taxa):
                taxa.append(taxon)
                parents.append(above)
            parents[node], above = above, node
        if above != number:
            parents[number] = above
            if lineage and lineage[-1].rank == "G":
                taxa[number] = taxa[number]._replace(rank="S")
    spare = count(max(_LAST_NCBI_ID, *(taxon.id for taxon in taxa)) + 1)
    depths, ancestors = np.zeros(len(taxa), np.int64), np.array(parents)
    while (below := ancestors >= 0).any():
        depths += below
        ancestors[below] = np.array(parents)[ancestors[below]]
    return Tree(
        [*labels, AMBIGUOUS, *(taxon.name for taxon in taxa[root + 1 :]), UNCLASSIFIED],
        [taxon if taxon.id else taxon._replace(id=next(spare)) for taxon in taxa],
        np.array(parents, np.int64),
        depths,
    )


def _lines(path: Path) -> Iterator[str]:
    with open_chunks(path) as (_, chunks):
        yield from lines_of(chunks)


def _read_table(path: Path) -> list[list[str]]:
    rest = _lines(path)
    first = next(rest, "")
    if ".dmp\0" in first or first.rstrip().endswith("\t|"):
        raise InputError(f"{path} is of NCBI's dump: give the folder that has its nodes.dmp and names.dmp")
    if "\0" in first:
        raise InputError(f"{path} is binary or UTF-16, not a table in UTF-8 text")
    lines = [first, *rest]
    delimiter = next((each for each in "\t," if 2 * sum(each in line for line in lines) >= len(lines)), None)
    delimiter = delimiter or next((each for each in "\t;," if any(each in line for line in lines)), "\t")
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from error


def _in_table(labels: Sequence[Label], rows: list[list[str]], source: str) -> list[list[Taxon]]:
    """Each row is a class and its taxa, from the top down, in cells of their own or between semicolons."""
    wanted = {_key(label) for label in labels}
    rows = _classes_first(rows, wanted)
    heads = next((row for row in rows if any(_key(cell) in _HEADINGS for cell in row[1:])), [])
    heads = [] if heads and _key(heads[0]) in wanted else [_key(cell) for cell in heads]
    columns = _lineage_columns(heads, [row for row in rows if _key(row[0]) in wanted])
    found: dict[str, list[Taxon]] = {}
    for row in rows:
        if (key := _key(row[0])) in wanted:
            chosen = [at for at in columns or range(1, len(row)) if at < len(row)]
            ranks = [_RANK_CODES.get(heads[at], "") if heads else "" for at in chosen]
            lineage = _lineage([row[at] for at in chosen], ranks, key)
            if found.setdefault(key, lineage) != lineage:
                raise InputError(f"{source} gives {row[0]!r} two lineages")
    _refuse_missing([label for label in labels if _key(label) not in found], source, "give it a row")
    numbers = {own[0].name for own in found.values() if len(own) == 1 and own[0].name.isdecimal()}
    if len(numbers) == len(found) > 1:
        raise InputError(
            f"{source} gives each class a number, not a lineage: if those are NCBI's, name the classes by "
            "them, as with --labels, and give the folder of its dump as the taxonomy"
        )
    return [found[_key(label)] for label in labels]


def _classes_first(rows: list[list[str]], wanted: set[str]) -> list[list[str]]:
    """The first column that names the most classes is moved to the front. Rows that lack it are dropped."""

    def class_in(cell: str) -> str:
        """It may be called by its file."""
        return cell if _key(cell) in wanted else bare_name(cell.strip())

    def named(at: int) -> int:
        return len(wanted.intersection(_key(class_in(row[at])) for row in rows if at < len(row)))

    at = 0 if named(0) == len(wanted) else max(range(max(map(len, rows), default=0)), key=named, default=0)
    return [[class_in(row[at]), *row[:at], *row[at + 1 :]] for row in rows if at < len(row)]


def _lineage_columns(heads: list[str], rows: list[list[str]]) -> list[int]:
    """From the top rank down, and none if every column may be one. The others hold notes."""
    order = [*_RANK_CODES, "subspecies", "strain"]
    ranked = [at for rank in order for at, head in enumerate(heads) if at and head == rank]
    if ranked and heads[0] in order and heads[0] != "class":  # the classes are taxa of that rank
        return [*(at for at in ranked if order.index(heads[at]) < order.index(heads[0])), 0]
    headed = [at for at, head in enumerate(heads) if at and head in _HEADINGS]
    listed = sorted({at for row in rows for at, cell in enumerate(row) if at and _BETWEEN_TAXA.search(cell)})
    return ranked or headed[:1] or listed[:1]


def _lineage(cells: list[str], ranks: list[str], key: str) -> list[Taxon]:
    taxa = []
    for cell, rank in zip(cells, ranks, strict=True):
        for name in _BETWEEN_TAXA.split(cell):
            prefixed = _PREFIXED.fullmatch(name.strip())
            code = prefixed[1].upper() if prefixed and prefixed[1].upper() in "K" + _RANKS else rank
            if (name := " ".join((prefixed[2] if prefixed else name).split())).casefold() not in _NO_NAMES:
                taxa.append(Taxon(canonical(name), code))
    if not taxa or any(taxon.rank for taxon in taxa):
        return taxa
    # Without ranks, the species is the first name that starts with the one above, or else follows the last.
    keys = [_key(taxon.name) for taxon in taxa]
    binomials = (at for at in range(1, len(keys)) if keys[at].startswith(keys[at - 1] + " "))
    species = next(binomials, len(keys) - (keys[-1] == key))
    guessed = dict(enumerate(_RANKS)) if species == len(_RANKS) - 1 else {species - 1: "G", species: "S"}
    guessed |= {at: "D" for at, name in enumerate(keys) if name in _DOMAINS}
    return [taxon._replace(rank=guessed.get(at, "")) for at, taxon in enumerate(taxa)]


def _refuse_missing(labels: list[Label], source: object, remedy: str) -> None:
    if labels:
        others = f" and {len(labels) - 1:,} more" * (len(labels) > 1)
        raise InputError(f"{source} has no place for the class {labels[0]!r}{others}: {remedy}")


def _dump_rows(path: Path, width: int) -> Iterator[list[str]]:
    for number, line in enumerate(_lines(path), 1):
        cells = line.split("|", width)
        if len(cells) >= width and cells[0].strip().isdecimal():
            yield cells
        elif line.strip():
            raise InputError(f"{path}: line {number} is not a row of NCBI's dump")


def _in_dump(labels: Sequence[Label], nodes: Path, names: Path) -> list[list[Taxon]]:
    """A class is a taxon's number or any of its names. Words after the first two may name a strain."""
    words = [_key(label).split() for label in labels]
    guesses = [[" ".join(own[:size]) for size in range(len(own), min(len(own), 2) - 1, -1)] for own in words]
    wanted = {guess for own in guesses for guess in own}
    named: dict[tuple[str, bool], set[int]] = {}
    scientific: dict[int, str] = {}
    for cells in _dump_rows(names, 4):
        name, is_scientific = cells[1].strip(), cells[3].strip() == "scientific name"
        if is_scientific:
            scientific[int(cells[0])] = name
        if (key := name.replace("_", " ").casefold()) in wanted:
            named.setdefault((key, is_scientific), set()).add(int(cells[0]))
    above = {
        int(cells[0]): (cells[1], _RANK_CODES.get(cells[2].strip(), "")) for cells in _dump_rows(nodes, 3)
    }
    lineages, missing = [], []
    for label, own in zip(labels, guesses, strict=True):
        by_name = (named[key] for guess in own for key in ((guess, True), (guess, False)) if key in named)
        ids = {int(label)} if str(label).isdecimal() else next(by_name, set())
        if len(ids) > 1:
            raise InputError(f"{names}: {label!r} names the taxa {sorted(ids)}; call the class by its number")
        lineage: list[Taxon] = []
        taxon = min(ids, default=0)
        while taxon != _ROOT_ID and taxon in above and len(lineage) <= len(above):
            parent, rank = above[taxon]
            lineage.append(Taxon(scientific.get(taxon, str(taxon)), rank, taxon))
            taxon = int(parent) if parent.strip().isdecimal() else 0
        missing += [label] * (taxon != _ROOT_ID)
        lineages.append(lineage[::-1])
    _refuse_missing(missing, nodes.parent, "call it by a taxon's name or number, or give a table of lineages")
    return lineages
