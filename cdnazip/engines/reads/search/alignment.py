"""A whole read as pieces of the text, and those as the events of a walk."""

from typing import NamedTuple

from cdnazip.engines.reads.script import (
    EVENT_FILL,
    EVENT_KIND,
    EVENT_OFFSET,
    EVENT_PLACE,
    EVENT_TARGET,
    FAR,
    NEAR,
    REST,
    room_after,
)
from cdnazip.engines.reads.search.pieces import (
    NEAREST,
    NOWHERE,
    SHORTEST_PIECE,
    Finder,
    Gap,
    best_piece,
    mismatches,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, trailing_zeros, u64
from cdnazip.sequence.packed import MARGIN, WORD, word_at


class Aligner(NamedTuple):
    finder: Finder
    waiting: Array  # int64 [n, 3]: a stack of pieces to the right, each two offsets and a diagonal
    unknown: Array  # uint8, 1 for each base that may come back as any; or empty
    events: Array  # the script's


class Walk(NamedTuple):
    gain: int  # bits, against 2 a base
    start: int
    last_diagonal: int
    events_end: int


@kernel
def _add_event(events: Array, row: int, offset: int, place: int, kind: int, fill: int, target: int) -> int:
    events[row, EVENT_OFFSET], events[row, EVENT_PLACE], events[row, EVENT_KIND] = offset, place, kind
    events[row, EVENT_FILL], events[row, EVENT_TARGET] = fill, target
    return row + 1


@kernel
def align(aligner: Aligner, end: int, origin: int, length: int, hint: int, anchor: int, row: int) -> Walk:
    """Writes events from `row` on, one for each base at most. The start is NOWHERE if nothing is found."""
    finder, waiting, events = aligner.finder, aligner.waiting, aligner.events
    at = depth = total = i64(0)
    start = diagonal = NOWHERE
    while True:
        stop, after = (waiting[depth - 1, 0], waiting[depth - 1, 2]) if depth else (length, NOWHERE)
        if stop - at >= SHORTEST_PIECE and depth < len(waiting):
            gain, first, stop, found = best_piece(
                finder, end, Gap(origin, length, at, stop, diagonal, after, hint, anchor)
            )
            hint = anchor = NOWHERE
            if gain:
                waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = first, stop, found
                depth, total = depth + 1, total + gain
                continue
        if depth == 0:
            break
        depth -= 1
        first, stop, found = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
        # A move is followed by a base of the text. A piece that gains anything has one.
        while (first or at) and (
            word_at(finder.reads, origin + first) ^ word_at(finder.text, found + first)
        ) & u64(3):
            first += 1
        if start == NOWHERE:
            start = diagonal = found if room_after(found, end) >= first else found + first
        if first:
            kind = i64(NEAR if abs(found - diagonal) < NEAREST or at == 0 else FAR)
            row = _add_event(events, row, at, diagonal + at, kind, first - at, found + first)
        row = _add_substitutions(aligner, origin, first, stop, found, row)
        at, diagonal = stop, found
    if at < length and start != NOWHERE:
        row = _add_event(events, row, at, diagonal + at, i64(REST), length - at, at)
    return Walk(total, start, diagonal, row)


@kernel
def _add_substitutions(aligner: Aligner, origin: int, first: int, stop: int, diagonal: int, row: int) -> int:
    for offset in range(first, stop, WORD):
        read, text = (
            word_at(aligner.finder.reads, origin + offset),
            word_at(aligner.finder.text, diagonal + offset),
        )
        left = mismatches(read, text, stop - offset)
        while left:
            shift, left = trailing_zeros(left), left & left - u64(1)
            at = offset + (i64(shift) >> 1)
            if not (len(aligner.unknown) and aligner.unknown[origin - MARGIN + at]):
                row = _add_event(
                    aligner.events, row, at, diagonal + at, i64((read ^ text) >> shift & u64(3)), at, at
                )
    return row
