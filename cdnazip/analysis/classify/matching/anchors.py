"""Anchors: seeds that a piece shares with a class, and whose surroundings agree too.

A *diagonal* is the place in the text that faces the piece's first base. A short piece has one anchor on
each diagonal, ranked by its mismatches. A long one drifts across diagonals, so its anchors are ranked by
how many seeds fall in their band of diagonals.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.matching.index import SPARE_ENTRIES, Index, owner_of, place_of, seed_at
from cdnazip.analysis.classify.matching.piece import PIECE, Piece, mismatches
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, prefetch, trailing_zeros, u64
from cdnazip.sequence.packed import MARGIN, WORD, agreement, word_at

SHORT = 320  # bases
NO_ANCHOR = -1
AT, DIAGONAL, BAND, NEXT = range(4)  # Anchors.rows
_STAMP, KEY, RANK, _LAST_AT = range(4)  # Anchors.bands
# Anchors.counts. The last three are a short piece's fewest mismatches, the class that has them, and the class
# whose copies of a seed were too many to follow, or _NO_CLASS or _SEVERAL.
_PIECES, _ROWS, OWNERS, _FEWEST, _LEADER, _THINNED = range(6)
_NO_CLASS, _SEVERAL = -1, -2

_BAND_BITS = 7
_SPACING = 64  # bases between the anchors of one band
_SURROUNDINGS = 2 * WORD
_RIVALRY = 2  # a class with so many mismatches more than the best must not be missed
_EVERY_SEED = 2  # the attempt after those on the even groups and the odd
_CROWD = 48  # entries in a bucket, beyond two for each class
_OF_A_CROWD = 12  # entries taken for each class
_SEEDS, _HITS = 160, 512  # that are fetched together


class Anchors(NamedTuple):
    rows: Array  # int64 [anchor, 4]; each class's are a linked list
    heads: Array  # int64 [class]
    owners: Array  # int64: the classes that have anchors
    bands: Array  # int64 [slot, 4]: a hash table, whose slots are empty unless stamped with this piece
    counts: Array  # int64
    seeds: Array  # int64 [seed, 3]: where in the piece, bucket and tag
    hits: Array  # int64: a row of the entries << 16 | the seed, and then the place << 16 | where in the piece


def new_anchors(classes: int) -> Anchors:
    rows = 4096 + 48 * classes
    return Anchors(
        np.empty((rows, 4), i64),
        np.full(classes, NO_ANCHOR, i64),
        np.zeros(classes, i64),
        np.zeros((2 << rows.bit_length(), 4), i64),
        np.zeros(6, i64),
        np.empty((PIECE, 3), i64),
        np.empty(_HITS + _CROWD + (_OF_A_CROWD + 2) * classes, i64),
    )


@kernel
def find_anchors(anchors: Anchors, index: Index, piece: Piece, size: int) -> None:
    """A short piece first tries groups of seeds that do not overlap, each of which meets every phase of the
    stride. A mismatch spoils one group, so if the best diagonal has few, its rivals have been found too.
    A seed that is too common to follow everywhere may hide a rival, unless only the leader has so many."""
    counts = anchors.counts
    for number in range(counts[OWNERS]):
        anchors.heads[anchors.owners[number]] = NO_ANCHOR
    counts[_PIECES] += 1
    counts[_ROWS], counts[OWNERS], counts[_FEWEST] = 0, 0, size
    counts[_LEADER] = counts[_THINNED] = _NO_CLASS
    group, groups, crowded = index.span + index.stride - 1, 0, 0
    for attempt in range(0 if size <= SHORT else _EVERY_SEED, _EVERY_SEED + 1):
        count, is_last = 0, attempt == _EVERY_SEED
        for first in range(0 if is_last else attempt * group, 1 if is_last else size - group + 1, 2 * group):
            groups += 1
            for at in range(first, size - index.span + 1 if is_last else first + index.stride):
                bucket, tag = seed_at(index, piece.words, MARGIN + at)
                anchors.seeds[count, 0], anchors.seeds[count, 1], anchors.seeds[count, 2] = at, bucket, tag
                prefetch(index.starts, bucket)
                count += 1
        crowded += _follow_seeds(anchors, index, piece, size, count)
        if counts[_FEWEST] + _RIVALRY < groups - crowded * i64(counts[_THINNED] != counts[_LEADER]):
            break


@kernel
def _follow_seeds(anchors: Anchors, index: Index, piece: Piece, size: int, count: int) -> int:
    """Return how many of the seeds were too common to follow everywhere.

    Each loop fetches what the next one reads, and seldom branches on what it has fetched itself.
    """
    seeds, hits = anchors.seeds, anchors.hits
    seed = fetched = crowded = 0
    while seed < count:
        for ahead in range(fetched, min(seed + _SEEDS, count)):
            prefetch(index.entries, element(index.starts, seeds[ahead, 1]))
            prefetch(index.entries, element(index.starts, seeds[ahead, 1]) + SPARE_ENTRIES - 1)
        fetched, found = min(seed + _SEEDS, count), i64(0)
        while seed < fetched and found < _HITS:
            low, high = (
                i64(element(index.starts, seeds[seed, 1])),
                i64(element(index.starts, seeds[seed, 1] + 1)),
            )
            if high - low > _CROWD + 2 * len(index.firsts):
                found, crowded = _sample_crowd(anchors, index, seed, low, high, found), crowded + 1
            else:
                found = _note_hits(anchors, index, seed, low, high, found)
            seed += 1
        for hit in range(found):
            entry, own = i64(element(index.entries, hits[hit] >> 16)), hits[hit] & 0xFFFF
            place = place_of(index, entry)
            prefetch(index.words, (place - WORD + 8) // WORD)
            prefetch(index.words, (place + 2 * WORD) // WORD)
            place = -place - index.span if (entry ^ element(seeds, 3 * own + 2)) & 1 else place
            hits[hit] = place << 16 | element(seeds, 3 * own)
        for hit in range(found):
            _take_hit(
                anchors, index, piece, size, hits[hit] & 0xFFFF, (hits[hit] >> 16) - (hits[hit] & 0xFFFF)
            )
    return crowded


@kernel
def _note_hits(anchors: Anchors, index: Index, seed: int, low: int, high: int, found: int) -> int:
    while True:
        others = (load(index.entries, low, SPARE_ENTRIES) ^ anchors.seeds[seed, 2]) & (
            1 << index.tag_bits
        ) - 2
        alike = mask_bits(others == 0) & (1 << min(high - low, SPARE_ENTRIES)) - 1
        anchors.hits[u64(found)] = low + trailing_zeros(alike | 1 << SPARE_ENTRIES) << 16 | seed
        found += i64(alike != 0)
        alike &= alike - 1
        while alike:
            anchors.hits[u64(found)] = low + trailing_zeros(alike) << 16 | seed
            found, alike = found + 1, alike & alike - 1
        low += SPARE_ENTRIES
        if low >= high:
            return found


@kernel
def _sample_crowd(anchors: Anchors, index: Index, seed: int, low: int, high: int, found: int) -> int:
    """Every class keeps its say."""
    while low < high:
        owner = owner_of(index, place_of(index, index.entries[low]))
        end = _end_of_class(index, owner, low, high)
        step = (end - low - 1) // _OF_A_CROWD + 1
        if step > 1 and anchors.counts[_THINNED] != owner:
            anchors.counts[_THINNED] = owner if anchors.counts[_THINNED] == _NO_CLASS else _SEVERAL
        for row in range(low + seed % step, end, step):
            anchors.hits[u64(found)] = row << 16 | seed
            found += i64((i64(index.entries[row]) ^ anchors.seeds[seed, 2]) & (1 << index.tag_bits) - 2 == 0)
        low = end
    return found


@kernel
def _end_of_class(index: Index, owner: int, low: int, high: int) -> int:
    """The first entry after `low` that is another class's."""
    end = index.ends[owner] + 3 & -4
    if place_of(index, index.entries[high - 1]) < end:
        return high
    low += 1
    while low < high:
        middle = (low + high) >> 1
        if place_of(index, index.entries[middle]) < end:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _compare(index: Index, piece: Piece, diagonal: int, start: int, end: int) -> tuple[int, int]:
    """The mismatches, and a rank to which words that do not match, such as an adapter's, add no noise.
    A simple repeat adds little, since a longer one may lie anywhere."""
    count, rank = 0, 0.0
    for at in range(start, end, WORD):
        difference = word_at(piece.words, MARGIN + at) ^ word_at(index.words, diagonal + at)
        own = mismatches(difference, end - at)
        count, rank = (
            count + own,
            rank + max(min(end - at, WORD) - 2 * own, 0) * element(piece.worths, at // WORD),
        )
    return count, i64(rank)


@kernel
def _is_promising(index: Index, piece: Piece, size: int, at: int, diagonal: int) -> bool:
    """Either the surroundings agree by half, or the seed is whole, as it is between close indels."""
    start = max(min(at - (_SURROUNDINGS - index.span) // 2, size - _SURROUNDINGS), 0)
    end = min(start + _SURROUNDINGS, size)
    if 2 * _compare(index, piece, diagonal, start, end)[0] <= end - start - index.weight:
        return True
    run = agreement(piece.words, MARGIN + at, index.words, diagonal + at, min(size - at, WORD))
    if run < index.span:
        return False
    return (
        run + agreement(piece.words, -MARGIN - at, index.words, -diagonal - at, min(at, WORD))
        >= index.rare_run
    )


@kernel
def text_room(index: Index, owner: int, place: int) -> int:
    """How many of the class's bases lie ahead."""
    return index.ends[owner] - place if place > 0 else -place - index.firsts[owner]


@kernel
def _take_hit(anchors: Anchors, index: Index, piece: Piece, size: int, at: int, diagonal: int) -> None:
    bands, counts = anchors.bands, anchors.counts
    key = diagonal if size <= SHORT else diagonal >> _BAND_BITS
    slot = u64(key) * u64(0x9E3779B97F4A7C15) >> u64(32) & u64(len(bands) - 1)
    while bands[slot, _STAMP] == counts[_PIECES] and bands[slot, KEY] != key:
        slot = slot + u64(1) & u64(len(bands) - 1)
    is_known = bands[slot, _STAMP] == counts[_PIECES]
    if is_known:
        if size <= SHORT:
            return
        bands[slot, RANK] += 1
        if at < bands[slot, _LAST_AT] + _SPACING:
            return
    if not _is_promising(index, piece, size, at, diagonal):
        return
    place = diagonal + at
    owner = owner_of(index, place if place > 0 else -place - 1)
    is_first = anchors.heads[owner] == NO_ANCHOR
    ahead, behind = text_room(index, owner, place), text_room(index, owner, -place)
    # The last rows are kept for classes that have no anchor yet.
    if min(ahead, behind) < 0 or (counts[_ROWS] >= len(anchors.rows) - len(anchors.heads) and not is_first):
        return
    if not is_known:
        bands[slot, _STAMP], bands[slot, KEY], bands[slot, RANK] = counts[_PIECES], key, 1
    if size <= SHORT:
        start, end = max(at - behind, 0), min(at + ahead, size)
        distance, rank = _compare(index, piece, diagonal, start, end)
        bands[slot, RANK], distance = 1 + rank, distance + size - (end - start)
        if distance < counts[_FEWEST]:
            counts[_FEWEST], counts[_LEADER] = distance, owner
    if is_first:
        anchors.owners[counts[OWNERS]] = owner
        counts[OWNERS] += 1
    row = anchors.rows[counts[_ROWS]]
    row[AT], row[DIAGONAL], row[BAND], row[NEXT] = at, diagonal, i64(slot), anchors.heads[owner]
    bands[slot, _LAST_AT], anchors.heads[owner] = at, counts[_ROWS]
    counts[_ROWS] += 1
