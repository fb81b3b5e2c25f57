"""Content to a version 2 archive."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cdnazip.archive.blocks import Coding, encode_block, prepare
from cdnazip.archive.container import FRAMES_VERSION, Header, Sink, Stream, block_bytes
from cdnazip.archive.linked.assemblies import (
    ENOUGH_BYTES,
    MOST_BYTES,
    AssemblyEncoder,
    WalkedBlock,
    no_history,
)
from cdnazip.archive.linked.frames import FrameWriter, Kind
from cdnazip.archive.linked.gathering import Gatherer
from cdnazip.archive.linked.members import MEMBERS_PER_FRAME, Extents, Member, extents_bytes, members_bytes
from cdnazip.archive.linked.stage import Stage
from cdnazip.archive.linked.text import choose_primer, encode_text
from cdnazip.archive.linked.tracks import Track
from cdnazip.archive.pieces import primer_bases
from cdnazip.archive.reference import Reference, starting_text
from cdnazip.archive.sizes import DEFAULT_BLOCK_BYTES, SEEKABLE_BLOCK_BYTES, check_stored
from cdnazip.archive.streams.splitting import Splitter
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.levels import LEVEL_OF_RECIPE, MAX_BASES
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.packed import MARGIN, PackedText

if TYPE_CHECKING:
    from cdnazip.archive.linked.past import Past
    from cdnazip.archive.reads.writer import ReadsWriter

_MOST_HELD_BYTES = 1 << 27  # of blocks that wait for their text to be written first
_ENOUGH_OTHER_BYTES = 1 << 26
_TEXT_WEIGHT = 0.9  # of a new base's progress, so much is told when the text is coded


class LinkedWriter:
    """For each member call `begin`, `add` any number of times and `end`; then call `finish`.

    Two mates on the track of reads take one `begin` and `add_mates` instead.

    A collection's members are first named by `list_members`, in the order of their tracks. `progress` is
    told of bytes of content. The bytes written do not depend on `threads`.
    """

    def __init__(
        self,
        sink: Sink,
        recipe: int,
        reference: Reference | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        *,
        is_collection: bool = False,
        seekable: bool = False,
        past: "Past | None" = None,
    ) -> None:
        """With a `past`, the sink holds that archive up to its END, and `reference` is the one it names."""
        key = reference.key if reference else None
        self._header = past.header if past else Header(recipe, key, FRAMES_VERSION, is_collection)
        self._frames = FrameWriter(sink, self._header, past.size if past else 0)
        self._reference, self._threads, self._past = reference, thread_count(threads), past
        self._progress = progress or ignore
        self._level, self._seekable = LEVEL_OF_RECIPE[self._header.recipe], seekable
        self._block_bytes = SEEKABLE_BLOCK_BYTES[self._level] if seekable else DEFAULT_BLOCK_BYTES
        self._listed = self._members = past.member_count if past else 0
        self._listing = Stage()
        self._lists: list[Future[list[bytes]]] = []  # bodies of frames that go before any other
        self._track, self._splitter = Track.OTHER, Splitter()
        self._gatherer: Gatherer | None = None
        self._reads: ReadsWriter | None = None
        self._chunks = past.chunk_count if past else 0
        self._assemblies: AssemblyEncoder | None = None
        self._text, self._text_written = PackedText(), MARGIN
        self._held: list[WalkedBlock] = []
        self._held_bytes = self._taken = self._prose_bytes = 0
        self.content_size = self.bases = self.base_bytes = 0

    @property
    def archive_size(self) -> int:
        return self._frames.size

    def list_members(self, members: Sequence[Member]) -> None:
        """Their names are coded while the first of them are read."""
        for start in range(0, len(members), MEMBERS_PER_FRAME):
            some = members[start : start + MEMBERS_PER_FRAME]
            job = partial(members_bytes, self._listed, some)
            self._lists.append(self._listing.submit(job, self._threads > 1))
            self._listed += len(some)

    def begin(self, track: Track) -> None:
        if (self._gatherer or self._reads) and track == self._track:
            return
        self._end_track()
        self._track, self._splitter = track, Splitter()
        if track == Track.ASSEMBLIES and self._level != "exact":
            self._gatherer = Gatherer(
                self._members, MOST_BYTES, ENOUGH_BYTES, self._store_walks, growing=True
            )
        elif track == Track.READS and self._level != "exact":
            self._reads = self._start_reads()
        else:
            most = min(self._block_bytes, MAX_BASES - primer_bases(self._header))
            enough = min(most, _ENOUGH_OTHER_BYTES) if track == Track.OTHER else most
            self._gatherer = Gatherer(self._members, most, enough, self._store_plain)

    def add(self, stream: object, watch: Callable[[Array], None] | None = None) -> None:
        """Take all of a binary file, and show it to `watch`."""
        counted = _Counted(stream, watch)
        with self._gathering() as gatherer:
            gatherer.add(counted)
        self._taken += counted.size

    def add_mates(self, first: object, second: object) -> None:
        """Take two whole members, whose reads are mates."""
        if self._reads:
            mates = _Counted(first), _Counted(second)
            with self._reads.working() as gatherer:
                gatherer.add_mates(*mates)
            self._members, self._taken = self._members + 2, self._taken + sum(each.size for each in mates)
            return
        for stream in (first, second):
            self.add(stream)
            self.end()

    def end(self) -> None:
        with self._gathering() as gatherer:
            gatherer.end_member()
        self._members += 1

    def finish(self) -> None:
        self._end_track()
        check_stored(self._taken, self.content_size)
        self._write(Kind.END, [])

    def _write(self, kind: Kind, body: list[bytes]) -> None:
        lists, self._lists = self._lists, []
        for each in lists:
            self._frames.write(Kind.MEMBERS, each.result())
        self._listing.close()
        self._frames.write(kind, body)

    def _gathering(self) -> AbstractContextManager[Any]:
        return self._reads.working() if self._reads else nullcontext(self._gatherer)

    def _start_reads(self) -> "ReadsWriter":
        from cdnazip.archive.reads.writer import ReadsWriter

        return ReadsWriter(
            self._header,
            self._reference,
            self._threads,
            self._progress,
            self._write_block,
            self._store_plain,
            first_member=self._members,
            first_chunk=self._chunks,
            seekable=self._seekable,
        )

    def _end_track(self) -> None:
        if reads := self._reads:
            reads.finish()
            self._reads, self._chunks = None, reads.chunks
            self.content_size, self.bases = self.content_size + reads.content_size, self.bases + reads.bases
            self.base_bytes += reads.base_bytes
        if self._gatherer:
            self._gatherer.finish()
        self._gatherer = None
        self._write_walks()

    def _write_block(self, kind: Kind, body: list[bytes], extents: Extents | None) -> None:
        if extents and self._header.is_collection:
            body = [*body, extents_bytes(extents)]
        self._write(kind, body)

    def _store_plain(self, content: Array, extents: Extents) -> None:
        unpacked = prepare(content, self._splitter.split(content))
        given = (
            self._reference.bases
            if self._reference and primer_bases(self._header) and len(unpacked.bases)
            else None
        )
        threads = thread_count(self._threads)
        coding = Coding(
            self._header.recipe,
            given,
            threads,
            lambda share: self._progress(share * unpacked.size),
            self._prose_bytes,
        )
        self._prose_bytes += sum(
            len(unpacked.streams.get(each, ())) for each in (Stream.CONTENT, Stream.TEXT)
        )
        block = encode_block(unpacked, False, coding)
        body = block_bytes(block)
        costs = extents.sizes * (sum(map(len, body)) / max(block.size, 1))
        self._write_block(Kind.PLAIN, body, extents._replace(costs=costs))
        self.content_size, self.bases = self.content_size + block.size, self.bases + block.bases
        self.base_bytes += len(block.payload)

    def _store_walks(self, content: Array, extents: Extents) -> None:
        self._assemblies = self._assemblies or self._start_walking()
        if self._assemblies.start(content, extents):
            self._collect_walks(all_of_them=False)
        else:
            self._write_walks()
            self._splitter = Splitter()
            self._store_plain(content, extents)

    def _start_walking(self) -> AssemblyEncoder:
        if self._past:
            self._text, history = self._past.caught_up(self._threads)
        else:
            self._text = starting_text(self._reference)
            history = no_history(self._text.end, self._header.recipe)
        history.coder.seekable = self._seekable
        self._text_written = self._text.end
        return AssemblyEncoder(self._text, history, self._header.recipe, self._threads)

    def _collect_walks(self, *, all_of_them: bool) -> None:
        for block in self._assemblies.finished(all_of_them=all_of_them) if self._assemblies else ():
            if block.text_end - self._text_written > self._block_bytes or self._held_bytes > _MOST_HELD_BYTES:
                self._write_held()
            self._held.append(block)
            size = int(block.extents.sizes.sum())
            self._held_bytes += sum(map(len, block.body))
            self.content_size, self.bases = self.content_size + size, self.bases + block.bases
            self._progress(size - _TEXT_WEIGHT * float(block.new_bases.sum()))

    def _write_walks(self) -> None:
        self._collect_walks(all_of_them=True)
        self._write_held()

    def _write_held(self) -> None:
        """The new text, and then the blocks that walk on it."""
        held, self._held, self._held_bytes = self._held, [], 0
        start, text_bytes = self._text_written, 0
        count = held[-1].text_end - start if held else 0
        parts, key = -(-count // self._block_bytes), self._header.reference
        for part in range(parts):
            first, stop = (start + count * each // parts for each in (part, part + 1))
            is_reference = key is not None and first - MARGIN == key.bases
            primer = choose_primer(first - MARGIN, stop - first, is_reference)
            frame = encode_text(
                self._text,
                first,
                stop,
                primer if is_reference or not self._seekable else 0,
                self._header.recipe,
                thread_count(self._threads),
                lambda bases: self._progress(_TEXT_WEIGHT * bases),
            )
            self._write(Kind.TEXT, frame.body())
            self._text_written, text_bytes = stop, text_bytes + len(frame.payload)
        for block in held:
            costs = block.extents.costs + block.new_bases * (text_bytes / max(count, 1))
            self._write_block(Kind.WALKS, block.body, block.extents._replace(costs=costs))
        self.base_bytes += text_bytes + sum(block.walk_bytes for block in held)


class _Counted:
    def __init__(self, stream: Any, watch: Callable[[Array], None] | None = None) -> None:
        self._stream, self._watch, self.size = stream, watch, 0

    def readinto(self, buffer: memoryview) -> int:
        count = self._stream.readinto(buffer)
        self.size += count
        if self._watch:
            self._watch(np.frombuffer(buffer[:count], np.uint8))
        return count
