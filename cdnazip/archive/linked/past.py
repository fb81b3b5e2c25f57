"""What the blocks of one version 2 archive share in decoding: its text, and the graph of its walks."""

import threading
from collections import deque
from functools import partial

import numpy as np

from cdnazip.archive.blocks import check_digest, unpack_streams
from cdnazip.archive.container import Block, Cursor, Header, Stream, damaged
from cdnazip.archive.linked.assemblies import MOST_BYTES, History, no_history
from cdnazip.archive.linked.masks import Masking
from cdnazip.archive.linked.text import TextStore
from cdnazip.archive.pieces import Piece
from cdnazip.archive.reference import Reference, matching_reference, starting_text
from cdnazip.archive.streams.fasta import join_records
from cdnazip.archive.streams.splitting import NOTHING
from cdnazip.archive.workers import run_all
from cdnazip.engines.walks import Route, copies_of
from cdnazip.errors import ArchiveError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.packed import MARGIN, WORD, PackedText

# With so many walks to catch up on, a text up to this long is decoded meanwhile, whether needed or not.
_LONG_QUEUE, _SHORT_TEXT = 8, 1 << 24
_NO_COPIES = np.zeros((0, 3), np.int64)


class Past:
    def __init__(self, header: Header, reference: Reference | None) -> None:
        self.header = header
        self.size = 0  # of the archive up to its END, once that is read
        self.member_count = self.chunk_count = 0  # the latter are of reads
        self._end = MARGIN + (header.reference.bases if header.reference else 0)  # of the text walked so far
        self.text = TextStore(
            header.recipe, self._end, lambda: starting_text(matching_reference(header.reference, reference))
        )
        self._coder, self._mask, _ = no_history(self._end, header.recipe)
        self._queue: deque[WalkedPiece] = deque()  # whose walks are not yet decoded
        self._count = 0
        self._failure: ArchiveError | None = None
        self._walking, self._reading = threading.Lock(), threading.Lock()

    def add(self, piece: "WalkedPiece") -> None:
        if piece.number != self._count:
            piece.failure = damaged("it depends on an earlier block, which is lost")
        elif not 0 <= piece.text_end - self._end <= piece.block.bases:
            piece.failure = damaged("a block's new bases do not fit it")
        else:
            self._queue.append(piece)
            self._count, self._end = self._count + 1, piece.text_end

    def caught_up(self, threads: int) -> tuple[PackedText, History]:
        """What an append needs."""
        run_all([partial(self._walk_to, None), partial(self._load_if_short, ignore)], threads)
        text = self.text.load_all(threads, ignore)
        if self._failure or text.end != self._end:
            raise self._failure or damaged("its text does not fit its walks")
        self._coder.catch_up()
        return text, History(self._coder, self._mask, self._count)

    def route_of(self, piece: "WalkedPiece") -> Route:
        if piece.route is None and piece.failure is None:
            self._walk_to(piece)
        if piece.route is None:
            raise piece.failure or damaged("a block was passed over")
        return piece.route

    def text_for(self, piece: "WalkedPiece", threads: int, progress: Progress) -> Array:
        """The words of a text that has all that the piece reads."""
        if threads > 1 and piece.number - self._count + len(self._queue) > _LONG_QUEUE:
            run_all([partial(self._walk_to, piece), partial(self._load_if_short, progress)], 2)
        route = self.route_of(piece)
        if piece.text_end > self.text.end:
            raise damaged("some bases that it needs are lost")
        with self._reading:
            _, places, lengths = (_NO_COPIES if self.text.is_whole(piece.text_end) else copies_of(route)).T
            starts = np.where(places > 0, places, -places - lengths)
            return self.text.load(starts, starts + lengths, threads, progress).words

    def _load_if_short(self, progress: Progress) -> None:
        with self._reading:
            if self.text.undecoded <= _SHORT_TEXT and self.text.is_sound:
                self.text.load_all(1, progress)

    def _walk_to(self, goal: "WalkedPiece | None") -> None:
        with self._walking:
            while self._queue and (goal is None or self._queue[0].number <= goal.number):
                piece = self._queue.popleft()
                piece.failure = self._failure
                if not self._failure:
                    self._failure = damaged("it depends on an earlier block, which is lost")
                    try:
                        self._walk(piece)
                        self._failure = None
                    except ArchiveError as error:
                        piece.failure = error

    def _walk(self, piece: "WalkedPiece") -> None:
        block = piece.block
        if not (piece.is_wanted or piece.masking):
            self._coder.pass_over(piece.shape, block.payload, block.bases, piece.text_end)
            return
        route, spelling = self._coder.decode(piece.shape, block.payload, block.bases, piece.text_end), None
        if piece.masking:
            own = block._replace(parts=[part for part in block.parts if part.stream == Stream.SPELLING])
            stream = unpack_streams(own, 1, ignore).get(Stream.SPELLING, NOTHING)
            spelling = self._mask.decode(piece.masking, stream, route)
        if piece.is_wanted:
            piece.spelling, piece.route = spelling, route


class WalkedPiece(Piece):
    """The block of a WALKS frame, whose `bases` count all its letters."""

    is_walked = True

    def __init__(self, past: Past, block: Block, cursor: Cursor) -> None:
        """The cursor is after the block."""
        super().__init__(past.header, block)
        if not 0 < block.bases <= block.size <= MOST_BYTES:
            raise damaged("a block of walks has an impossible size")
        self.number, self.bases = cursor.number(), block.bases - cursor.number(block.bases)
        self.text_end = cursor.number()
        self.shape = cursor.number(), cursor.number(), cursor.number()
        self.masking = Masking(cursor.number(max(Masking), "a block's kind of lower case"))
        self.route: Route | None = None
        self.spelling: Array | None = None  # if it is not simply the block's stream
        self.failure: ArchiveError | None = None
        self._past = past
        past.add(self)

    @property
    def footprint(self) -> int:
        return 0  # only the text is costly, and one thread decodes that for all

    def decode(self, threads: int, progress: Progress) -> Array:
        self.is_wanted = True
        content = self._spell(self._past.text_for(self, threads, progress))
        check_digest(self.block, content)
        progress(self.stored_size)
        return content

    def outline(self) -> Array:
        self.is_wanted = True
        self._past.route_of(self)
        return self._spell(blank_tape(8 * (self.text_end // WORD + 4))[:-SLACK].view(np.uint64))

    def _spell(self, text: Array) -> Array:
        # The letters lie at the end of the content's own memory, and the lines are written behind them.
        memory = np.empty(self.size + 2 * SLACK, np.uint8)
        letters, content = memory[self.size - self.block.bases + SLACK :], memory[:-SLACK]
        ends = self._past.route_of(self).spell(text, letters)
        streams = unpack_streams(self.block, 1, ignore)
        if self.spelling is not None:
            streams[Stream.SPELLING] = self.spelling
        join_records(letters, ends, streams, content)
        return content
