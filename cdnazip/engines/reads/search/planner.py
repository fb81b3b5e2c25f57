"""Two passes over a chunk: one adds contigs to the text, and one finds each read's walk on it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdnazip.engines.reads.script import (
    ANYWHERE,
    BATCH_READS,
    FACING,
    FACING_END,
    FLUSH,
    FOLLOWING,
    INSERTS,
    LOOSE,
    OPENING,
    WALK_EVENTS_END,
    WALK_MODE,
    WALK_START,
    Script,
    blank_script,
    left_end,
)
from cdnazip.engines.reads.search.alignment import Aligner, Walk, align
from cdnazip.engines.reads.search.contigs import (
    FREE,
    LONGEST_READ,
    PLACE,
    TAKEN,
    Assembler,
    grow_contig,
    new_assembler,
)
from cdnazip.engines.reads.search.pieces import NOWHERE, Finder, start_cost
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, prefetch
from cdnazip.levels import MAX_BASES
from cdnazip.sequence.kmers import KmerIndex, add_kmers, new_queue
from cdnazip.sequence.packed import MARGIN, PackedText

_BATCH_EVENTS, _BATCH_BASES = 1 << 16, 1 << 22
_DENSEST = 2  # the index samples one 24-mer in 2**this of a short text
_UNEXPLAINED = 48  # bits. A read that costs more, besides its start, may found a contig.
# What a walk must save, in sixteenths of a bit for each base. The seeded model does well on rough reads.
_LEAST_GAIN, _LEAST_ROUGH_GAIN = 8, 24
_STEP_BASES, _STEP_READS = 1 << 20, 1 << 16  # of assembly, after which Ctrl-C is heard
_SORTED = 200  # of 256: the share of reads that start near the one before, in a sorted run

# _Pass.registers.
_END, _FOLLOWED, _ORDER, _MATE_START, _MATE_END, _MATE_LENGTH = range(6)


class Effort(NamedTuple):
    tries: int
    insert: int


EFFORTS = {"fast": Effort(2, 600), "default": Effort(6, 1000), "best": Effort(32, 1000)}


class _Pass(NamedTuple):
    aligner: Aligner
    assembler: Assembler
    bounds: Array
    paired: int
    founders: Array  # uint8: 1 for each read that a contig grew from
    walks: Array  # the script's
    queue: Array
    least_gain: int
    registers: Array  # int64


class Reads(NamedTuple):
    packed: PackedText
    bounds: Array  # int64: where each read starts, from 0, and where the last ends
    paired: bool
    unknown: Array  # this and the next: uint8 for each base, or empty
    qualities: Array


class Planner:
    """Lives as long as the text, which it indexes."""

    def __init__(self, text: PackedText, effort: Effort) -> None:
        self._text, self._effort = text, effort
        self._index, self._indexed = KmerIndex(text, densest=_DENSEST), MARGIN
        # The seeded model cannot be given a reference that large.
        self._rough_gain = _LEAST_GAIN if len(text) > MAX_BASES else _LEAST_ROUGH_GAIN
        self._rough_end, self._has_reference = (
            text.end,
            len(text) > 0,
        )  # rough reads walk only before this place
        # Of the reads that were assembled ahead of their chunks:
        self._places, self._founders = np.empty(0, np.int64), np.empty(0, np.uint8)

    @property
    def has_text_for_rough_reads(self) -> bool:
        return self._rough_end > MARGIN

    def settle(self, bits: float) -> None:
        """Without a reference, rough reads may walk on the text so far, for half of so many bits a base."""
        if not self._has_reference:
            gain = 32 - int(8 * bits)
            self._rough_gain = max(gain, self._rough_gain) if self.has_text_for_rough_reads else gain
            self._rough_end = self._text.end

    def plan_rough(self, reads: Reads) -> Iterator[tuple[Script, int, int]]:
        """As `plan`, for reads that `are_rough`."""
        search = self._with_room(self._begin(reads), 0)
        search.registers[_END] = self._rough_end
        return _batches(search._replace(least_gain=self._rough_gain))

    def assemble_ahead(self, reads: Reads) -> None:
        """Append the contigs of reads that the next chunks will bring, in this order."""
        search = self._assembled(self._begin(reads))
        self._places, self._founders = search.assembler.reads[:, PLACE].copy(), search.founders

    def plan(self, reads: Reads, *, may_grow: bool) -> Iterator[tuple[Script, int, int]]:
        """Appends the contigs at once. Then yields batches, each with its first read and the one after."""
        search = self._begin(reads)
        known = min(len(self._places), len(search.founders))
        places = search.assembler.reads[:known, PLACE]
        places[:] = np.where(places == FREE, self._places[:known], places)
        search.founders[:known] = self._founders[:known]
        self._places, self._founders = self._places[known:], self._founders[known:]
        return _batches(self._with_room(self._assembled(search) if may_grow else search, 0))

    def _begin(self, reads: Reads) -> _Pass:
        script = blank_script(BATCH_READS, _BATCH_EVENTS + int(np.diff(reads.bounds).max(initial=0)) + 1)
        candidates = np.empty((64, 2), np.int64)
        finder = Finder(self._text.words, self._index.table, reads.packed.words, *self._effort, candidates)
        return _Pass(
            Aligner(finder, np.empty((64, 3), np.int64), reads.unknown, script.events),
            new_assembler(reads.bounds, reads.packed.words, reads.qualities),
            reads.bounds,
            int(reads.paired),
            np.zeros(len(reads.bounds) - 1, np.uint8),
            script.walks,
            new_queue(),
            _LEAST_GAIN,
            np.zeros(_MATE_LENGTH + 1, np.int64),
        )

    def _assembled(self, search: _Pass) -> _Pass:
        done, bases = 0, int(search.bounds[-1])
        while done < len(search.founders):
            room = min(max(len(self._text) // 2, bases // 32, 1 << 16), bases)
            roomy, ceiling = self._with_room(search, room), self._text.end + room
            while done < len(search.founders) and (end := int(search.registers[_END])) <= ceiling:
                done = _search(roomy, done, min(end + _STEP_BASES, ceiling))
            self._text.end = self._indexed = int(search.registers[_END])
        return search

    def _with_room(self, search: _Pass, room: int) -> _Pass:
        """For so many more bases of text, and the contig that passes them. The arrays may move."""
        self._make_room(room, len(search.assembler.support))
        search.registers[_END] = self._text.end
        finder = search.aligner.finder._replace(text=self._text.words, table=self._index.table)
        return search._replace(aligner=search.aligner._replace(finder=finder))

    def _make_room(self, indexed: int, spare: int) -> None:
        table = self._index.table
        self._text.reserve(indexed + spare)
        self._index.reserve(indexed)
        if self._index.table is table:
            self._index.add(self._indexed, self._text.end)
        self._indexed = self._text.end


def _batches(search: _Pass) -> Iterator[tuple[Script, int, int]]:
    script, stop = Script(search.walks, search.aligner.events), 0
    while stop < len(search.founders):
        first, stop = stop, _search(search, stop, 0)
        yield script, first, stop


@kernel
def _search(search: _Pass, first: int, ceiling: int) -> int:
    """Assemble until the text passes `ceiling`, or if that is 0, fill the script. Returns the next read.

    Both passes are one kernel so that the aligner is compiled once.
    """
    registers, rows, finder = search.registers, search.assembler.reads, search.aligner.finder
    events_end = i64(0)
    for read in range(first, len(rows)):
        end, hint, second = registers[_END], rows[read, PLACE], read & search.paired
        origin, length = MARGIN + search.bounds[read], search.bounds[read + 1] - search.bounds[read]
        full = read - first == BATCH_READS or events_end >= _BATCH_EVENTS
        full |= search.bounds[read] - search.bounds[first] > _BATCH_BASES
        if end > ceiling or read - first == _STEP_READS if ceiling else full:
            return read
        if ceiling and (abs(hint) > TAKEN or length > LONGEST_READ):
            continue
        prefetch(finder.text, abs(rows[min(read + 8, len(rows) - 1), PLACE]) >> 5)
        mate = rows[read ^ 1, PLACE] if search.paired and read ^ 1 < len(rows) else FREE
        mate = registers[_MATE_START] if second and not ceiling else mate
        anchor = -mate if abs(mate) > TAKEN else NOWHERE
        walk = Walk(i64(0), NOWHERE, NOWHERE, events_end)
        if end > MARGIN:
            walk = align(
                search.aligner,
                end,
                origin,
                length,
                hint if abs(hint) > TAKEN else NOWHERE,
                anchor,
                events_end,
            )
        if not ceiling:
            mode = _choose_mode(search, read, length, walk)
            events_end = events_end if mode == LOOSE else walk.events_end
            row = search.walks[read - first]
            row[WALK_MODE], row[WALK_START], row[WALK_EVENTS_END] = mode, registers[_MATE_START], events_end
        elif walk.gain and 2 * length - walk.gain - start_cost(end) <= min(_UNEXPLAINED, length // 2):
            rows[read, PLACE] = walk.start
        elif hint == FREE:
            registers[_END] = grow_contig(search.assembler, finder, end, read, second)
            search.founders[read] = registers[_END] > end
            add_kmers(finder.table, finder.text, end, registers[_END], search.queue)
    return len(rows)


@kernel
def _choose_mode(search: _Pass, read: int, length: int, walk: Walk) -> int:
    registers, start, mode = search.registers, walk.start, ANYWHERE
    mate = registers[_MATE_START] if read & search.paired else 0
    if 16 * walk.gain <= length * search.least_gain:
        mode, start = LOOSE, 0
    elif mate and start == -mate - registers[_MATE_LENGTH]:
        mode = FLUSH
    elif mate and 0 <= (-mate | 31) - start < INSERTS:
        mode = FACING
    elif mate and 0 <= (-registers[_MATE_END] | 31) - start < INSERTS:
        mode = FACING_END
    else:
        close = abs(left_end(start, length) - registers[_FOLLOWED]) < min(1024, registers[_END] >> 8)
        if search.founders[read] and abs(start - search.assembler.reads[read, PLACE]) < length:
            mode = OPENING
        elif close and registers[_ORDER] > _SORTED:
            mode = FOLLOWING
        registers[_FOLLOWED] = left_end(start, length)
        registers[_ORDER] += (256 * close - registers[_ORDER]) // 16
    registers[_MATE_START], registers[_MATE_END], registers[_MATE_LENGTH] = start, walk.last_diagonal, length
    return mode
