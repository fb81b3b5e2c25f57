"""A collection's members, listed and read."""

import contextlib
import io
import threading
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import IO, Any, NamedTuple, Self

from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.collection.index import Entry, Index, Place
from cdnazip.archive.collection.names import choose_names, decompressed_name, member_name, no_member
from cdnazip.archive.container import damaged
from cdnazip.archive.contents import Contents
from cdnazip.archive.pieces import Piece
from cdnazip.archive.reader import decode_pieces
from cdnazip.archive.reference import matching_reference
from cdnazip.archive.sources import File, open_seekable
from cdnazip.archive.summary import MemberInfo
from cdnazip.errors import ArchiveError
from cdnazip.executors import thread_count
from cdnazip.kernels.tapes import SLACK
from cdnazip.opening import CHUNK_BYTES, stream_of
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress, ignore

Patterns = StrPath | Iterable[StrPath] | None

_KEPT_BYTES = 1 << 26  # an archive up to this size is read only once, for both its index and its content


class Portion(NamedTuple):
    """More of a member, or why it is lost. Either way, nothing of it follows one that `is_last`."""

    entry: Entry
    content: memoryview | ArchiveError
    is_last: bool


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
        self._reading, self._decoding = threading.Lock(), threading.Lock()
        self._onward: Iterator[Piece] = iter(())  # those after the one that `open` decoded last
        self._last: tuple[int, memoryview] | None = None
        self._is_closed = False
        with contextlib.ExitStack() as stack:
            self._file = stack.enter_context(open_seekable(archive))
            self._origin = self._file.tell()
            self.index = Index(Contents(self._file, self.reference, max_size, salvage=salvage))
            kept = [piece for piece in self.index if self.index.contents.size <= _KEPT_BYTES]
            self._kept = deque(kept if self.index.contents.size <= _KEPT_BYTES else ())
            self.damage = self.index.contents.damage
            self._owned = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed, self._kept, self._onward, self._last = True, deque(), iter(()), None
        self._owned.close()

    def namelist(self) -> list[str]:
        return [entry.member.name for entry in self.index.files]

    def infolist(self) -> list[MemberInfo]:
        return [entry.info for entry in self.index.files]

    def getinfo(self, name: StrPath) -> MemberInfo:
        return self._entry(name).info

    def open(self, name: StrPath) -> IO[bytes]:
        """A member as a binary file. Members are quickest to open in the order of `namelist`."""
        entry = self._entry(name)
        self.check_reference()
        if not entry.is_whole:
            raise lost_member(entry, _missing())
        return io.BufferedReader(_MemberFile(entry, self._content_at))

    def read(self, name: StrPath) -> bytes:
        with self.open(name) as file:
            return file.read()

    def __iter__(self) -> Iterator[tuple[MemberInfo, IO[bytes]]]:
        return self.members()

    def members(self, patterns: Patterns = None) -> Iterator[tuple[MemberInfo, IO[bytes]]]:
        """All members, or those with these names, folders or globs, in one pass and the archive's order.

        Each file is closed when the next is taken.
        """
        entries = self.choose(patterns)[0]
        for entry, chunks in self.in_turn(entries):
            with stream_of(chunks, entry.member.name) as file:
                yield entry.info, file

    def find(self, name: StrPath) -> Entry | None:
        """By its name, or the path that it was packed from."""
        names = str(name), (tidy := member_name(name)), decompressed_name(tidy)
        return next((self._by_name[each] for each in names if each in self._by_name), None)

    def choose(self, patterns: Patterns) -> tuple[list[Entry], list[str]]:
        """Files and folders."""
        files, folders = self.index.files, list(self.index.folders)
        if patterns is None:
            return files, folders
        several: Any = (
            patterns if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]
        )
        names = choose_names(self.namelist() + folders, several)
        return [each for each in files if each.member.name in names], [f for f in folders if f in names]

    def check_reference(self) -> None:
        for header in self.index.contents.headers:
            matching_reference(header.reference, self.reference)

    def pieces(self) -> Iterator[Piece]:
        """All of them, afresh."""
        self._check_open()
        with self._reading:
            kept, self._kept = self._kept, deque()
        if kept:
            return (kept.popleft() for _ in range(len(kept)))
        return iter(
            Contents(_OwnPosition(self._file, self._origin, self._reading), self.reference, salvage=True)
        )

    def portions(
        self, entries: Sequence[Entry], progress: Progress = ignore
    ) -> Generator[Portion, None, None]:
        """These members' content as the archive has it, where several may be unfinished at once."""
        self.check_reference()
        wanted: dict[int, list[tuple[Entry, Place]]] = defaultdict(list)
        for entry in entries:
            if not entry.is_whole:
                yield Portion(entry, _missing(), True)
            elif not entry.size:
                yield Portion(entry, memoryview(b""), True)
            for place in entry.places if entry.is_whole else ():
                wanted[place.piece].append((entry, place))
        numbers, lost = deque(sorted(wanted)), set()
        pieces = enumerate(islice(self.pieces(), numbers[-1] + 1) if numbers else ())
        for _, content in decode_pieces((p for n, p in pieces if n in wanted), self.threads, progress):
            for entry, place in wanted[numbers.popleft()]:
                if entry in lost:
                    continue
                if isinstance(content, ArchiveError):
                    lost.add(entry)
                    yield Portion(entry, content, True)
                else:
                    yield Portion(
                        entry, content[place.start : place.start + place.size], place is entry.places[-1]
                    )
            del content  # the next block needs its memory
        if numbers:
            raise _changed()

    def in_turn(
        self, entries: Sequence[Entry], progress: Progress = ignore
    ) -> Iterator[tuple[Entry, Iterator[bytes | memoryview]]]:
        """Each member's chunks, which raise ArchiveError if it is lost."""
        self.check_reference()
        with contextlib.closing(
            _Turns(self.portions([e for e in entries if e.size and e.is_whole], progress))
        ) as turns:
            for entry in entries:
                self._check_open()
                yield entry, turns.chunks(entry)
                turns.leave(entry)

    @cached_property
    def _by_name(self) -> dict[str | None, Entry]:
        return {entry.member.name: entry for entry in self.index.files}

    def _entry(self, name: StrPath) -> Entry:
        if entry := self.find(name):
            return entry
        raise no_member(str(name), self.namelist())

    def _check_open(self) -> None:
        if self._is_closed:
            raise ValueError("the collection is closed")

    def _content_at(self, number: int) -> memoryview:
        with self._decoding:
            if self._last and self._last[0] == number:
                return self._last[1]
            passed, self._last = self._last[0] + 1 if self._last else number + 1, None
            if passed > number:
                self._onward, passed = self.pieces(), 0
            piece = next(islice(self._onward, number - passed, None), None)
            if piece is None:
                raise _changed()
            self._last = number, piece.decode(self.threads, ignore)[:-SLACK].data
            return self._last[1]


class _OwnPosition:
    """Lets several passes read one file."""

    def __init__(self, file: IO[bytes], position: int, lock: threading.Lock) -> None:
        self._file, self._position, self._lock = file, position, lock

    def read(self, size: int) -> bytes:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(size)
        self._position += len(data)
        return data


class _MemberFile(io.RawIOBase):
    def __init__(self, entry: Entry, content_at: Callable[[int], memoryview]) -> None:
        self.name, self._entry, self._content_at = entry.member.name, entry, content_at
        self._offsets = [0, *accumulate(place.size for place in entry.places)]
        self._position, self._rest = 0, memoryview(b"")  # of the place at that position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._rest = memoryview(b"")
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = max(0, offset + (0, self._position, self._entry.size)[whence])
        if position != self._position:
            self._position, self._rest = position, memoryview(b"")
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(self._entry.size), b""))

    def _take(self, most: int) -> memoryview:
        if not self._rest and self._position < self._entry.size:
            at = bisect_right(self._offsets, self._position) - 1
            number, start, size = self._entry.places[at]
            try:
                self._rest = self._content_at(number)[
                    start + self._position - self._offsets[at] : start + size
                ]
            except ArchiveError as error:
                raise lost_member(self._entry, error) from error
        data, self._rest = self._rest[:most], self._rest[most:]
        self._position += len(data)
        return data


class _Turns:
    """Gives one member at a time. What comes of another before its turn waits in a temporary file."""

    def __init__(self, portions: Generator[Portion, None, None]) -> None:
        self._portions = portions
        self._spools: dict[Entry, IO[bytes]] = {}
        self._ends: dict[Entry, ArchiveError | None] = {}  # of those that have come to theirs while waiting
        self._left: set[Entry] = set()

    def chunks(self, entry: Entry) -> Iterator[bytes | memoryview]:
        if not entry.is_whole:
            raise lost_member(entry, _missing())
        if spool := self._spools.get(entry):
            spool.seek(0)
            yield from iter(lambda: spool.read(CHUNK_BYTES), b"")
        while entry.size and entry not in self._ends:
            owner, content, is_last = next(self._portions)
            if isinstance(content, ArchiveError):
                self._ends[owner] = content
                continue
            if is_last:
                self._ends[owner] = None
            if owner is entry:
                yield content
            elif owner not in self._left:
                self._spool_of(owner).write(content)
            del content  # the next block needs its memory
        if error := self._ends.get(entry):
            raise lost_member(entry, error)

    def leave(self, entry: Entry) -> None:
        self._left.add(entry)
        if spool := self._spools.pop(entry, None):
            spool.close()

    def close(self) -> None:
        self._portions.close()
        for entry in list(self._spools):
            self.leave(entry)

    def _spool_of(self, entry: Entry) -> IO[bytes]:
        import tempfile

        if entry not in self._spools:
            self._spools[entry] = tempfile.TemporaryFile()  # noqa: SIM115 (`leave` closes it)
        return self._spools[entry]


def _missing() -> ArchiveError:
    return damaged("a block that held it is lost")


def _changed() -> ArchiveError:
    return ArchiveError("the archive changed while it was being read")


def lost_member(entry: Entry, cause: ArchiveError) -> ArchiveError:
    return ArchiveError(f"{entry.member.name} is lost: {cause}")
