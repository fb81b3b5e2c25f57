"""Where each member of a collection lies, from one reading of the archive that decodes no content."""

import stat
from collections.abc import Iterator
from typing import NamedTuple

from cdnazip.archive.container import damaged
from cdnazip.archive.contents import Contents
from cdnazip.archive.linked.members import Member
from cdnazip.archive.pieces import Piece
from cdnazip.archive.summary import MemberInfo
from cdnazip.errors import InputError

_NAMELESS_MODE = stat.S_IFREG | 0o600


class Place(NamedTuple):
    """Some of a member."""

    piece: int  # counted through the archive
    start: int  # in the piece's content
    size: int


class Entry:
    __slots__ = ("cost", "is_whole", "member", "places", "size")

    def __init__(self, member: Member) -> None:
        self.member, self.size, self.cost = member, 0, 0.0
        self.places: list[Place] = []
        self.is_whole = False  # whether no frame of it is missing. It may yet depend on one that is.

    @property
    def info(self) -> MemberInfo:
        name, mode, mtime_ns = self.member
        return MemberInfo(name, self.size, mode & 0o777, mtime_ns, round(self.cost))


class Index:
    """Iterate once, for the pieces. Then `files` and `folders` are filled, in the archive's order."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.files: list[Entry] = []
        self.folders: dict[str, Member] = {}
        self._entries: dict[int, Entry] = {}
        self._nameless: set[int] = set()

    def __iter__(self) -> Iterator[Piece]:
        for number, piece in enumerate(self.contents):
            self._place(number, piece)
            yield piece
        if not all(header.is_collection for header in self.contents.headers):
            raise self._no_collection()
        if self._nameless and not self.contents.damage:
            raise damaged("it holds content that is in no list of members")
        for number in sorted(self._entries.keys() | self.contents.members.keys()):
            entry = self._entries.get(number) or Entry(self.contents.members[number])
            if stat.S_ISDIR(entry.member.mode):
                self.folders[entry.member.name] = entry.member
            elif entry.size or number not in self._nameless:
                self.files.append(entry)
        if not (self.contents.damage or all(entry.is_whole for entry in self.files)):
            raise damaged("its members do not fit their blocks")

    def _place(self, piece_number: int, piece: Piece) -> None:
        if piece.extents is None:
            raise self._no_collection()
        start, stretches = 0, piece.extents.stretches()
        for (number, offset, size, is_last), cost in zip(
            stretches, piece.extents.costs.tolist(), strict=True
        ):
            entry = self._entries.get(number) or self._new_entry(number)
            follows = offset == entry.size and not entry.is_whole
            entry.is_whole = follows and is_last
            if follows:
                entry.size, entry.cost = offset + size, entry.cost + cost
                if size:
                    entry.places.append(Place(piece_number, start, size))
            start += size

    def _new_entry(self, number: int) -> Entry:
        member = self.contents.members.get(number)
        if member is None:
            self._nameless.add(number)
            member = Member(f"unnamed-{number + 1:06}", _NAMELESS_MODE, 0)
        entry = self._entries[number] = Entry(member)
        return entry

    def _no_collection(self) -> InputError:
        if any(header.is_collection for header in self.contents.headers):
            return InputError("it is a collection joined end to end with an archive that is none")
        return InputError("it is not a collection: restore it with `cdnazip decompress`")
