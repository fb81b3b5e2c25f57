"""Content to an archive, a block at a time."""

from functools import partial

import xxhash

from cdnazip.archive.blocks import Coding, Unpacked, encode_block, prepare
from cdnazip.archive.container import MAX_BLOCK_BYTES, Block, ContainerWriter, Header, Sink
from cdnazip.archive.reference import Reference
from cdnazip.archive.streams.cutting import Cutter
from cdnazip.archive.streams.splitting import Splitter
from cdnazip.archive.workers import batch_is_full, run_all
from cdnazip.errors import InputError
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.levels import MAX_BASES, recipe_id
from cdnazip.progress import Progress

DEFAULT_BLOCK_BYTES = 1_000_000_000
MIN_BLOCK_BYTES = 16
# About two thirds of a second of decoding on two threads, so that a region across two blocks is quick too.
_SEEKABLE_BLOCK_BYTES = {"fast": 32_000_000, "default": 12_000_000, "best": 1_000_000, "exact": 30_000}


def choose_block_size(level: str, block_size: int | None, seekable: bool) -> int:
    recipe_id(level)
    if block_size is None:
        return _SEEKABLE_BLOCK_BYTES[level] if seekable else DEFAULT_BLOCK_BYTES
    if seekable:
        raise InputError("seekable chooses a block size, so give only one of the two")
    if not MIN_BLOCK_BYTES <= block_size <= MAX_BLOCK_BYTES:
        raise InputError(f"the block size must be from {MIN_BLOCK_BYTES} to {MAX_BLOCK_BYTES:,} bytes")
    return block_size


class ArchiveWriter:
    """Call `add` any number of times, then `finish`. `progress` is told of bytes of content."""

    def __init__(
        self,
        sink: Sink,
        level: str,
        block_size: int,
        reference: Reference | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._recipe, self._reference, self._threads = recipe_id(level), reference, thread_count(threads)
        self._progress = progress or (lambda amount: None)
        self._given = reference.key.bases if reference else 0
        self._container = ContainerWriter(sink, Header(self._recipe, reference.key if reference else None))
        self._cutter, self._splitter = Cutter(min(block_size, MAX_BASES - self._given)), Splitter()
        self._waiting: list[Unpacked] = []
        self._bases_digest = xxhash.xxh3_64()
        self.content_size = self.bases = self.base_bytes = 0

    @property
    def archive_size(self) -> int:
        return self._container.size

    def add(self, stream: object) -> None:
        """Take all of a binary file."""
        for content in self._cutter.read(stream):
            self._queue(content)
            del content  # the model needs its memory
            if batch_is_full(len(self._waiting), self._waiting[-1].size + self._given, self._threads):
                self._write_waiting(finished=False)

    def finish(self) -> None:
        self._queue(self._cutter.rest())
        if self._reference and self._bases_digest.digest() in self._reference.digests:
            raise InputError("it has the same bases as the reference, so nothing but itself could restore it")
        self._write_waiting(finished=True)

    def _queue(self, content: Array) -> None:
        split = self._splitter.split(content)
        if self._reference:
            self._bases_digest.update(split.bases.data)
        block = prepare(content, split)
        self._waiting.append(block)
        self.content_size, self.bases = self.content_size + block.size, self.bases + len(block.bases)

    def _write_waiting(self, finished: bool) -> None:
        waiting, self._waiting = self._waiting, []
        self._threads = thread_count(self._threads)  # a file left open is finished as the interpreter exits
        threads = max(1, self._threads // len(waiting))
        jobs = [partial(self._encode, each, finished and each is waiting[-1], threads) for each in waiting]
        for block in run_all(jobs, self._threads):
            self._container.write(block)
            self.base_bytes += len(block.payload)

    def _encode(self, block: Unpacked, last: bool, threads: int) -> Block:
        given = self._reference.bases if self._reference else None
        coding = Coding(self._recipe, given, threads, lambda share: self._progress(share * block.size))
        return encode_block(block, last, coding)
