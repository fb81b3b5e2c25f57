"""The paper's sequences and its Table 2. corpus/README.md describes the columns of manifest.tsv."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Published(NamedTuple):
    bases: int | None = None
    unix_compress: float | None = None
    h1: float | None = None
    h4: float | None = None
    h6: float | None = None
    cdna: float | None = None
    biocompress_2: float | None = None
    cdna_compress: float | None = None


class Entry(NamedTuple):
    locus: str  # or, with no accession, the group's "mean", "coding" or "noncoding"
    group: str
    accession: str
    accession_checked: bool
    aliases: tuple[str, ...]
    published: Published


@cache
def _entries() -> tuple[Entry, ...]:
    lines = files("cdnazip.analysis.entropy").joinpath("manifest.tsv").read_text("utf-8").splitlines()
    entries = []
    for row in csv.reader(lines[1:], delimiter="\t"):
        locus, group, accession, checked, aliases, bases, *figures = (
            "" if cell == "-" else cell for cell in row
        )
        published = Published(
            int(bases) if bases else None, *(float(each) if each else None for each in figures)
        )
        entries.append(Entry(locus, group, accession, checked == "yes", tuple(aliases.split()), published))
    return tuple(entries)


def sequences() -> list[Entry]:
    return [entry for entry in _entries() if entry.accession]


def group_figures(group: str, kind: str) -> Published | None:
    return next((each.published for each in _entries() if (each.group, each.locus) == (group, kind)), None)


def find(*names: str) -> Entry | None:
    """The sequence that the first known name stands for. Case, versions and suffixes are ignored."""
    known = {
        name.lower(): each for each in sequences() for name in (each.locus, each.accession, *each.aliases)
    }
    return next(filter(None, (known.get(name.partition(".")[0].lower()) for name in names)), None)
