"""An archive to its content, a block at a time."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

from cdnazip.archive.blocks import Coding, decode_block
from cdnazip.archive.container import Block, Header, ReferenceKey, Source
from cdnazip.archive.limits import LimitedContainer
from cdnazip.archive.reference import Reference, matching_bases
from cdnazip.archive.workers import SMALL_BYTES, batch_is_full, run_all
from cdnazip.errors import ArchiveError
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK
from cdnazip.progress import Progress

_Batch = list[tuple[Header, Block]]


class ArchiveReader:
    """Yields content only once it has passed its checksum. `progress` is told of bytes of archive."""

    def __init__(
        self,
        source: Source,
        reference: Reference | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        max_size: int | None = None,
    ) -> None:
        self.container = LimitedContainer(source, max_size)
        self._reference, self._threads = reference, thread_count(threads)
        self._progress = progress or (lambda amount: None)
        self.content_size = self.bases = self.base_bytes = 0
        self.references: dict[ReferenceKey, None] = {}  # those needed so far, in order

    def __iter__(self) -> Iterator[memoryview]:
        for batch in self._batches():
            threads = max(1, self._threads // len(batch))
            contents = run_all([partial(self.decode, *each, threads) for each in batch], self._threads)
            for header, block in batch:
                self.content_size, self.bases = self.content_size + block.size, self.bases + block.bases
                self.base_bytes += len(block.payload)
                if header.reference:
                    self.references[header.reference] = None
                yield contents.pop(0)[:-SLACK].data

    def decode(self, header: Header, block: Block, threads: int | None = None) -> Array:
        """One block's content, followed by slack."""
        stored = len(block.payload) + sum(len(part.stored) for part in block.parts)
        given = matching_bases(header.reference, self._reference)
        coding = Coding(
            header.recipe, given, threads or self._threads, lambda share: self._progress(share * stored)
        )
        return decode_block(block, coding)

    def _batches(self) -> Iterator[_Batch]:
        batch: _Batch = []
        try:
            for header, block in self.container:
                size = block.size + (header.reference.bases if header.reference else 0)
                if batch and size > SMALL_BYTES:
                    yield batch
                    batch = []
                batch.append((header, block))
                if batch_is_full(len(batch), size, self._threads):
                    yield batch
                    batch = []
        except ArchiveError:
            if batch:  # what precedes the damage can still be saved
                yield batch
            raise
        if batch:
            yield batch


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
