"""Regions of records, named as for `samtools faidx`, from only the blocks that hold them."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import product

from cdnazip.archive.reader import ArchiveReader
from cdnazip.archive.records import RecordScanner, Scannable, names_of, not_sequence
from cdnazip.archive.summary import Excerpt
from cdnazip.errors import ArchiveError, InputError
from cdnazip.progress import Progress
from cdnazip.sequence.names import decode

_POSITION = r"(\d[\d,]{0,30}(?:\.\d{1,9})?(?:[kmg]|e\d)?)?"
_RANGE = re.compile(f"{_POSITION}(-{_POSITION})?", re.IGNORECASE)
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9}
_END = 1 << 62
_CODES, _OPPOSITES = "ACGTURYKMBDHV", "TGCAAYRMKVHDB"
_COMPLEMENTS = str.maketrans(_CODES + _CODES.lower(), _OPPOSITES + _OPPOSITES.lower())
_log = logging.getLogger("cdnazip")


@dataclass
class Reading:
    """One meaning of a region: "a:1-5" may be part of a, or all of a record with that very name."""

    name: str
    start: int = 0
    stop: int = _END
    holders: list[str] = field(default_factory=list)  # the member of each record that has the name
    pieces: list[bytes] = field(default_factory=list)


Table = Mapping[str, Sequence[Reading]]  # by the names of their records


def extract_regions(reader: ArchiveReader, regions: Sequence[str]) -> list[Excerpt]:
    readings = [readings_of(region) for region in regions]
    table = by_name(each for group in readings for each in group)
    search = RegionSearch([table], reader.threads, reader.progress)
    for piece in reader.pieces():
        search.visit(piece)
    search.finish()
    return [excerpt_of(region, group) for region, group in zip(regions, readings, strict=True)]


def reverse_complement_of(letters: str) -> str:
    """As samtools has it: IUPAC codes are complemented, U becomes A, and all else stays."""
    return letters.translate(_COMPLEMENTS)[::-1]


def by_name(readings: Iterable[Reading]) -> Table:
    table = defaultdict(list)
    for reading in readings:
        table[decode(reading.name.encode(errors="surrogateescape"))].append(reading)
    return table


class RegionSearch:
    """Visits the blocks of one file in order, and fills in the readings. `member` is the file's name."""

    def __init__(self, tables: Sequence[Table], threads: int, progress: Progress, member: str = "") -> None:
        self._tables, self._threads, self._progress, self._member = tables, threads, progress, member
        self._scanner = RecordScanner()
        # The record under way: its title until that is known to be whole, its open readings, its length.
        self._title: bytes | None = None
        self._open: list[Reading] = []
        self._length = 0

    def visit(self, piece: Scannable) -> None:
        content = partial(piece.decode, self._threads, self._progress)
        if self._title is None and not self._open and piece.has_only_bases and self._scanner.skip_sequence():
            return
        before = self._scanner.copy()
        scan, is_decoded = self._scanner.outline(piece, content)
        bounds, wanted = scan.bounds, []
        for index, title in enumerate(scan.titles):
            if index:
                self._settle_name()
                self._title, self._open, self._length = title, [], 0
            elif self._title is not None:
                self._title += title
            if count := bounds[index + 1] - bounds[index]:
                self._settle_name()
                shift, self._length = bounds[index] - self._length, self._length + count
                for each in self._open:
                    if each.stop > scan.prose.get(index, _END):
                        raise not_sequence(each.name, scan.prose[index])
                    start, stop = max(each.start + shift, bounds[index]), min(each.stop, self._length) + shift
                    if start < stop:
                        wanted.append((each, start, stop))
                self._open = [each for each in self._open if each.stop > self._length]
        if wanted and not is_decoded:
            outline, scan = scan, before.scan(content())
            if (scan.titles, scan.bounds) != (outline.titles, bounds):
                raise ArchiveError("its records cannot be told apart without decompressing it")
        for reading, start, stop in wanted:
            reading.pieces.append(scan.letters[start:stop].tobytes())

    def finish(self) -> None:
        self._settle_name()
        self._scanner.warn_of_strays()

    def _settle_name(self) -> None:
        """Of several records with one name, the first counts."""
        if self._title is not None:
            for name, table in product(map(decode, names_of(self._title)), self._tables):
                for reading in table.get(name, ()):
                    reading.holders.append(self._member)
                    if len(reading.holders) == 1:
                        self._open.append(reading)
            self._title = None


def readings_of(region: str) -> list[Reading]:
    if braced := re.fullmatch(r"\{(.*)\}(?::(.*))?", region):
        readings, name, bounds = [], braced[1], braced[2] or ""
    else:
        readings, (name, colon, bounds) = [Reading(region)], region.rpartition(":")
        if not colon:
            return readings
    if match := _RANGE.fullmatch(bounds):
        start, stop = _position(match[1]), _position(match[3])
        if match[1] and match[2] and start == 0:  # as in samtools, nothing starts at position 0
            start, stop = _END, _END
        readings.append(Reading(name, max(start - 1, 0), stop or _END))
    return readings


def _position(text: str | None) -> int:
    text = (text or "0").lower().replace(",", "")
    return int(Decimal(text.rstrip("kmg")) * _UNITS.get(text[-1], 1))


def excerpt_of(region: str, readings: list[Reading]) -> Excerpt:
    found = [reading for reading in readings if reading.holders]
    if not found:
        raise InputError(f"no record for the region {region}; `info --records` lists the names")
    if len(found) > 1:
        raise InputError(f"{region} is ambiguous: write {{{region}}}, or put {{{found[1].name}}} in braces")
    (reading,) = found
    if reading.start >= reading.stop:
        raise InputError(f"the region {region} ends before it starts")
    letters = b"".join(reading.pieces).decode("latin-1")
    if (count := len(reading.holders)) > 1:
        _log.warning("%d records are named %s; %s is from the first", count, reading.name, region)
    if letters and reading.start + len(letters) < reading.stop < _END:
        _log.warning("%s is truncated: its record ends at %s", region, f"{reading.start + len(letters):,}")
    return Excerpt(region, letters)
