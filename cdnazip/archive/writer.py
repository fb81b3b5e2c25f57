"""One file's content to an archive: as independent blocks, as reads, or as walks where they pay."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash

from cdnazip.archive.blocks import Coding, Unpacked, encode_block, prepare
from cdnazip.archive.container import Block, ContainerWriter, Header, Sink, Stream, primes_blocks
from cdnazip.archive.linked.repeats import RepeatGauge
from cdnazip.archive.linked.tracks import FEWEST_READ_BYTES, HEAD_BYTES, Track, choose_track
from cdnazip.archive.reference import BasesReader, Reference
from cdnazip.archive.sizes import check_stored, choose_block_size
from cdnazip.archive.streams.cutting import Cutter
from cdnazip.archive.streams.splitting import Split, Splitter
from cdnazip.archive.workers import batch_is_full, run_all
from cdnazip.errors import InputError
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.levels import MAX_BASES, recipe_id
from cdnazip.progress import Progress, ignore

if TYPE_CHECKING:
    from cdnazip.archive.linked.writer import LinkedWriter

# Once so much has come, the start of it is gauged, which spares a collection the memory of a whole block.
_EARLY_BYTES, _GAUGED_BYTES = 1 << 26, 1 << 24
# Walks are used from so many bases on, reference included, if at least this share of them repeats.
# With a few strains they are quicker, but slightly larger.
_FEWEST_BASES, _LEAST_REPEATED = 1_000_000, {"fast": 0.45, "default": 0.45, "best": 0.9}
_BASES_PER_TEXT_BYTE = 4  # with fewer, the text matters most, and is better stored in long blocks


class ArchiveWriter:
    """Call `add` any number of times, then `finish`. `progress` is told of bytes of content."""

    def __init__(
        self,
        sink: Sink,
        level: str,
        block_size: int | None = None,
        reference: Reference | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        *,
        seekable: bool = False,
    ) -> None:
        """A `block_size` asks for independent blocks."""
        self._recipe, self._reference, self._threads = recipe_id(level), reference, thread_count(threads)
        self._sink, self._level, self._seekable = sink, level, seekable
        self._progress = progress or ignore
        self._given = reference.key.bases if reference else 0
        self._must_link = reference is not None and not primes_blocks(reference.key)
        if self._must_link and block_size is not None:
            raise InputError("a reference of over 1.9 billion bases cannot be used with a block size")
        self._may_link = block_size is None and level != "exact"
        self._container = ContainerWriter(sink, Header(self._recipe, reference.key if reference else None))
        most = HEAD_BYTES if self._must_link else MAX_BASES - self._given
        self._cutter, self._splitter = (
            Cutter(min(choose_block_size(level, block_size, seekable), most)),
            Splitter(),
        )
        self._waiting: list[Unpacked] = []
        self._track: Track | None = None
        self._gauge: RepeatGauge | None = None
        self._linked: LinkedWriter | None = None
        self._bases_digest, self._linked_bases = xxhash.xxh3_64(), BasesReader()
        # Once so many bytes have come, each of these may choose version 2.
        looks = [(FEWEST_READ_BYTES, self._look_for_reads), (_EARLY_BYTES, self._look_early)]
        self._looks = looks if self._may_link else []
        self._handed_over = 0  # the cutter's bytes that went to `_linked`
        self._content_size = self._bases = self._base_bytes = self._watched_bases = 0

    @property
    def totals(self) -> tuple[int, int, int, int]:
        """The sizes of content and archive, the bases, and the bytes that they take."""
        own, linked = (self._content_size, self._container.size, self._bases, self._base_bytes), self._linked
        more = (
            (linked.content_size, linked.archive_size, linked.bases, linked.base_bytes)
            if linked
            else (0,) * 4
        )
        return own[0] + more[0], own[1] + more[1], own[2] + more[2], own[3] + more[3]

    def add(self, stream: Any) -> None:
        """Take all of a binary file."""
        while self._looks and not self._linked:
            size, look = self._looks[0]
            self._cutter.fill(stream, size)
            if len(self._cutter.gathered) < size and not self._cutter.is_full:
                return
            del self._looks[0]
            look(self._cutter.gathered)
        if not self._linked:
            self._add_blocks(stream)
        if self._linked:
            self._linked.add(stream, self._watch)

    def _add_blocks(self, stream: Any) -> None:
        """Until the file ends, or it turns out that walks pay."""
        for content in self._cutter.read(stream):
            self._queue(content)
            del content  # the model needs its memory
            if self._linked:
                return
            if batch_is_full(len(self._waiting), self._waiting[-1].size + self._given, self._threads):
                self._write_waiting(finished=False)

    def _watch(self, content: Array) -> None:
        """Content with more bases than the reference cannot be a copy of it."""
        if self._reference and self._watched_bases <= self._given:
            self._watched_bases += sum(
                len(each.bases) for each in self._linked_bases.read(_ArrayFile(content))
            )

    def finish(self) -> None:
        self._looks = []
        if not self._linked:
            self._queue(self._cutter.rest())
        if self._linked and self._reference:
            self._linked_bases.finish()
        digest = self._linked_bases.digest if self._linked else self._bases_digest
        if self._reference and digest.digest() in self._reference.digests:
            raise InputError("it has the same bases as the reference, so nothing but itself could restore it")
        check_stored(self._cutter.taken, self._content_size + self._handed_over)
        if self._linked:
            self._linked.end()
            self._linked.finish()
        else:
            self._write_waiting(finished=True)

    def _look_for_reads(self, gathered: Array) -> None:
        self._track = choose_track(gathered[:HEAD_BYTES].tobytes())
        if self._track == Track.READS:
            from cdnazip.archive.reads.scanning import starts_as_fastq

            if starts_as_fastq(gathered.tobytes()) or self._must_link:
                self._link(self._cutter.rest()[:-SLACK])

    def _look_early(self, gathered: Array) -> None:
        if len(gathered) >= _EARLY_BYTES and self._could_walk(gathered):
            sample = blank_tape(_GAUGED_BYTES)
            sample[:_GAUGED_BYTES] = gathered[:_GAUGED_BYTES]
            if self._walks_pay(Splitter().split(sample), self._new_gauge()):
                self._link(self._cutter.rest()[:-SLACK])

    def _could_walk(self, start: Array) -> bool:
        """`start` is the start of the file, the first time."""
        if self._track is None:
            self._track = choose_track(start[:HEAD_BYTES].tobytes())
        return self._may_link and self._track == Track.ASSEMBLIES

    def _new_gauge(self) -> RepeatGauge:
        gauge = RepeatGauge()
        for bases in self._reference.stretches() if self._reference else ():
            gauge.repeated_share(bases)
        return gauge

    def _walks_pay(self, split: Split, gauge: RepeatGauge) -> bool:
        is_mostly_bases = len(split.streams.get(Stream.TEXT, ())) * _BASES_PER_TEXT_BYTE <= len(split.bases)
        return (
            split.worthwhile
            and is_mostly_bases
            and gauge.repeated_share(split.bases) >= _LEAST_REPEATED[self._level]
        )

    def _queue(self, content: Array) -> None:
        size = len(content) - SLACK
        could_walk = (self._must_link or size + self._given >= _FEWEST_BASES) and self._could_walk(
            content[:size]
        )
        if self._must_link:
            return self._link(content[:size])
        split = self._splitter.split(content)
        if could_walk:
            self._gauge = self._gauge or self._new_gauge()
            if self._walks_pay(split, self._gauge):
                del split
                return self._link(content[:size])
        if self._reference:
            self._bases_digest.update(split.bases.data)
        block = prepare(content, split)
        self._waiting.append(block)
        self._content_size, self._bases = self._content_size + block.size, self._bases + len(block.bases)

    def _link(self, content: Array) -> None:
        """End the archive of blocks, if it has begun, and go on in a second that starts with `content`."""
        from cdnazip.archive.linked.writer import LinkedWriter

        if self._container.size and not self._waiting:
            self._waiting.append(prepare(empty := blank_tape(0), Splitter().split(empty)))
        if self._waiting:
            self._write_waiting(finished=True)
        self._linked = LinkedWriter(
            self._sink, self._recipe, self._reference, self._threads, self._progress, seekable=self._seekable
        )
        self._linked.begin(Track.OTHER if self._track is None else self._track)
        for start in (content, self._cutter.rest()[:-SLACK]):
            self._linked.add(_ArrayFile(start), self._watch)
            self._handed_over += len(start)

    def _write_waiting(self, finished: bool) -> None:
        waiting, self._waiting = self._waiting, []
        self._threads = thread_count(self._threads)  # a file left open is finished as the interpreter exits
        threads = max(1, self._threads // len(waiting))
        jobs = [partial(self._encode, each, finished and each is waiting[-1], threads) for each in waiting]
        for block in run_all(jobs, self._threads):
            self._container.write(block)
            self._base_bytes += len(block.payload)

    def _encode(self, block: Unpacked, last: bool, threads: int) -> Block:
        given = self._reference.bases if self._reference else None
        coding = Coding(self._recipe, given, threads, lambda share: self._progress(share * block.size))
        return encode_block(block, last, coding)


class _ArrayFile:
    """Unlike a BytesIO, it makes no copy."""

    def __init__(self, data: Array) -> None:
        self._rest = data

    def readinto(self, buffer: memoryview) -> int:
        count = min(len(buffer), len(self._rest))
        np.frombuffer(buffer, np.uint8)[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
