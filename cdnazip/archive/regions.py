"""Regions of records, named as for `samtools faidx`, from only the blocks that hold them."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

from cdnazip.archive.pieces import Piece
from cdnazip.archive.reader import ArchiveReader
from cdnazip.archive.records import RecordScanner, names_of, not_sequence
from cdnazip.archive.summary import Excerpt
from cdnazip.errors import ArchiveError, InputError
from cdnazip.sequence.names import decode

_POSITION = r"(\d[\d,]{0,30}(?:\.\d{1,9})?(?:[kmg]|e\d)?)?"
_RANGE = re.compile(f"{_POSITION}(-{_POSITION})?", re.IGNORECASE)
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9}
_END = 1 << 62
_log = logging.getLogger("cdnazip")


@dataclass
class _Reading:
    """One meaning of a region: "a:1-5" may be part of a, or all of a record with that very name."""

    name: str
    start: int = 0
    stop: int = _END
    found: int = 0  # how many records have the name
    pieces: list[bytes] = field(default_factory=list)


def extract_regions(reader: ArchiveReader, regions: Sequence[str]) -> list[Excerpt]:
    readings = [_readings(region) for region in regions]
    search = _Search(reader, [each for group in readings for each in group])
    for piece in reader.contents:
        search.visit(piece)
    search.finish()
    return [_excerpt(region, group) for region, group in zip(regions, readings, strict=True)]


class _Search:
    def __init__(self, reader: ArchiveReader, readings: list[_Reading]) -> None:
        self._reader, self._scanner = reader, RecordScanner()
        self._readings: dict[str, list[_Reading]] = defaultdict(list)
        for reading in readings:
            self._readings[decode(reading.name.encode(errors="surrogateescape"))].append(reading)
        # The record under way: its title until that is known to be whole, its open readings, its length.
        self._title: bytes | None = None
        self._open: list[_Reading] = []
        self._length = 0

    def visit(self, piece: Piece) -> None:
        content = partial(piece.decode, self._reader.threads, self._reader.progress)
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
            for name in names_of(self._title):
                for reading in self._readings.get(decode(name), ()):
                    reading.found += 1
                    if reading.found == 1:
                        self._open.append(reading)
            self._title = None


def _readings(region: str) -> list[_Reading]:
    if braced := re.fullmatch(r"\{(.*)\}(?::(.*))?", region):
        readings, name, bounds = [], braced[1], braced[2] or ""
    else:
        readings, (name, colon, bounds) = [_Reading(region)], region.rpartition(":")
        if not colon:
            return readings
    if match := _RANGE.fullmatch(bounds):
        start, stop = _position(match[1]), _position(match[3])
        if match[1] and match[2] and start == 0:  # as in samtools, nothing starts at position 0
            start, stop = _END, _END
        readings.append(_Reading(name, max(start - 1, 0), stop or _END))
    return readings


def _position(text: str | None) -> int:
    text = (text or "0").lower().replace(",", "")
    return int(Decimal(text.rstrip("kmg")) * _UNITS.get(text[-1], 1))


def _excerpt(region: str, readings: list[_Reading]) -> Excerpt:
    found = [reading for reading in readings if reading.found]
    if not found:
        raise InputError(f"no record for the region {region}; `info --records` lists the names")
    if len(found) > 1:
        raise InputError(f"{region} is ambiguous: write {{{region}}}, or put {{{found[1].name}}} in braces")
    (reading,) = found
    if reading.start >= reading.stop:
        raise InputError(f"the region {region} ends before it starts")
    letters = b"".join(reading.pieces).decode("latin-1")
    if reading.found > 1:
        _log.warning("%d records are named %s; %s is from the first", reading.found, reading.name, region)
    if letters and reading.start + len(letters) < reading.stop < _END:
        _log.warning("%s is truncated: its record ends at %s", region, f"{reading.start + len(letters):,}")
    return Excerpt(region, letters)
