"""Regions of records, named as for `samtools faidx`, from only the blocks that hold them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from cdnazip.archive.blocks import outline_block
from cdnazip.archive.container import Block, Header, Stream
from cdnazip.archive.reader import ArchiveReader
from cdnazip.archive.records import RecordScanner
from cdnazip.archive.streams import lines
from cdnazip.archive.summary import Excerpt
from cdnazip.errors import ArchiveError, InputError

_POSITION = r"(\d[\d,]{0,30}(?:\.\d{1,9})?(?:[kmg]|e\d)?)?"
_RANGE = re.compile(f"{_POSITION}(-{_POSITION})?", re.IGNORECASE)
_UNITS = {"k": 10**3, "m": 10**6, "g": 10**9}
_END = 1 << 62


@dataclass
class _Reading:
    """One meaning of a region: "a:1-5" may be part of a, or all of a record with that very name."""

    name: str
    start: int = 0
    stop: int = _END
    found: bool = False
    pieces: list[bytes] = field(default_factory=list)


def extract_regions(reader: ArchiveReader, regions: Sequence[str]) -> list[Excerpt]:
    readings = [_readings(region) for region in regions]
    search = _Search(reader, [each for group in readings for each in group])
    for header, block in reader.container:
        search.visit(header, block)
    search.settle_name()
    return [_excerpt(region, group) for region, group in zip(regions, readings, strict=True)]


class _Search:
    def __init__(self, reader: ArchiveReader, readings: list[_Reading]) -> None:
        self._reader, self._scanner = reader, RecordScanner()
        self._unseen: dict[bytes, list[_Reading]] = defaultdict(list)
        for reading in readings:
            self._unseen[reading.name.encode(errors="surrogateescape")].append(reading)
        # The record under way: its name until that is known to be whole, its open readings, its length.
        self._name: bytes | None = None
        self._open: list[_Reading] = []
        self._length = 0

    def visit(self, header: Header, block: Block) -> None:
        if self._name is None and not self._open:
            has_text = any(part.stream in (Stream.TEXT, Stream.CONTENT) for part in block.parts)
            if not has_text and lines.skip_sequence(self._scanner.lines):
                return
        before = self._scanner.copy()
        names, bounds, _ = self._scanner.scan(outline_block(block))
        wanted = []
        for index, name in enumerate(names):
            if index:
                self.settle_name()
                self._name, self._open, self._length = name, [], 0
            elif self._name is not None:
                self._name += name
            if count := bounds[index + 1] - bounds[index]:
                self.settle_name()
                shift, self._length = bounds[index] - self._length, self._length + count
                for each in self._open:
                    start, stop = max(each.start + shift, bounds[index]), min(each.stop, self._length) + shift
                    if start < stop:
                        wanted.append((each, start, stop))
                self._open = [each for each in self._open if each.stop > self._length]
        if wanted:
            scan = before.scan(self._reader.decode(header, block))
            if (scan.names, scan.bounds) != (names, bounds):
                raise ArchiveError("its records cannot be told apart without decompressing it")
            for reading, start, stop in wanted:
                reading.pieces.append(scan.letters[start:stop].tobytes())

    def settle_name(self) -> None:
        """Of several records with one name, the first counts."""
        if self._name is not None:
            self._open, self._name = self._unseen.pop(self._name, []), None
            for reading in self._open:
                reading.found = True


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
    if found[0].start >= found[0].stop:
        raise InputError(f"the region {region} ends before it starts")
    return Excerpt(region, b"".join(found[0].pieces).decode("latin-1"))
