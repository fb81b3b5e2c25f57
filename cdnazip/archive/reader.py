"""An archive to its content, a block at a time."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, groupby, islice
from typing import IO

from cdnazip.archive.container import Source
from cdnazip.archive.contents import Contents
from cdnazip.archive.pieces import Piece
from cdnazip.archive.reference import Reference
from cdnazip.archive.workers import SMALL_BYTES
from cdnazip.errors import ArchiveError, InputError
from cdnazip.executors import LocalExecutor, thread_count
from cdnazip.kernels.tapes import SLACK
from cdnazip.progress import Progress, ignore

Outcome = tuple[Piece, memoryview | ArchiveError]  # its content, or why there is none

IS_A_COLLECTION = (
    "it is a collection of files: restore them with `cdnazip unpack`, or print them with `unpack -c` "
    "(in Python, cdnazip.unpack and cdnazip.Collection)"
)

_MOST_SHARING = 4  # threads for pieces that share a past, which only one at a time can add to


class ArchiveReader:
    """Yields content only once it has passed its checksum. `progress` is told of bytes of archive.

    A collection is refused, since its members would run together.
    """

    def __init__(
        self,
        source: Source,
        reference: Reference | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        max_size: int | None = None,
    ) -> None:
        self.contents = Contents(source, reference, max_size)
        self.threads = thread_count(threads)
        self.progress = progress or ignore

    def __iter__(self) -> Iterator[memoryview]:
        for _, content in decode_pieces(self.pieces(), self.threads, self.progress):
            if isinstance(content, ArchiveError):
                raise content
            yield content
            del content  # the next block needs its memory

    def pieces(self) -> Iterator[Piece]:
        for piece in self.contents:
            if piece.header.is_collection:
                break
            yield piece
        if any(header.is_collection for header in self.contents.headers):
            raise InputError(IS_A_COLLECTION)


def decode_pieces(
    pieces: Iterable[Piece],
    threads: int,
    progress: Progress,
    preview: Callable[[Piece, memoryview], None] | None = None,
) -> Iterator[Outcome]:
    """In order. Small pieces are decoded side by side, and each large one on all the threads.

    `preview` is shown each content at once, on the thread that decoded it.
    """
    failures: list[ArchiveError] = []

    def wanted() -> Iterator[Piece]:
        try:
            for piece in pieces:
                piece.is_wanted = True
                yield piece
        except ArchiveError as error:  # what precedes the damage can still be saved
            failures.append(error)

    def decode(piece: Piece, own_threads: int) -> Outcome:
        try:
            content = piece.decode(own_threads, progress)[:-SLACK].data
        except ArchiveError as error:
            return piece, error
        if preview:
            preview(piece, content)
        return piece, content

    def side_by_side(piece: Piece) -> int:
        if not piece.footprint:
            return min(threads, _MOST_SHARING)
        return threads if piece.footprint <= SMALL_BYTES else 1

    for workers, group in groupby(wanted(), side_by_side):
        first = list(islice(group, 2 if workers > 1 else 0))
        all_of_them = chain(first, group)  # noqa: B031 (it goes on where the slice stopped)
        if len(first) < 2:
            yield from (decode(piece, threads) for piece in all_of_them)
            continue
        with LocalExecutor(workers) as executor:
            # A piece with no model of its own may have to decode the text for all, on every thread.
            yield from executor.map(
                lambda piece: decode(piece, 1 if piece.footprint else threads), all_of_them
            )
    if failures:
        raise failures[0]


class ContentStream(io.RawIOBase):
    """An archive's content as a raw file. Seeking backwards out of a block decodes again from the start."""

    _blocks: Iterator[memoryview]

    def __init__(
        self,
        source: IO[bytes],
        reference: Reference | None,
        threads: int | None,
        max_size: int | None = None,
    ) -> None:
        self.owned = ExitStack()  # closed with this file
        self._source, self._reference, self._threads = source, reference, thread_count(threads)
        self._max_size = max_size
        self._origin = source.tell() if source.seekable() else None
        self._start_reading()

    def close(self) -> None:
        self._block, self._blocks = memoryview(b""), iter(())
        with self.owned:
            super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._block_start + self._offset

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        while self._offset == len(self._block):
            if not self._next_block():
                return 0
        count = min(len(buffer), len(self._block) - self._offset)
        buffer[:count] = self._block[self._offset : self._offset + count]
        self._offset += count
        return count

    def readall(self) -> bytes:
        pieces = [self._block[self._offset :]]
        while self._next_block():
            pieces.append(self._block)
        return b"".join(pieces)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while whence == io.SEEK_END and self._next_block():
            pass
        target = max(0, offset + (0 if whence == io.SEEK_SET else self.tell()))
        if target < self._block_start:
            if self._origin is None:
                raise io.UnsupportedOperation("cannot seek backwards in an archive that is not seekable")
            self._source.seek(self._origin)
            self._start_reading()
        while target > self._block_start + len(self._block) and self._next_block():
            pass
        self._offset = min(target - self._block_start, len(self._block))
        return self.tell()

    def _start_reading(self) -> None:
        self._blocks = iter(ArchiveReader(self._source, self._reference, self._threads, None, self._max_size))
        self._block, self._block_start, self._offset = memoryview(b""), 0, 0
        self._failure: BaseException | None = None

    def _next_block(self) -> bool:
        if self._failure:  # a generator that has raised would now look like a clean end
            raise self._failure
        self._block_start += len(self._block)
        self._block, self._offset = memoryview(b""), 0
        try:
            block = next(self._blocks, None)
        except BaseException as error:
            self._failure = error
            raise
        if block is not None:
            self._block = block
        return block is not None
