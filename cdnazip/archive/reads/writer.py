"""FASTQ to BASES and READS frames.

The caller's thread reads the files and finds the walks, which must be done in order, while the others code
names and qualities. A block first waits in a *window*, until there are enough reads to assemble. Then it is
*held*, until there is enough new text to code.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from cdnazip.archive.container import (
    STREAM_ALLOWANCE,
    Block,
    Codec,
    Header,
    Part,
    Stream,
    block_bytes,
    number_bytes,
)
from cdnazip.archive.linked.frames import Kind
from cdnazip.archive.linked.members import Extents
from cdnazip.archive.linked.text import choose_primer
from cdnazip.archive.linked.tracks import FEWEST_READ_BYTES
from cdnazip.archive.pieces import primer_bases
from cdnazip.archive.reads.bases import BasesFrame, Chunk, Flags, primer_of
from cdnazip.archive.reads.columns import join_columns
from cdnazip.archive.reads.crew import Crew, Job
from cdnazip.archive.reads.depth import DepthGauge
from cdnazip.archive.reads.gathering import Gathered, Pairing, ReadGatherer
from cdnazip.archive.reads.sides import encode_sides, spell, split_bases
from cdnazip.archive.reference import Reference, starting_text
from cdnazip.archive.sizes import DEFAULT_BLOCK_BYTES, SEEKABLE_BLOCK_BYTES
from cdnazip.archive.streams.letters import Marks
from cdnazip.archive.streams.splitting import NOTHING
from cdnazip.engines.mixed_qualities import PART_SIZES, Reads, encode_part, odd_letters
from cdnazip.engines.reads import (
    AHEAD_BASES,
    AHEAD_READS,
    TEXT_CAP,
    ReadEncoder,
    are_rough,
    encode_numbers,
)
from cdnazip.engines.table import engine_of
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.levels import LEVEL_OF_RECIPE, MAX_BASES
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.packed import MARGIN, PackedText

BLOCK_BYTES = {"fast": 40_000_000, "default": 72_000_000, "best": 144_000_000}

# So many qualities in a window wait for their reads' walks, which tell where the errors are.
_PATIENT_QUALITIES = {"fast": 0, "default": 1 << 27, "best": 1 << 28}
_MOST_TEXT, _MOST_HELD_BYTES = DEFAULT_BLOCK_BYTES // 2, 1 << 28
_EXPLAINED_SHARE = 0.15  # with less new text than this beside a reference, no reads need wait for others
_JUNK_SHARE, _RUNS_SHARE = 1 / 4, 1 / 8  # with more of either, a block is not taken for reads
_QUALITIES_WEIGHT, _TEXT_WEIGHT = (
    0.6,
    0.35,
)  # of a block's progress. The latter is for bases that are all new.


@dataclass
class _Block:
    """Its fields are filled, and emptied, as it goes along."""

    pairing: Pairing
    digest: bytes
    extents: Extents
    size: int
    letters: int
    is_rough: bool  # its reads
    marks: Marks
    lengths: Array
    sides: Job[list[Part]]
    bases: Bases  # empty while they are only in the window's text
    qualities: Array
    start: int = MARGIN  # in the window's text
    coded_qualities: Job[bytes] | None = None
    sees_walks: bool = False  # whether the qualities' model does
    chunk: Chunk | None = None


class ReadsWriter:
    """Feed its `gatherer` within `working`, and then call `finish`."""

    def __init__(
        self,
        header: Header,
        reference: Reference | None,
        threads: int,
        progress: Progress,
        write: Callable[[Kind, list[bytes], Extents | None], None],
        store_plain: Callable[[Array, Extents], None],
        *,
        first_member: int,
        first_chunk: int,
        seekable: bool,
    ) -> None:
        self._header, self._reference, self._threads, self._progress = header, reference, threads, progress
        self._write, self._store_plain, self._seekable = write, store_plain, seekable
        self._level, self._given = LEVEL_OF_RECIPE[header.recipe], reference.key.bases if reference else 0
        enough = (SEEKABLE_BLOCK_BYTES if seekable else BLOCK_BYTES)[self._level]
        self.gatherer = ReadGatherer(first_member, enough, self._take)
        self._crew, self._gauge = Crew(threads), DepthGauge()
        self._encoder: ReadEncoder | None = None
        self._window: list[_Block] = []
        self._window_text = PackedText()
        self._held: list[_Block] = []
        self._new_text: list[Bases] = []
        self.chunks, self._flags, self._text_end = first_chunk, Flags(0), MARGIN
        self._is_explained = reference is not None  # whether the last block needed little new text
        self._has_new_member = False  # since the last window began
        self._owed = 0.0  # progress that is told as the new text is coded
        self.content_size = self.bases = self.base_bytes = 0

    @contextlib.contextmanager
    def working(self) -> Iterator[ReadGatherer]:
        try:
            yield self.gatherer
        except BaseException:
            self._crew.close()
            raise

    def finish(self) -> None:
        with contextlib.closing(self._crew):
            self.gatherer.finish()
            self._flush()

    def _flush(self) -> None:
        self._walk_window()
        self._write_held()

    def _take(self, gathered: Gathered) -> None:
        columns, size = gathered.columns, int(gathered.extents.sizes.sum())
        bases, marks = split_bases(gathered.letters_tape, len(columns.letters))
        if not self._suits(gathered, marks, size):
            self._flush()
            columns = columns._replace(letters=spell(bases, marks))
            content, _ = join_columns(columns, gathered.counts, gathered.pairing.files, size)
            return self._store_plain(content, gathered.extents)
        rest, paired = columns._replace(letters=NOTHING, qualities=NOTHING), bool(gathered.pairing)
        sides = self._crew.start(partial(encode_sides, rest, marks, gathered.counts, paired, self._level))
        facts = (
            gathered.pairing,
            gathered.digest,
            gathered.extents,
            size,
            len(bases),
            are_rough(columns.lengths, columns.qualities),
        )
        block = _Block(*facts, marks, columns.lengths.copy(), sides, bases, columns.qualities)
        if block.is_rough:
            self._walk_window()
        self._window.append(block)
        self._has_new_member |= not block.extents.offset or len(gathered.counts) > 1
        is_alone = self._seekable or self._is_explained or block.is_rough
        if len(self._window) == 1 and (is_alone or gathered.is_last):
            return self._walk_window()
        block.start = self._window_text.end
        self._window_text.append(bases)
        if is_alone or gathered.is_last or self._gauge.is_deep(self._window_text, block.start):
            return self._walk_window()
        reads = sum(len(each.lengths) for each in self._window) + len(block.lengths)
        if len(self._window_text) + len(bases) > AHEAD_BASES or reads > AHEAD_READS:
            return self._walk_window()
        block.bases = NOTHING
        for each in self._window:
            if (
                not each.coded_qualities
                and self._window_text.end - each.start > _PATIENT_QUALITIES[self._level]
            ):
                self._start_qualities(each, self._bases_of(each), None)
        return self._crew.keep_up()

    def _suits(self, gathered: Gathered, marks: Marks, size: int) -> bool:
        columns = gathered.columns
        is_small = size < FEWEST_READ_BYTES and gathered.is_last and not (self._encoder or self._window)
        is_small &= primer_bases(self._header) == self._given  # or only walks can use the reference
        return (
            not is_small
            and len(columns.letters) > 0
            and len(columns.junk) <= _JUNK_SHARE * size
            and len(marks.run_letters) <= _RUNS_SHARE * len(columns.letters)
            and max(len(columns.names), *map(len, marks)) <= size
            and 2 * len(columns.lengths) + 4 * len(gathered.counts) <= size // 4 + STREAM_ALLOWANCE
        )

    def _bases_of(self, block: _Block) -> Bases:
        if len(block.bases):
            return block.bases
        return self._window_text.bases(block.start, block.start + block.letters)

    def _start_qualities(self, block: _Block, bases: Bases, differs: Array | None) -> None:
        qualities, marks, lengths, weight = (
            block.qualities,
            block.marks,
            block.lengths,
            block.size / len(bases),
        )

        def tell(count: float) -> None:
            self._crew.check()
            self._progress(count * weight * _QUALITIES_WEIGHT)

        def encode() -> bytes:
            reads = Reads(lengths, spell(bases, marks), bool(block.pairing), differs)
            return encode_part(qualities, reads, self._level, tell)

        block.coded_qualities, block.qualities = self._crew.start(encode), NOTHING
        block.sees_walks = differs is not None

    def _open_run(self) -> ReadEncoder:
        keeps_no_text = self._seekable and self._reference is not None
        self._flags = Flags(Flags.OPENS_RUN + Flags.KEEPS_NO_TEXT * keeps_no_text)
        self._text_end = MARGIN + self._given
        if self._encoder and keeps_no_text:  # the reference's index serves again
            self._encoder.forget()
            return self._encoder
        price = partial(engine_of(self._header.recipe).code_length, threads=1)
        cap = 0 if keeps_no_text else TEXT_CAP
        return ReadEncoder(self._level, starting_text(self._reference), price=price, cap=cap)

    def _walk_window(self) -> None:
        if self._window and (self._seekable or not self._encoder):
            self._encoder = self._open_run()
        if self._encoder and self._window and self._has_new_member:
            self._encoder.reconsider()
            self._has_new_member = False
        if self._encoder and len(self._window) > 1:
            lengths = np.concatenate([block.lengths for block in self._window])
            self._encoder.preview(self._window_text, lengths, paired=bool(self._window[0].pairing))
        while self._window:
            self._walk(self._window.pop(0))
            held_bytes = sum(block.size for block in self._held) // 6
            if self._seekable or held_bytes > _MOST_HELD_BYTES or sum(map(len, self._new_text)) > _MOST_TEXT:
                self._write_held()
            self._crew.keep_up()
        self._window_text = PackedText()

    def _walk(self, block: _Block) -> None:
        assert self._encoder
        bases, paired = self._bases_of(block), bool(block.pairing)
        payload, text, differs = self._encoder.encode(
            bases,
            block.lengths,
            paired=paired,
            rough=block.is_rough,
            unknown=odd_letters(spell(bases, block.marks)) if len(block.marks.run_letters) else None,
            qualities=block.qualities if len(block.qualities) else None,
        )
        if not block.coded_qualities:
            self._start_qualities(block, bases, differs)
        lengths = encode_numbers(block.lengths, paired=paired)
        block.chunk = Chunk(block.pairing, len(block.lengths), len(bases), len(text), lengths, payload)
        block.bases = block.lengths = NOTHING
        self._held.append(block)
        self._new_text.append(text)
        self._is_explained = self._reference is not None and len(text) < _EXPLAINED_SHARE * len(bases)
        owed = block.size * _TEXT_WEIGHT * min(len(text) / len(bases), 1)
        self._owed += owed
        self._progress(block.size * (1 - _QUALITIES_WEIGHT) - owed)

    def _write_held(self) -> None:
        held, self._held = self._held, []
        if not held:
            return
        frame = self._encode_text(
            [each.chunk for each in held if each.chunk], any(each.is_rough for each in held)
        )
        self._write(Kind.BASES, frame.body(), None)
        self.base_bytes += len(frame.payload) + sum(len(chunk.walks) for chunk in frame.chunks)
        for block, chunk in zip(held, frame.chunks, strict=True):
            assert block.coded_qualities
            stored = self._crew.result(block.coded_qualities)
            qualities = Part(Stream.QUALITIES, Codec.QUALITY_MODEL, block.letters, stored)
            parts = [*self._crew.result(block.sides), qualities]
            body = block_bytes(Block(block.size, block.digest, block.letters, b"", parts, False))
            body.append(number_bytes(2 * self.chunks + block.sees_walks))
            cost = (
                sum(map(len, body)) + len(chunk.walks) + len(frame.payload) * chunk.text / max(frame.text, 1)
            )
            self._write(
                Kind.READS, body, block.extents._replace(costs=block.extents.sizes * (cost / block.size))
            )
            self.chunks += 1
            self.content_size, self.bases = self.content_size + block.size, self.bases + block.letters

    def _encode_text(self, chunks: list[Chunk], has_rough_reads: bool) -> BasesFrame:
        assert self._encoder
        text, self._new_text = np.concatenate(self._new_text), []
        owed, self._owed, flags, self._flags = self._owed, 0.0, self._flags, Flags(0)
        primer = choose_primer(self._text_end - MARGIN - self._given, len(text), False)
        if self._reference_primes(len(text), primer, has_rough_reads):
            flags |= Flags.REFERENCE_PRIMES
        given = primer_of(self._encoder.text, self._given, self._text_end, flags, primer, len(text))
        self._text_end = self._encoder.text.end
        # The model's threads must each have a core. A short text is not worth the wait for them all.
        if len(text) > PART_SIZES[self._level]:
            self._crew.wait()
        threads = max(thread_count(self._threads) - self._crew.busy, 1)
        payload = engine_of(self._header.recipe).encode(
            text, reference=given, threads=threads, progress=lambda n: self._progress(n * owed / len(text))
        )
        if has_rough_reads and len(text):
            self._encoder.settle(8 * len(payload) / len(text))
        return BasesFrame(self.chunks, flags, primer, chunks, payload)

    def _reference_primes(self, bases: int, primer: int, has_rough_reads: bool) -> bool:
        """Rough reads may be too noisy to walk, so the model must find them in the reference."""
        if not primer_bases(self._header) or self._given + primer + bases > MAX_BASES:
            return False
        return has_rough_reads or choose_primer(self._given, bases, True) == self._given
