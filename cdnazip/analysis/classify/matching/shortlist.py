"""Which classes are worth aligning, when a piece has anchors in very many, as a gene does among its kind.

The anchors give each class a rough score that an indel does not upset. A class that is far behind the best,
and behind many others too, could not change the call.
"""

from cdnazip.analysis.classify.matching.anchors import (
    BAND,
    DIAGONAL,
    KEY,
    NEXT,
    NO_ANCHOR,
    OWNERS,
    RANK,
    SHORT,
    Anchors,
)
from cdnazip.analysis.classify.matching.index import Index
from cdnazip.analysis.classify.matching.piece import Piece, mismatches
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64
from cdnazip.sequence.packed import MARGIN, WORD, word_at

_ALWAYS = 64  # classes
_MOST_IN_A_WORD = 10  # mismatches; a word with more may only have an indel
_NEAR_MISMATCHES = 12  # more than the best class has, in a short piece
_NEAR_SHARE = 0.4  # of the best class's seeds, in a long one


@kernel
def least_score(anchors: Anchors, index: Index, piece: Piece, size: int, scores: Array) -> int:
    """Score each of the anchors' `owners`, and return what it takes to be aligned."""
    count, best = anchors.counts[OWNERS], i64(0)
    if count <= _ALWAYS:
        return 0
    for number in range(count):
        first = anchors.heads[anchors.owners[number]]
        scores[number] = (
            _agreement_by_words(anchors, index, piece, size, first)
            if size <= SHORT
            else _seeds_along_a_drift(anchors, first)
        )
        best = max(best, scores[number])
    low, high = i64(0), best - _NEAR_MISMATCHES if size <= SHORT else i64(best * _NEAR_SHARE)
    while low < high:
        middle, passing = (low + high + 1) >> 1, 0
        for number in range(count):
            passing += i64(element(scores, number) >= middle)
        low, high = (middle, high) if passing >= _ALWAYS else (low, middle - 1)
    return low


@kernel
def _agreement_by_words(anchors: Anchors, index: Index, piece: Piece, size: int, first: int) -> int:
    """Each word counts on whichever of the class's diagonals suits it best."""
    score, end = i64(0), len(index.words) * WORD - MARGIN
    for at in range(0, size, WORD):
        fewest, row, ours = i64(_MOST_IN_A_WORD), first, word_at(piece.words, MARGIN + at)
        while row != NO_ANCHOR and fewest:
            place = anchors.rows[row, DIAGONAL] + at
            if WORD <= abs(place) <= end:
                fewest = min(fewest, mismatches(ours ^ word_at(index.words, place), size - at))
            row = anchors.rows[row, NEXT]
        score += _MOST_IN_A_WORD - fewest
    return score


@kernel
def _seeds_along_a_drift(anchors: Anchors, first: int) -> int:
    """Those in the class's best band, and in the better one beside it."""
    bands, best, row = anchors.bands, anchors.rows[first, BAND], first
    while row != NO_ANCHOR:
        band, row = anchors.rows[row, BAND], anchors.rows[row, NEXT]
        best = band if bands[band, RANK] > bands[best, RANK] else best
    beside, row = i64(0), first
    while row != NO_ANCHOR:
        band, row = anchors.rows[row, BAND], anchors.rows[row, NEXT]
        if abs(bands[band, KEY] - bands[best, KEY]) == 1:
            beside = max(beside, bands[band, RANK])
    return bands[best, RANK] + beside
