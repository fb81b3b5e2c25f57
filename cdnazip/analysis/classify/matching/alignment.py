"""Aligns a piece with one class, outwards from its best anchors, and notes what befell each base.

Runs of matches and lone substitutions are read off packed words. Anything else goes through a band of
dynamic programming, one vector to a row.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.matching.anchors import (
    AT,
    BAND,
    DIAGONAL,
    NEXT,
    NO_ANCHOR,
    RANK,
    SHORT,
    Anchors,
    text_room,
)
from cdnazip.analysis.classify.matching.index import Index
from cdnazip.analysis.classify.matching.piece import PIECE, Piece, mismatches
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    element,
    i64,
    load,
    mask_bits,
    maximum,
    most,
    permutation,
    splat,
    store,
    trailing_zeros,
    u8,
    u64,
    where,
)
from cdnazip.sequence.packed import MARGIN, WORD, agreement, word_at

# A base's fate. A substitution is SUBSTITUTED + 3 * (its place in the text modulo 3) + its *change*, which
# is the XOR of the two bases, less one.
UNALIGNED, MATCHED, SUBSTITUTED, INSERTED, ALSO_INSERTED = 0, 1, 2, 11, 12
FATE_BITS = 15
BY_A_DELETION, BY_A_LONG_DELETION = 16, 32  # added to the fate of a base beside one

_MATCH, _MISMATCH, _GAP = 2, -3, -5  # scores, which are roughly bits
_END_BONUS = 12  # for reaching the end, so that errors near it are not cut off
_DROP = 36  # an alignment ends where its score falls so far
_LANES, _CENTRE = 32, 16  # diagonals in the band
_ROWS, _KEPT_ROWS = 96, 64  # the rest only look ahead
_LOOK_AHEAD = 16  # bases that tell a lone substitution from an indel
_NO_PATH, _NO_BASE = -9999, 4
_NEARBY, _NEARBY_BITS = 1024, 12.0  # an alignment so near the last one's diagonal pays only this to start
_PARTIAL_BITS = 16.0  # unrelated genomes share far more short stretches than chance would give them
_LEAST_GAIN = 8  # of an alignment's score over what it pays to start
_BASES_A_TRY = 128

_i16 = np.int16
_FIRST_ROW = np.array([_GAP * (k - _CENTRE) if k >= _CENTRE else _NO_PATH for k in range(_LANES)], _i16)
_from_next = permutation(range(1, _LANES + 1))
_back_1, _back_2, _back_4, _back_8 = (permutation(range(_LANES - n, 2 * _LANES - n)) for n in (1, 2, 4, 8))


class Alignment(NamedTuple):
    fates: Array  # uint8 [base]
    tolls: Array  # float64 [word]: bits paid by the alignments that start in it
    scores: Array  # int16 [row, lane]: after `row` bases of the piece and `row + lane - _CENTRE` of the text
    theirs: Array  # int16: the text's bases, from _CENTRE
    ours: Array  # int16


def new_alignment() -> Alignment:
    return Alignment(
        aligned_zeros(PIECE + WORD, u8),
        np.zeros(PIECE // WORD),
        aligned_zeros((_ROWS + 1, _LANES), _i16),
        np.full(_ROWS + 2 * _LANES, _NO_BASE, _i16),
        np.zeros(_ROWS + WORD, _i16),
    )


@kernel
def align(alignment: Alignment, anchors: Anchors, index: Index, piece: Piece, size: int, owner: int) -> int:
    """Fill in `fates` and `tolls`. Return in how many places the class matches so well, or 0 if in none."""
    fates = alignment.fates
    for word in range((size + WORD - 1) // WORD):
        store(fates, word * WORD, splat(u8(UNALIGNED), WORD))
        alignment.tolls[word] = 0
    copies = last_diagonal = 0
    for _ in range(2 + size // _BASES_A_TRY):
        best, ties = _best_free_anchor(anchors, owner, fates)
        if best == NO_ANCHOR:
            break
        at, diagonal = anchors.rows[best, AT], anchors.rows[best, DIAGONAL]
        anchors.rows[best, AT] = -1
        start, place, end, score = at, diagonal + at, at, 0
        # Leftwards only to find the start. Then one pass, whose ties fall alike whatever the anchor was.
        for step in (-1, 1):
            first, room = (start, size - start) if step > 0 else (start - 1, start)
            if copies:
                room = _free_room(fates, first, step, room)
            their_room = text_room(index, owner, step * place)
            ends = _Ends(first, step, step * (MARGIN + start), step * place, room, their_room)
            ends, score = _extend(alignment, piece.words, index.words, ends)
            if step > 0:
                end = ends.first
            else:
                start, place = ends.first + 1, -ends.theirs
                _clear(fates, start, at)
        is_near = copies > 0 and abs(diagonal - last_diagonal) < _NEARBY
        toll = _NEARBY_BITS if is_near else index.place_bits + _PARTIAL_BITS * (end - start < size)
        if score < toll + _LEAST_GAIN or _worth(piece, start, end) < toll:
            _clear(fates, start, end)
            continue
        alignment.tolls[(start + end) // 2 // WORD] += toll
        copies, last_diagonal = copies or (ties if size <= SHORT else 1), diagonal
        if end - start == size:
            break
    return copies


@kernel
def _worth(piece: Piece, start: int, end: int) -> float:
    """The most bits that aligning these bases could save."""
    bits = 0.0
    for word in range(start // WORD, (end + WORD - 1) // WORD):
        bits += piece.worths[word] * (min(end, (word + 1) * WORD) - max(start, word * WORD))
    return bits


@kernel
def _clear(fates: Array, start: int, end: int) -> None:
    for base in range(start, end):
        fates[u64(base)] = UNALIGNED


@kernel
def _best_free_anchor(anchors: Anchors, owner: int, fates: Array) -> tuple[int, int]:
    """Of those not tried nor aligned yet, and how many have its rank."""
    best, best_rank, ties, row = NO_ANCHOR, 0, 0, anchors.heads[owner]
    while row != NO_ANCHOR:
        at, rank = anchors.rows[row, AT], anchors.bands[anchors.rows[row, BAND], RANK]
        if at >= 0 and rank >= best_rank and fates[at] == UNALIGNED:
            best, best_rank, ties = row, rank, ties + 1 if rank == best_rank else 1
        row = anchors.rows[row, NEXT]
    return best, ties


@kernel
def _free_room(fates: Array, first: int, step: int, room: int) -> int:
    for count in range(room):
        if fates[first + step * count] != UNALIGNED:
            return count
    return room


class _Ends(NamedTuple):
    """Where an alignment has got to. Going left is reading both sequences on their other strands."""

    first: int  # the next base of `fates`
    step: int
    ours: int  # a place
    theirs: int
    our_room: int
    their_room: int


@kernel
def _advanced(ends: _Ends, ours: int, theirs: int) -> _Ends:
    return _Ends(
        ends.first + ends.step * ours,
        ends.step,
        ends.ours + ours,
        ends.theirs + theirs,
        ends.our_room - ours,
        ends.their_room - theirs,
    )


@kernel
def _substitution(place: int, difference: int) -> int:
    return SUBSTITUTED + 3 * (place % 3) + difference - 1


@kernel
def _extend(alignment: Alignment, ours: Array, theirs: Array, start: _Ends) -> tuple[_Ends, int]:
    """Where the alignment ends, and its score."""
    ends, score, goes_on = start, 0, True
    while goes_on and min(ends.our_room, ends.their_room) > 0:
        room = min(ends.our_room, ends.their_room)
        same = agreement(ours, ends.ours, theirs, ends.theirs, room)
        lowest = ends.first if ends.step > 0 else ends.first - same + 1
        for base in range(lowest, lowest + same):
            alignment.fates[u64(base)] = MATCHED
        ends, score = _advanced(ends, same, same), score + _MATCH * same
        if same == room:
            break
        difference = word_at(ours, ends.ours) ^ word_at(theirs, ends.theirs)
        ahead = min(room - same, _LOOK_AHEAD + 1)
        if 5 * (mismatches(difference, ahead) - 1) < ahead:
            alignment.fates[ends.first] = _substitution(ends.theirs, i64(difference & u64(3)))
            ends, score = _advanced(ends, 1, 1), score + _MISMATCH
            continue
        row, goes_on = _fill_band(alignment, ours, theirs, ends)
        kept = row if row == ends.our_room or not goes_on else min(row, _KEPT_ROWS)
        lane = _trace_back(alignment, ends, row, kept)
        ends, score = _advanced(ends, kept, kept + lane - _CENTRE), score + alignment.scores[kept, lane]
    return ends, score


@kernel
def _unpack(words: Array, place: int, count: int, bases: Array) -> None:
    for start in range(0, count, WORD):
        word = word_at(words, place + start)
        for offset in range(WORD):
            bases[u64(start + offset)] = word >> u64(2 * offset) & u64(3)


@kernel
def _fill_band(alignment: Alignment, ours: Array, theirs: Array, ends: _Ends) -> tuple[int, bool]:
    """The row with the best score, and whether the alignment may go on from there."""
    rows = min(ends.our_room, _ROWS)
    known = min(ends.their_room, rows + _CENTRE)
    _unpack(ours, ends.ours, rows, alignment.ours)
    _unpack(theirs, ends.theirs, known, alignment.theirs[_CENTRE:])
    for at in range(known, rows + _CENTRE):
        alignment.theirs[_CENTRE + at] = _NO_BASE
    scores, none = load(_FIRST_ROW, 0, _LANES), splat(_i16(_NO_PATH), _LANES)
    store(alignment.scores, 0, scores)
    best = best_row = 0
    for row in range(1, rows + 1):
        same = load(alignment.theirs, row - 1, _LANES) == element(alignment.ours, row - 1)
        along = scores + where(same, splat(_i16(_MATCH), _LANES), _MISMATCH)
        scores = maximum(along, _from_next(scores, none) + _GAP)
        top = i64(most(scores)) + _END_BONUS * (row == ends.our_room)
        scores = maximum(scores, _back_1(none, scores) + _GAP)
        scores = maximum(scores, _back_2(none, scores) + 2 * _GAP)
        scores = maximum(scores, _back_4(none, scores) + 4 * _GAP)
        scores = maximum(scores, _back_8(none, scores) + 8 * _GAP)
        store(alignment.scores, row * _LANES, scores)
        if top > best:
            best, best_row = top, row
        if top < best - _DROP:
            return best_row, False
    return best_row, best_row > 0 and rows < ends.our_room


@kernel
def _trace_back(alignment: Alignment, ends: _Ends, row: int, kept: int) -> int:
    """Note the fates of the first `kept` bases on the way to the best of `row`. Return its lane there."""
    scores, last = alignment.scores, load(alignment.scores, row * _LANES, _LANES)
    lane = kept_lane = i64(trailing_zeros(mask_bits(last == most(last))))
    deleted, fate = 0, MATCHED
    while row > 0:
        score = element(scores, row * _LANES + lane)
        difference = element(alignment.theirs, row - 1 + lane) ^ element(alignment.ours, row - 1)
        next_lane = lane
        if score == element(scores, (row - 1) * _LANES + lane) + (_MISMATCH if difference else _MATCH):
            fate = (
                _substitution(ends.theirs + row - 1 + lane - _CENTRE, difference) if difference else MATCHED
            )
        elif lane == 0 or (lane < _LANES - 1 and score == scores[row - 1, lane + 1] + _GAP):
            fate, next_lane = ALSO_INSERTED if fate >= INSERTED else INSERTED, lane + 1
        else:
            deleted, lane = deleted + 1, lane - 1
            continue
        if row == 1:
            deleted += next_lane - _CENTRE
        if row <= kept:
            beside = BY_A_DELETION * (deleted > 0) + BY_A_LONG_DELETION * (deleted > 1)
            alignment.fates[u64(ends.first + ends.step * (row - 1))] = fate + beside
        row, lane, deleted = row - 1, next_lane, 0
        if row == kept:
            kept_lane = lane
    return kept_lane
