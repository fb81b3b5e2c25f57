"""Where each member of a collection lies, from one reading of the archive that decodes no content."""

import stat
from collections.abc import Iterable
from typing import NamedTuple

from cdnazip.archive.container import damaged
from cdnazip.archive.contents import Contents
from cdnazip.archive.linked.members import Member, Stretch
from cdnazip.archive.pieces import Piece
from cdnazip.archive.summary import MemberInfo
from cdnazip.errors import ArchiveError, InputError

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
    def name(self) -> str:
        return self.member.name

    @property
    def info(self) -> MemberInfo:
        name, mode, mtime_ns = self.member
        return MemberInfo(name, self.size, mode & 0o777, mtime_ns, round(self.cost))

    def loss(self, cause: ArchiveError | None = None) -> ArchiveError:
        return ArchiveError(f"{self.name} is lost: {cause or damaged('a block that held it is missing')}")

    def add(self, stretch: Stretch, piece: int, start: int, cost: float) -> None:
        follows = stretch.offset == self.size and not self.is_whole
        self.is_whole = follows and stretch.is_last
        if follows:
            self.size, self.cost = self.size + stretch.size, self.cost + cost
            if stretch.size:
                self.places.append(Place(piece, start, stretch.size))


class Index:
    """Reads all the `pieces` of `contents`. Its `files` and `folders` are in the archive's order.

    What has lost its name is called unnamed-NUMBER. The content of any archives that are joined to the
    collection, and are none themselves, is a last member called unnamed.
    """

    def __init__(self, contents: Contents, pieces: Iterable[Piece]) -> None:
        self.contents = contents
        self.files: list[Entry] = []
        self.folders: dict[str, Member] = {}
        self._entries: dict[int, Entry] = {}
        self._joined = Entry(Member("unnamed", _NAMELESS_MODE, 0))
        for number, piece in enumerate(pieces):
            self._place(number, piece)
        if not any(header.is_collection for header in contents.headers):
            raise InputError("it is not a collection: restore it with `cdnazip decompress`")
        self._sort()
        if not contents.damage:
            if self._entries.keys() - contents.members.keys():
                raise damaged("it holds content that is in no list of members")
            if not all(entry.is_whole for entry in self.files):
                raise damaged("its members do not fit their blocks")

    def _place(self, number: int, piece: Piece) -> None:
        if piece.extents is None:
            self._joined.add(Stretch(0, self._joined.size, piece.size, False), number, 0, piece.stored_size)
            return
        start = 0
        for stretch, cost in zip(piece.extents.stretches(), piece.extents.costs.tolist(), strict=True):
            if stretch.member not in self._entries:
                self._entries[stretch.member] = Entry(self._member(stretch.member))
            self._entries[stretch.member].add(stretch, number, start, cost)
            start += stretch.size

    def _member(self, number: int) -> Member:
        return self.contents.members.get(number) or Member(f"unnamed-{number + 1:06}", _NAMELESS_MODE, 0)

    def _sort(self) -> None:
        listed = self.contents.members
        for number in sorted(self._entries.keys() | listed.keys()):
            entry = self._entries.get(number) or Entry(listed[number])
            if stat.S_ISDIR(entry.member.mode):
                self.folders[entry.name] = entry.member
            elif entry.size or number in listed:
                self.files.append(entry)
        if self._joined.size:
            self._joined.is_whole = not self.contents.damage
            self.files.append(self._joined)


def archive_changed() -> ArchiveError:
    return ArchiveError("the archive changed while it was being read")
