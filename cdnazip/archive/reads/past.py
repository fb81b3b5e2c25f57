"""Decoding reads: a run's walks in order, and the rest of each block on any thread."""

import threading
from collections import deque
from functools import cached_property

import numpy as np
import xxhash

from cdnazip.archive.blocks import unpack_streams
from cdnazip.archive.container import Block, Codec, Cursor, Header, Stream, damaged
from cdnazip.archive.pieces import Piece
from cdnazip.archive.reads.bases import MOST_BLOCK_BYTES, BasesFrame, Chunk, Flags, primer_of
from cdnazip.archive.reads.columns import Columns, join_columns
from cdnazip.archive.reads.gathering import block_digest
from cdnazip.archive.reads.sides import marks_of, read_layout, spell
from cdnazip.archive.reference import Reference, matching_reference, starting_text
from cdnazip.archive.streams.splitting import NOTHING, Streams
from cdnazip.engines.mixed_qualities import Reads, decode_part
from cdnazip.engines.reads import TEXT_CAP, DecodedChunk, ReadDecoder, decode_numbers
from cdnazip.engines.table import engine_of
from cdnazip.errors import ArchiveError, InputError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.packed import PackedText

_STREAMS = frozenset(Stream) - {Stream.RUNS}


def _lost() -> ArchiveError:
    return damaged("it depends on earlier reads, which are lost")


class _Step:
    """A chunk on its way to being decoded."""

    def __init__(self, chunk: Chunk, opens: BasesFrame | None) -> None:
        self.chunk, self.opens = chunk, opens
        self.is_wanted = self.is_passed = False
        self.outcome: DecodedChunk | ArchiveError | None = None

    def lengths(self) -> Array:
        lengths = decode_numbers(self.chunk.lengths, self.chunk.reads, paired=bool(self.chunk.pairing))
        if lengths.sum(dtype=np.int64) != self.chunk.letters:
            raise damaged("the lengths of its reads do not add up")
        return lengths


class _Run:
    def __init__(self, past: "ReadsPast", flags: Flags) -> None:
        self._past, self._keeps_text = past, not flags & Flags.KEEPS_NO_TEXT
        self._queue: deque[_Step] = deque()
        self._lock, self._new_text = threading.Lock(), NOTHING
        self._decoder: ReadDecoder | None = None
        self.failure: ArchiveError | None = None
        self.is_followed = False  # by another, which may be decoded meanwhile

    def add(self, frame: BasesFrame) -> list[_Step]:
        steps = [_Step(chunk, None if number else frame) for number, chunk in enumerate(frame.chunks)]
        self._queue.extend(steps)
        return steps

    def decode(self, goal: _Step, threads: int, progress: Progress) -> DecodedChunk:
        with self._lock:
            while not goal.is_passed:
                step = self._queue.popleft()
                step.is_passed, step.outcome = True, self.failure
                if not self.failure:
                    self._advance(step, threads, progress)
            outcome, goal.outcome = goal.outcome, None
            if self.is_followed and not self._queue:
                self._decoder = None
        if isinstance(outcome, DecodedChunk):
            return outcome
        raise outcome or damaged("a block was passed over")

    def _advance(self, step: _Step, threads: int, progress: Progress) -> None:
        self.failure, chunk = _lost(), step.chunk
        try:
            self._decoder = self._decoder or self._past.new_decoder(keeps_text=self._keeps_text)
            if step.opens:
                is_alone = self.is_followed and step.opens.flags & Flags.OPENS_RUN and not self._queue
                self._decode_text(self._decoder.text, step.opens, 1 if is_alone else threads, progress)
            text, self._new_text = self._new_text[: chunk.text], self._new_text[chunk.text :]
            decoded = self._decoder.decode(chunk.walks, text, step.lengths(), paired=bool(chunk.pairing))
        except ArchiveError as error:
            step.outcome = error
            self.failure = self.failure if self._decoder else error  # the reference is missing
        else:
            step.outcome, self.failure = decoded if step.is_wanted else None, None
            progress(len(chunk.walks))
        step.opens = None

    def _decode_text(self, text: PackedText, frame: BasesFrame, threads: int, progress: Progress) -> None:
        header, count, self._new_text = self._past.header, frame.text, NOTHING
        given = header.reference.bases if header.reference else 0
        try:
            self._new_text = engine_of(header.recipe).decode(
                frame.payload,
                count,
                reference=primer_of(text, given, text.end, frame.flags, frame.primer, count),
                threads=threads,
                progress=lambda bases: progress(bases * len(frame.payload) / count),
            )
        except InputError as error:
            raise ArchiveError(f"the archive cannot be decoded: {error}") from error


class ReadsPast:
    """Is shown an archive's BASES frames in order. Unless it `decodes`, it keeps only the last."""

    def __init__(self, header: Header, reference: Reference | None, *, decodes: bool) -> None:
        self.header, self._reference, self._decodes = header, reference, decodes
        self._count = 0  # of the chunks so far, lost ones included
        self._run: _Run | None = None
        self._steps: dict[int, _Step] = {}  # of the last frame, by their numbers

    def add(self, frame: BasesFrame) -> None:
        if frame.first < self._count:
            raise damaged("its reads are out of order")
        if self._run and frame.flags & Flags.OPENS_RUN:
            self._run.is_followed = True
        if frame.flags & Flags.OPENS_RUN or not self._run or frame.first > self._count or not self._decodes:
            self._run = _Run(self, frame.flags)
            self._run.failure = None if frame.flags & Flags.OPENS_RUN and self._decodes else _lost()
        self._steps = dict(enumerate(self._run.add(frame), frame.first))
        self._count = frame.first + len(frame.chunks)

    def piece(self, block: Block, cursor: Cursor) -> Piece:
        return ReadsPiece(self, block, cursor)

    def claim(self, number: int) -> tuple[_Run, _Step] | None:
        step = self._steps.pop(number, None)
        return (self._run, step) if self._run and step else None

    def new_decoder(self, *, keeps_text: bool) -> ReadDecoder:
        if keeps_text:
            return ReadDecoder(self._starting_text(), cap=TEXT_CAP)
        return ReadDecoder(self._shared_text, cap=0)

    def _starting_text(self) -> PackedText:
        return starting_text(matching_reference(self.header.reference, self._reference))

    @cached_property
    def _shared_text(self) -> PackedText:
        return self._starting_text()


class ReadsPiece(Piece):
    def __init__(self, past: ReadsPast, block: Block, cursor: Cursor) -> None:
        """The cursor is after the block."""
        number, self._sees_walks = divmod(cursor.number(), 2)
        self._claim = past.claim(number)
        super().__init__(past.header, block)
        qualities = [part for part in block.parts if part.stream == Stream.QUALITIES]
        if (
            block.size > MOST_BLOCK_BYTES
            or [(part.codec, part.size) for part in qualities] != [(Codec.QUALITY_MODEL, block.bases)]
            or not {part.stream for part in block.parts} <= _STREAMS
            or (self._claim and not self._fits(self._claim[1].chunk))
        ):
            raise damaged("a block of reads has impossible streams")
        self._qualities = qualities[0].stored

    def _fits(self, chunk: Chunk) -> bool:
        return chunk.letters == self.bases and chunk.reads <= 2 * self.size

    @property
    def is_wanted(self) -> bool:
        return bool(self._claim and self._claim[1].is_wanted)

    @is_wanted.setter
    def is_wanted(self, value: bool) -> None:
        if self._claim:
            self._claim[1].is_wanted = value

    @property
    def footprint(self) -> int:
        return 0  # only the text needs many threads, and it is decoded once for all

    def decode(self, threads: int, progress: Progress) -> Array:
        self.is_wanted, (run, step) = True, self._claimed()
        streams, lengths = unpack_streams(self.block, 1, ignore), step.lengths()
        bases, differs = run.decode(step, threads, progress)
        letters, scale = spell(bases, marks_of(streams)), self.stored_size / max(self.bases, 1)
        reads = Reads(lengths, letters, bool(step.chunk.pairing), differs if self._sees_walks else None)
        del bases, differs
        qualities = decode_part(self._qualities, reads, lambda count: progress(count * scale))
        content, sizes = self._join(streams, lengths, letters, qualities)
        stretches = np.split(content[:-SLACK], np.cumsum(sizes)[:-1])
        if block_digest([xxhash.xxh3_64_digest(each.data) for each in stretches]) != self.block.digest:
            raise damaged("what it decodes to does not match the checksum of the original")
        return content

    def outline(self) -> Array:
        streams, lengths = unpack_streams(self.block, 1, ignore), self._claimed()[1].lengths()
        letters = spell(np.zeros(self.bases, np.uint8), marks_of(streams))
        qualities = np.full(self.bases + SLACK, ord("I"), np.uint8)[:-SLACK]
        return self._join(streams, lengths, letters, qualities)[0]

    def _claimed(self) -> tuple[_Run, _Step]:
        if not self._claim:
            raise damaged("the bases of its reads are lost")
        return self._claim

    def _join(
        self, streams: Streams, lengths: Array, letters: Array, qualities: Array
    ) -> tuple[Array, list[int]]:
        pairing = self._claimed()[1].chunk.pairing
        counts, forms, junk_sizes = read_layout(streams, len(lengths), bool(pairing))
        junk = streams[Stream.CONTENT][:-SLACK] if Stream.CONTENT in streams else NOTHING
        columns = Columns(
            streams.get(Stream.TEXT, NOTHING), letters, qualities, junk, lengths, forms, junk_sizes
        )
        content, sizes = join_columns(columns, counts, pairing.files, self.size)
        if self.extents and self.extents.sizes.tolist() != sizes:
            raise damaged("its members do not fit their block")
        return content, sizes
