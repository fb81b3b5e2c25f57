"""The best piece of the text for a stretch of a read. Gains and costs are estimates in bits."""

from typing import NamedTuple

from cdnazip.engines.reads.script import room_after
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, leading_zeros, popcount, trailing_zeros, u64
from cdnazip.sequence.kmers import GROUP, K, Table, hit_place, hits, key_at, sampled
from cdnazip.sequence.packed import WORD, word_at

NOWHERE = i64(1 << 60)  # in place of a diagonal
NEAREST = 64  # a shift below this is a near move
SHORTEST_PIECE = 8
_MISMATCH, _CLUSTERED_MISMATCH, _CLUSTER = 9, 5, 8  # a mismatch forgoes its 2 bits too, which these include
_DROP, _CLIP, _MOVE, _MATE = 36, 12, 14, 10
_INDEL_WINDOW = 20


class Finder(NamedTuple):
    text: Array  # uint64: packed
    table: Table
    reads: Array  # uint64: the chunk, packed
    tries: int  # groups of seeds that are looked up once something is found
    insert: int  # places that are scanned for a mate
    candidates: Array  # int64 [64, 2]: an offset in the read, and a diagonal


class Gap(NamedTuple):
    """A stretch of a read. A diagonal is the place that the read's first base would have."""

    origin: int  # the read's place
    length: int
    start: int  # offsets
    stop: int
    before: int  # the diagonals on either side
    after: int
    hint: int  # a likely diagonal
    anchor: int  # the highest diagonal that faces the read's mate


@kernel
def mismatches(first: int, second: int, count: int) -> int:
    """The lower bit of each base that differs, among the first `count` of two words."""
    difference = first ^ second
    return (difference | difference >> u64(1)) & u64(0x5555555555555555) >> u64(2 * max(WORD - count, 0))


@kernel
def start_cost(end: int) -> int:
    return 65 - leading_zeros(end)


@kernel
def _reach(finder: Finder, read: int, place: int, room: int, to_the_end: bool) -> tuple[int, int]:
    """How far it pays to go on without a move, and the gain."""
    best = best_length = lost = i64(0)
    last = i64(-_CLUSTER)
    for offset in range(0, room, WORD):
        left = mismatches(
            word_at(finder.reads, read + offset), word_at(finder.text, place + offset), room - offset
        )
        while left:
            at, left = offset + (i64(trailing_zeros(left)) >> 1), left & left - u64(1)
            if 2 * at - lost > best:
                best, best_length = 2 * at - lost, at
            lost, last = lost + (_CLUSTERED_MISMATCH if at - last < _CLUSTER else _MISMATCH), at
            if 2 * at - lost < best - _DROP:
                return best_length, best
    if 2 * room - lost + (_CLIP if to_the_end else 0) > best:
        return room, 2 * room - lost
    return best_length, best


@kernel
def _scan(finder: Finder, end: int, gap: Gap, step: int) -> int:
    """Seek a word of the gap beside the piece before (step 1), or beside the one after or the mate (2)."""
    width, low, count = min(gap.stop - gap.start, 16), gap.before - _INDEL_WINDOW, 2 * _INDEL_WINDOW
    offset = min(gap.start + 6, gap.stop - width)
    if step == 2 and gap.anchor != NOWHERE:
        width, low, count = min(gap.stop - offset, WORD), gap.anchor - finder.insert, finder.insert
    elif step == 2:
        offset, low = max(gap.stop - width - 6, gap.start), gap.after - _INDEL_WINDOW
    if low > end:
        return 0
    word, fewest, found = word_at(finder.reads, gap.origin + offset), width // 4 + 1, 0
    for place in range(low + offset, low + offset + count):
        if room_after(place, end) >= width:
            wrong = i64(popcount(mismatches(word, word_at(finder.text, place), width)))
            if wrong < fewest:
                fewest, found = wrong, 1
                finder.candidates[0, 0], finder.candidates[0, 1] = offset, place - offset
    return found


@kernel
def look_up(finder: Finder, words: Array, origin: int, offset: int, last: int) -> int:
    """Candidates from a group of seeds that starts at `offset`, and goes no further than `last`."""
    chosen = sampled(words, origin + offset, finder.table.sparsity) & (2 << min(last - offset, GROUP - 1)) - 1
    count = 0
    while chosen and count == 0:
        at, chosen = offset + trailing_zeros(chosen), chosen & chosen - 1
        bucket, key = key_at(finder.table, words, origin + at)
        slots = hits(finder.table, bucket, key)
        while slots:
            place, slots = hit_place(finder.table, bucket, key, trailing_zeros(slots)), slots & slots - 1
            finder.candidates[count, 0], finder.candidates[count, 1], count = at, place - at, count + 1
    return count


@kernel
def _cost(finder: Finder, end: int, gap: Gap, diagonal: int) -> int:
    if gap.before == NOWHERE and gap.after == NOWHERE:
        return _MATE if 0 <= gap.anchor - diagonal <= finder.insert else start_cost(end)
    shift = min(abs(diagonal - gap.before), abs(diagonal - gap.after))
    return _MOVE + (2 * (63 - leading_zeros(shift | 1)) if shift < NEAREST else start_cost(end))


@kernel
def best_piece(finder: Finder, end: int, gap: Gap) -> tuple[int, int, int, int]:
    """Its gain, which is 0 if there is none, its offsets and its diagonal."""
    gain = first = stop = step = tries = i64(0)
    diagonal, flawless = NOWHERE, False
    offset, last = max(gap.start + SHORTEST_PIECE - K, 0), min(gap.stop - SHORTEST_PIECE, gap.length - K)
    while step < 3 or (offset <= last and tries < finder.tries and not flawless):
        count = 0
        if step == 0:
            finder.candidates[0, 0], finder.candidates[0, 1] = gap.length >> 1, gap.hint
            count = i64(gap.hint != NOWHERE)
        elif step >= 3:
            count, offset = look_up(finder, finder.reads, gap.origin, offset, last), offset + GROUP
            tries += gain > 0
        elif not (flawless and 0 <= gap.anchor - diagonal <= finder.insert):
            count = _scan(finder, end, gap, step)
        step += 1
        for row in range(count):
            at, candidate = max(finder.candidates[row, 0], gap.start), finder.candidates[row, 1]
            if candidate == diagonal or room_after(candidate + at, end) < 0:
                continue
            worth = left = right = i64(0)
            for sign in (-1, 1):
                room = gap.stop - at if sign > 0 else at - gap.start
                room = min(room, room_after(sign * (candidate + at), end))
                whole = room == (gap.length - at if sign > 0 else at)
                reach, more = _reach(finder, sign * (gap.origin + at), sign * (candidate + at), room, whole)
                left, right, worth = right, reach, worth + more
            net = worth - _cost(finder, end, gap, candidate)
            if net > gain:
                gain, first, stop, diagonal = net, at - left, at + right, candidate
                flawless = worth >= 2 * (gap.stop - gap.start) - _MISMATCH
    return gain, first, stop, diagonal
