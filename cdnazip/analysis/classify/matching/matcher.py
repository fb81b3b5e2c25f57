"""Matches a batch of queries with all the classes. Each result depends on its own query alone."""

import math
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.letters import GRADES, UNGRADED, Queries
from cdnazip.analysis.classify.matching.alignment import Alignment, align, new_alignment
from cdnazip.analysis.classify.matching.anchors import OWNERS, SHORT, Anchors, find_anchors, new_anchors
from cdnazip.analysis.classify.matching.index import Index
from cdnazip.analysis.classify.matching.inserts import insert_of
from cdnazip.analysis.classify.matching.likelihood import (
    KINSHIPS,
    MEMBER,
    RELATIVE,
    Tally,
    add_gains,
    add_unaligned,
    log_ratio,
    new_tally,
)
from cdnazip.analysis.classify.matching.piece import PIECE, Piece, fill_piece, is_reversed, new_piece
from cdnazip.analysis.classify.matching.shortlist import least_score
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import Array, f64, i64, popcount, splat, store
from cdnazip.sequence.packed import WORD
from cdnazip.sequence.records import offsets_of

# Matches.pairs, and the first two for Matches.unmatched: log2 of the query's chance over its chance by its
# own composition. Then the bases that are aligned, and the places in the class that match as well.
AS_MEMBER, AS_RELATIVE, ALIGNED, COPIES = range(4)
_GAINS = KINSHIPS * LANES
_LEAST_GAIN = 6.0  # bits; a class that gains less is not matched
# A gene that more than a few distant classes share, such as rRNA, is likely to be near in a foreign species
# too. A class is distant if it is so far behind the best, for each base or as a share of all its gain.
_FEW, _DISTANT_BITS, _DISTANT_SHARE = 2.5, 0.35, 0.3
# What a relative then gains in a read of so many bases as those classes double, and its power of a
# greater length. A shorter read gains no less, since a relative matches it exactly all the more often.
_READ, _BITS_A_DOUBLING, _MOST_BITS, _GROWTH = 150, 1.5, 5.5, 0.9
# Among many indels, one alignment overstates a difference between strains, which others would explain away.
# So much of a small lead is not believed, for each bit a base that a long query's errors cost.
_DOUBT, _DOUBTED_BITS = 0.65, 20.0


class Matches(NamedTuple):
    """A *pair* is a query and a class that it matches."""

    offsets: Array  # int64 [query + 1], into the pairs
    classes: Array  # int64 [pair]
    pairs: Array  # float64 [pair, 4]
    unmatched: Array  # float64 [query, 2]: under any other class
    bits: Array  # float64 [query]: by its own composition
    bases: Array  # int64 [query]


class _Scratch(NamedTuple):
    piece: Piece
    anchors: Anchors
    alignment: Alignment
    gains: Array  # float64 [class + 1, kinship, noise]; the last stays zero
    aligned: Array  # int64 [class]
    copies: Array  # int64 [class]: the fewest in any piece, or 0 if the class is not in `touched`
    touched: Array  # int64
    scores: Array  # int64: of the anchors' owners
    unaligned: Array  # float64 [kinship]
    tally: Tally


def match(index: Index, queries: Queries) -> Matches:
    classes, count = len(index.firsts), len(queries.spans)
    scratch = _Scratch(
        new_piece(),
        new_anchors(classes),
        new_alignment(),
        aligned_zeros((classes + 1, KINSHIPS, LANES), f64),
        np.zeros(classes, i64),
        np.zeros(classes, i64),
        np.zeros(classes, i64),
        np.zeros(classes, i64),
        np.zeros(KINSHIPS),
        new_tally(),
    )
    sizes, unmatched = np.zeros(count, i64), np.zeros((count, 2))
    bits, bases, room = np.zeros(count), np.zeros(count, i64), 2 * count + 4 * classes
    owners, pairs, done = [np.empty(0, i64)], [np.empty((0, 4))], 0
    while done < count:
        found = Matches(sizes, np.empty(room, i64), np.empty((room, 4)), unmatched, bits, bases)
        first, done = done, _match_queries(index, scratch, queries, done, found)
        used = sizes[first:done].sum()
        owners.append(found.classes[:used])
        pairs.append(found.pairs[:used])
    return Matches(offsets_of(sizes), np.concatenate(owners), np.concatenate(pairs), unmatched, bits, bases)


@kernel
def _match_queries(index: Index, scratch: _Scratch, queries: Queries, first: int, found: Matches) -> int:
    """Go on until `found` may have no room for a query's pairs. Its `offsets` get counts, not offsets."""
    used, classes = 0, len(index.firsts)
    for query in range(first, len(queries.spans)):
        if used + classes > len(found.classes):
            return query
        touched, passed_over, is_graded = 0, 0, False
        for kinship in range(KINSHIPS):
            scratch.unaligned[kinship] = 0
        for mate in range(queries.spans.shape[1]):
            letters = queries.letters[queries.spans[query, mate, 0] : queries.spans[query, mate, 1]]
            reverse, pieces = is_reversed(letters), (len(letters) + PIECE - 1) // PIECE
            for number in range(pieces):
                start = len(letters) * number // pieces
                size = len(letters) * (number + 1) // pieces - start
                fill_piece(scratch.piece, letters, reverse, start, size)
                is_graded |= _count_bases(scratch.piece, size, found, query)
                low, high = insert_of(scratch.piece, size) if size <= SHORT else (0, size)
                if 0 < high - low < size:
                    fill_piece(scratch.piece, letters, reverse, low, high - low)
                if low < high:
                    touched, others = _match_piece(index, scratch, high - low, touched)
                    passed_over = max(passed_over, others)
        is_short = found.bases[query] <= SHORT * queries.spans.shape[1]
        for row in range(-1, touched):
            owner = classes if row < 0 else scratch.touched[row]
            ratios = found.unmatched[query] if row < 0 else found.pairs[used]
            for column, kinship in ((AS_MEMBER, MEMBER), (AS_RELATIVE, RELATIVE)):
                ratios[column] = log_ratio(
                    scratch.gains[owner], scratch.unaligned, kinship, is_graded, is_short
                )
            if row < 0:
                continue
            found.classes[used] = owner
            ratios[ALIGNED], ratios[COPIES] = scratch.aligned[owner], scratch.copies[owner]
            if ratios[AS_MEMBER] > found.unmatched[query, AS_MEMBER] + _LEAST_GAIN:
                found.offsets[query] += 1
                used += 1
            scratch.aligned[owner] = scratch.copies[owner] = 0
            store(scratch.gains, owner * _GAINS, splat(f64(0), _GAINS))
        if found.offsets[query] > 1:
            own = found.pairs[used - found.offsets[query] : used]
            _compare_classes(own, passed_over, found.bits[query] / found.bases[query], is_short)
    return len(queries.spans)


@kernel
def _compare_classes(pairs: Array, passed_over: int, bits_a_base: float, is_short: bool) -> None:
    """Correct a query's pairs for what no one of them can know. Other classes were too far to align."""
    best = 0
    for pair in range(len(pairs)):
        best = pair if pairs[pair, AS_MEMBER] > pairs[best, AS_MEMBER] else best
    aligned, gain, sharers = pairs[best, ALIGNED], pairs[best, AS_MEMBER], 1.0 + passed_over
    for pair in range(len(pairs)):
        if pairs[pair, AS_MEMBER] < gain - min(_DISTANT_BITS * aligned, _DISTANT_SHARE * gain):
            sharers += min(pairs[pair, ALIGNED] / aligned, 1.0)
    conserved = min(_BITS_A_DOUBLING * math.log2(max(sharers / _FEW, 1.0)), _MOST_BITS)
    doubt = 0.0 if is_short else _DOUBT * min(max(bits_a_base - gain / aligned, 0.0), 1.0)
    for pair in range(len(pairs)):
        lift = doubt * min(gain - pairs[pair, AS_MEMBER], _DOUBTED_BITS)
        pairs[pair, AS_MEMBER] += lift
        pairs[pair, AS_RELATIVE] += lift + conserved * max(aligned / _READ, 1.0) ** _GROWTH


@kernel
def _count_bases(piece: Piece, size: int, found: Matches, query: int) -> bool:
    """Return whether any has a quality."""
    graded = 0
    for word in range((size + WORD - 1) // WORD):
        for grade in range(UNGRADED + 1, GRADES):
            graded |= piece.grades[word, grade]
        known = min(size - word * WORD, WORD) - popcount(piece.grades[word, 0])
        found.bases[query] += known
        found.bits[query] += known * piece.worths[word]
    return graded != 0


@kernel
def _match_piece(index: Index, scratch: _Scratch, size: int, touched: int) -> tuple[int, int]:
    """Return how many classes are now in `touched`, and how many were passed over."""
    piece, anchors = scratch.piece, scratch.anchors
    add_unaligned(piece, size, scratch.unaligned)
    find_anchors(anchors, index, piece, size)
    least, passed_over = least_score(anchors, index, piece, size, scratch.scores), 0
    for number in range(anchors.counts[OWNERS]):
        owner = anchors.owners[number]
        if scratch.scores[number] < least and scratch.copies[owner] == 0:
            passed_over += 1
            continue
        copies = align(scratch.alignment, anchors, index, piece, size, owner)
        if copies:
            if scratch.copies[owner] == 0:
                scratch.touched[touched] = owner
                touched += 1
            scratch.copies[owner] = min(scratch.copies[owner] or copies, copies)
            scratch.aligned[owner] += add_gains(
                scratch.alignment, piece, size, scratch.gains[owner], scratch.tally
            )
    return touched, passed_over
