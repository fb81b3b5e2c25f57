"""FASTQ to BASES and READS frames.

The caller's thread reads the files and finds the walks, which must be done in order, while the others code
names and qualities. A block first waits in a *window*, until there are enough reads to assemble. Then it is
*held*, until there is enough new text to code.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from cdnazip.archive.container import STREAM_ALLOWANCE, Header
from cdnazip.archive.linked.frames import Kind
from cdnazip.archive.linked.members import Extents
from cdnazip.archive.linked.text import choose_primer
from cdnazip.archive.linked.tracks import FEWEST_READ_BYTES
from cdnazip.archive.pieces import primer_bases
from cdnazip.archive.reads.bases import BasesFrame, Chunk, Flags, primer_of
from cdnazip.archive.reads.columns import join_columns
from cdnazip.archive.reads.crew import Crew
from cdnazip.archive.reads.gathering import Gathered, ReadGatherer
from cdnazip.archive.reads.pending import PendingBlock
from cdnazip.archive.reads.sides import spell, split_bases
from cdnazip.archive.reads.window import Window
from cdnazip.archive.reference import Reference, starting_text
from cdnazip.archive.sizes import DEFAULT_BLOCK_BYTES, SEEKABLE_BLOCK_BYTES
from cdnazip.archive.streams.letters import Marks
from cdnazip.engines.reads import TEXT_CAP, ReadEncoder
from cdnazip.engines.table import engine_of
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.levels import LEVEL_OF_RECIPE, MAX_BASES
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.packed import MARGIN

# Of content. Each block's qualities are learned from nothing, which takes a larger network longer.
BLOCK_BYTES = {"fast": 40_000_000, "default": 72_000_000, "best": 144_000_000}

_MOST_TEXT = DEFAULT_BLOCK_BYTES // 2  # as many bases as a plain block of FASTQ has
_MOST_HELD_CONTENT = 6 << 28  # bytes, which take about a sixth as many once coded
_EXPLAINED_SHARE = 0.15  # with less new text than this beside a reference, no reads need wait for others
_JUNK_SHARE, _RUNS_SHARE = 1 / 4, 1 / 8  # with more of either, a block is not taken for reads
# Of a block's progress. The text's is for bases that are all new.
_QUALITIES_WEIGHT, _TEXT_WEIGHT = 0.6, 0.35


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
        self._crew, self._window = Crew(threads), Window(self._level)
        self._encoder: ReadEncoder | None = None
        self._held: list[tuple[PendingBlock, Chunk]] = []
        self._new_text: list[Bases] = []
        self.chunks, self._flags, self._text_end = first_chunk, Flags(0), MARGIN
        self._is_explained = reference is not None  # whether the last block needed little new text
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
        bases, marks = split_bases(gathered.letters_tape, len(gathered.columns.letters))
        if not self._suits(gathered, marks):
            self._flush()
            columns = gathered.columns._replace(letters=spell(bases, marks))
            content, _ = join_columns(columns, gathered.counts, gathered.pairing.files, gathered.size)
            self._store_plain(content, gathered.extents)
            return
        weight = gathered.size * _QUALITIES_WEIGHT
        block = PendingBlock(gathered, marks, self._level, self._crew, lambda n: self._progress(n * weight))
        if block.is_rough:
            self._walk_window()
        awaits_none = self._seekable or self._is_explained or block.is_rough or gathered.is_last
        if awaits_none and not self._window.blocks:
            self._walk(self._encoder_for([block]), [(block, bases)])
            return
        self._window.add(block, bases)
        if awaits_none or self._window.is_ready():
            self._walk_window()
        else:
            self._window.let_old_qualities_go()
            self._crew.keep_up()

    def _suits(self, gathered: Gathered, marks: Marks) -> bool:
        columns, size = gathered.columns, gathered.size
        is_small = (
            size < FEWEST_READ_BYTES and gathered.is_last and not (self._encoder or self._window.blocks)
        )
        is_small &= primer_bases(self._header) == self._given  # or only walks can use the reference
        return (
            not is_small
            and len(columns.letters) > 0
            and len(columns.junk) <= _JUNK_SHARE * size
            and len(marks.run_letters) <= _RUNS_SHARE * len(columns.letters)
            and max(len(columns.names), *map(len, marks)) <= size
            and 2 * len(columns.lengths) + 4 * len(gathered.counts) <= size // 4 + STREAM_ALLOWANCE
        )

    def _encoder_for(self, blocks: list[PendingBlock]) -> ReadEncoder:
        if self._seekable or not self._encoder:
            self._encoder = self._open_run()
        if any(block.starts_member for block in blocks):
            self._encoder.reconsider()
        return self._encoder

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
        if blocks := self._window.blocks:
            encoder = self._encoder_for(blocks)
            del blocks  # each is freed once it is written
            self._walk(encoder, self._window.empty(encoder))

    def _walk(self, encoder: ReadEncoder, blocks: Iterable[tuple[PendingBlock, Bases]]) -> None:
        for block, bases in blocks:
            chunk, text = block.walk(encoder, bases)
            self._held.append((block, chunk))
            self._new_text.append(text)
            self._is_explained = self._reference is not None and len(text) < _EXPLAINED_SHARE * len(bases)
            owed = block.size * _TEXT_WEIGHT * min(len(text) / len(bases), 1)
            self._owed += owed
            self._progress(block.size * (1 - _QUALITIES_WEIGHT) - owed)
            is_full = sum(each.size for each, _ in self._held) > _MOST_HELD_CONTENT
            if self._seekable or is_full or sum(map(len, self._new_text)) > _MOST_TEXT:
                self._write_held()
            self._crew.keep_up()

    def _write_held(self) -> None:
        held, self._held = self._held, []
        if not held:
            return
        frame = self._encode_text([chunk for _, chunk in held], any(block.is_rough for block, _ in held))
        self._write(Kind.BASES, frame.body(), None)
        self.base_bytes += frame.base_bytes
        for block, chunk in held:
            body, text_cost = block.body(self.chunks), len(frame.payload) * chunk.text / max(frame.text, 1)
            costs = block.extents.sizes * ((sum(map(len, body)) + len(chunk.walks) + text_cost) / block.size)
            self._write(Kind.READS, body, block.extents._replace(costs=costs))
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
        if len(text) > BLOCK_BYTES[self._level] // 2:
            self._crew.wait()
        threads = max(thread_count(self._threads) - self._crew.busy, 1)
        payload = engine_of(self._header.recipe).encode(
            text,
            reference=given,
            threads=threads,
            progress=lambda n: self._progress(n * owed / len(text)),
            spread=False,  # the qualities keep the other threads busy
        )
        if has_rough_reads and len(text):
            self._encoder.settle(8 * len(payload) / len(text))
        return BasesFrame(self.chunks, flags, primer, chunks, payload)

    def _reference_primes(self, bases: int, primer: int, has_rough_reads: bool) -> bool:
        """Rough reads may be too noisy to walk, so the model must find them in the reference."""
        if not primer_bases(self._header) or self._given + primer + bases > MAX_BASES:
            return False
        return has_rough_reads or choose_primer(self._given, bases, True) == self._given
