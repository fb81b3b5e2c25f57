"""A collection's members, listed and read."""

import contextlib
import io
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO, Self

from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.collection.index import Entry, Index, Place, archive_changed
from cdnazip.archive.collection.names import choose_names, decompressed_name, member_name, no_member
from cdnazip.archive.collection.seeking import MemberFile, PieceFinder
from cdnazip.archive.collection.turns import Portion, Turns
from cdnazip.archive.contents import Contents
from cdnazip.archive.pieces import Piece
from cdnazip.archive.reader import decode_pieces
from cdnazip.archive.reference import matching_reference
from cdnazip.archive.sources import File, open_seekable
from cdnazip.archive.summary import MemberInfo
from cdnazip.errors import ArchiveError
from cdnazip.executors import thread_count
from cdnazip.opening import CHUNK_BYTES, stream_of
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress, ignore

Name = StrPath | MemberInfo
Patterns = Name | Iterable[Name] | None
Places = list[tuple[Entry, Place]]

_REMEMBERED_BYTES = 1 << 23  # of archive. Its walks, once decoded, take some tens of times as much.


class Collection:
    """An archive that `pack` wrote, open for reading, in the manner of `zipfile.ZipFile`.

    Its members are its files. With `salvage` a damaged archive opens, `damage` says what is wrong with
    it, and only reading a lost member raises ArchiveError.
    """

    def __init__(
        self,
        archive: File | bytes,
        *,
        reference: ReferenceLike = None,
        threads: int | None = None,
        max_size: int | None = None,
        salvage: bool = False,
    ) -> None:
        self.reference, self.threads = load_reference(reference), thread_count(threads)
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open_seekable(archive))
            self._passes = _Passes(file)
            contents = Contents(file, self.reference, max_size, salvage=salvage, decoded=False)
            self.index, self.damage = Index(contents, contents), contents.damage
            self._owned = stack.pop_all()
        self._finder = PieceFinder(
            self._pieces, self.threads, may_remember=contents.size <= _REMEMBERED_BYTES
        )
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._finder.forget()
        self._owned.close()

    def namelist(self) -> list[str]:
        return [entry.name for entry in self.index.files]

    def infolist(self) -> list[MemberInfo]:
        return [entry.info for entry in self.index.files]

    def getinfo(self, name: Name) -> MemberInfo:
        return self._entry(name).info

    def open(self, name: Name) -> IO[bytes]:
        """A member as a binary file. Members are quickest to open in the order of `namelist`."""
        entry = self._entry(name)
        self.check_reference()
        if not entry.is_whole:
            raise entry.loss()
        return io.BufferedReader(MemberFile(entry, self._finder))

    def read(self, name: Name) -> bytes:
        with self.open(name) as file:
            return file.read()

    def __len__(self) -> int:
        return len(self.index.files)

    def __contains__(self, name: Name) -> bool:
        return self.find(name) is not None

    def __iter__(self) -> Iterator[tuple[MemberInfo, IO[bytes]]]:
        return self.members()

    def members(self, patterns: Patterns = None) -> Iterator[tuple[MemberInfo, IO[bytes]]]:
        """All members, or those with these names, folders or globs, in one pass and the archive's order.

        Each file is closed when the next is taken.
        """
        for entry, chunks in self.in_turn(self.choose(patterns)[0]):
            with stream_of(chunks, entry.name) as file:
                yield entry.info, file

    def test(self, progress: Progress = ignore) -> list[tuple[str, ArchiveError]]:
        """Decode everything. Returns the name of each lost member, and why it is lost."""
        portions = self.portions(self.index.files, progress)
        lost = {entry: content for entry, content, _ in portions if isinstance(content, ArchiveError)}
        return [(entry.name, lost[entry]) for entry in self.index.files if entry in lost]

    def find(self, name: Name) -> Entry | None:
        """By its name, or the path that it was packed from."""
        names = (given := _name_of(name)), (tidy := member_name(given)), decompressed_name(tidy)
        return next((self._by_name[each] for each in names if each in self._by_name), None)

    def choose(self, patterns: Patterns) -> tuple[list[Entry], list[str]]:
        """Files and folders."""
        files, folders = self.index.files, list(self.index.folders)
        if patterns is None:
            return files, folders
        several = [patterns] if isinstance(patterns, str | os.PathLike | MemberInfo) else patterns
        names = choose_names(self.namelist() + folders, map(_name_of, several))
        return [each for each in files if each.name in names], [each for each in folders if each in names]

    def check_reference(self) -> None:
        for header in self.index.contents.headers:
            matching_reference(header.reference, self.reference)

    def pieces_of(self, entries: Iterable[Entry]) -> Iterator[tuple[Piece, Places]]:
        """A new pass through the archive, for the pieces that hold these members."""
        wanted: dict[int, Places] = defaultdict(list)
        for entry in entries:
            for place in entry.places:
                wanted[place.piece].append((entry, place))
        for number, piece in enumerate(self._pieces() if wanted else ()):
            if number in wanted:
                yield piece, wanted.pop(number)
            if not wanted:
                return
        if wanted:
            raise archive_changed()

    def portions(
        self,
        entries: Sequence[Entry],
        progress: Progress = ignore,
        preview: Callable[[Entry, memoryview], None] | None = None,
    ) -> Generator[Portion, None, None]:
        """These members' content as the archive has it, where several may be unfinished at once.

        `preview` is shown each member that lies in one block before its turn, on the thread that decoded it.
        """
        self.check_reference()
        for entry in entries:
            if not (entry.is_whole and entry.size):
                yield Portion(entry, memoryview(b"") if entry.is_whole else entry.loss(), True)
        places_in: dict[Piece, Places] = {}
        lost: set[Entry] = set()

        def pieces() -> Iterator[Piece]:
            for piece, places in self.pieces_of(entry for entry in entries if entry.is_whole):
                places_in[piece] = places
                yield piece

        def show(piece: Piece, content: memoryview) -> None:
            for entry, place in places_in[piece]:
                if preview and len(entry.places) == 1:
                    preview(entry, content[place.start :][: place.size])

        for piece, content in decode_pieces(pieces(), self.threads, progress, show):
            for entry, place in places_in.pop(piece):
                if entry in lost:
                    continue
                if isinstance(content, ArchiveError):
                    lost.add(entry)
                    yield Portion(entry, entry.loss(content), True)
                else:
                    yield Portion(entry, content[place.start :][: place.size], place is entry.places[-1])
            del piece, content  # the next block needs their memory

    def in_turn(
        self, entries: Sequence[Entry], progress: Progress = ignore
    ) -> Iterator[tuple[Entry, Iterator[bytes | memoryview]]]:
        """Each member's chunks, which raise ArchiveError if it is lost."""
        self.check_reference()
        portions = self.portions([entry for entry in entries if entry.is_whole and entry.size], progress)
        with contextlib.closing(Turns(portions)) as turns:
            for entry in entries:
                self._check_open()
                yield entry, turns.chunks(entry)
                turns.leave(entry)

    @cached_property
    def _by_name(self) -> dict[str | None, Entry]:
        """If joined archives repeat a name the first counts, as in `unpack`."""
        return {entry.name: entry for entry in reversed(self.index.files)}

    def _entry(self, name: Name) -> Entry:
        if entry := self.find(name):
            return entry
        raise no_member(_name_of(name), self.namelist())

    def _check_open(self) -> None:
        if self._is_closed:
            raise ValueError("the collection is closed")

    def _pieces(self) -> Iterator[Piece]:
        self._check_open()
        return iter(Contents(self._passes.start(), self.reference, salvage=True))


def _name_of(name: Name) -> str:
    return name.name if isinstance(name, MemberInfo) else os.fspath(name)


class _Passes:
    """Lets several passes read one file at once, each from where the file stood at first."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._origin, self._lock = file, file.tell(), threading.Lock()

    def start(self) -> IO[bytes]:
        return stream_of(self._chunks())

    def _chunks(self) -> Iterator[bytes]:
        position = self._origin
        while True:
            with self._lock:
                self._file.seek(position)
                chunk = self._file.read(CHUNK_BYTES)
            if not chunk:
                return
            position += len(chunk)
            yield chunk
