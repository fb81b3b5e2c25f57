"""The records in a collection's members, listed and cut out. They are named NAME@MEMBER."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

import numpy as np

from cdnazip.archive.collection.index import Entry, Place
from cdnazip.archive.collection.names import no_member
from cdnazip.archive.collection.reading import Collection
from cdnazip.archive.pieces import Piece, PlainPiece
from cdnazip.archive.records import RecordLister
from cdnazip.archive.regions import Reading, RegionSearch, by_name, excerpt_of, readings_of
from cdnazip.archive.streams.lines import LF
from cdnazip.archive.summary import Excerpt, RecordInfo
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.progress import Progress, ignore

# Other members, such as notes that quote with ">", hold no records.
_OPENS_RECORDS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[;#].*\n|\s)*(?:[>@]|LOCUS |ID   )")
_OPENING_BYTES = 1 << 12


def list_member_records(collection: Collection) -> list[RecordInfo]:
    listers: dict[Entry, RecordLister] = defaultdict(lambda: RecordLister(collection.threads))
    found: dict[Entry, list[RecordInfo]] = {}
    for entry, part, is_last in _parts(collection, collection.index.files, (), ignore):
        try:
            listers[entry].visit(part)
        except InputError as error:
            raise InputError(f"{entry.name}: {error}") from error
        if is_last:
            found[entry] = listers.pop(entry).finish()
    return [
        RecordInfo(f"{name}@{entry.name}", length)
        for entry in collection.index.files
        for name, length in found.get(entry, ())
    ]


def extract_member_regions(
    collection: Collection, regions: Sequence[str], progress: Progress
) -> list[Excerpt]:
    """A region that names no member is sought in all of them."""
    collection.check_reference()
    groups = [_readings_in(collection, region) for region in regions]
    sought: dict[Entry | None, list[Reading]] = defaultdict(list)
    for group in groups:
        for entry, reading in group:
            sought[entry].append(reading)
    anywhere = by_name(sought.get(None, ()))
    searches: dict[Entry, RegionSearch] = {}
    entries = [entry for entry in collection.index.files if anywhere or entry in sought]
    for entry, part, is_last in _parts(collection, entries, sought, progress):
        if entry not in searches:
            tables = [by_name(sought.get(entry, ())), anywhere]
            searches[entry] = RegionSearch(tables, collection.threads, progress, entry.name)
        searches[entry].visit(part)
        if is_last:
            searches.pop(entry).finish()
    return [_excerpt(collection, region, group) for region, group in zip(regions, groups, strict=True)]


def _readings_in(collection: Collection, region: str) -> list[tuple[Entry | None, Reading]]:
    """Both a record's name and a member's may hold "@" or ":", so each way of dividing it is tried."""
    readings = readings_of(region)
    in_members: list[tuple[Entry | None, Reading]] = [
        (entry, Reading(_unbraced(each.name[: at.start()]), each.start, each.stop))
        for each in readings
        for at in re.finditer("@", each.name)
        if (entry := collection.find(each.name[at.end() :]))
    ]
    return in_members or [(None, each) for each in readings]


def _unbraced(name: str) -> str:
    return name[1:-1] if name.startswith("{") and name.endswith("}") else name


def _excerpt(collection: Collection, region: str, group: list[tuple[Entry | None, Reading]]) -> Excerpt:
    readings = [reading for _, reading in group]
    for reading in readings:
        if len(members := list(dict.fromkeys(reading.holders))) > 1:
            raise InputError(
                f"{len(members):,} members have a record {reading.name}; "
                f"name one, as in {reading.name}@{members[0]}"
            )
    if group and group[0][0] is None and "@" in region and not any(each.holders for each in readings):
        raise no_member(readings[-1].name.rpartition("@")[2], collection.namelist())
    return excerpt_of(region, readings)


def _parts(
    collection: Collection, entries: Sequence[Entry], named: Container[Entry | None], progress: Progress
) -> Iterator[tuple[Entry, "_Part", bool]]:
    """Those of the members that hold records or were `named`, and whether each is its member's last."""
    passed_over = set()
    for piece, places in collection.pieces_of(entries):
        shared = _SharedPiece(piece, collection.threads, progress)
        for entry, place in places:
            part = _Part(shared, place, is_first=place is entry.places[0])
            if part.is_first and entry not in named and not _OPENS_RECORDS.match(part.opening()):
                passed_over.add(entry)
            if entry not in passed_over:
                yield entry, part, place is entry.places[-1]


class _SharedPiece:
    """Is decoded at most once for all its members."""

    def __init__(self, piece: Piece, threads: int, progress: Progress) -> None:
        self.piece, self._threads, self._progress = piece, threads, progress

    @cached_property
    def content(self) -> Array:
        return self.piece.decode(self._threads, self._progress)

    @cached_property
    def outline(self) -> Array:
        return self.content if "content" in vars(self) else self.piece.outline()


class _Part:
    """What a piece holds of one member, for a scanner of records."""

    def __init__(self, shared: _SharedPiece, place: Place, *, is_first: bool) -> None:
        self._shared, self._start, self._size, self.is_first = shared, place.start, place.size, is_first
        self.is_walked = shared.piece.is_walked

    @property
    def has_only_bases(self) -> bool:
        return not self.is_first and self._shared.piece.has_only_bases

    def decode(self, _threads: int, _progress: Progress) -> Array:
        return self._cut_from(self._shared.content)

    def outline(self) -> Array:
        return self._cut_from(self._sound_outline())

    def opening(self) -> bytes:
        return self._sound_outline()[self._start :][: min(self._size, _OPENING_BYTES)].tobytes()

    def _sound_outline(self) -> Array:
        """If the member before ends within a line or a record, this one's first header was stored as bases
        or qualities, which an outline lacks. Only walks are known to take each line by itself.
        """
        shared = self._shared
        if self.is_first and isinstance(shared.piece, PlainPiece):
            return shared.content
        return shared.content if self._start and shared.outline[self._start - 1] != LF else shared.outline

    def _cut_from(self, content: Array) -> Array:
        if self._size + SLACK == len(content):
            return content
        part = blank_tape(self._size)
        np.copyto(part[: self._size], content[self._start : self._start + self._size])
        return part
