"""The cheapest way past a mismatch, by old edges or new ones: a best-first search of a few paths."""

import numpy as np

from cdnazip.engines.walks.graph import (
    LITERAL,
    LONGEST_LITERAL,
    RUN,
    SUBSTITUTION,
    insert_length,
    insert_of,
    is_ghost,
    literal,
    octave,
    source_of,
    target_of,
)
from cdnazip.engines.walks.search.trail import Trail, list_halves, room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, join, load, mask_bits, splat, trailing_zeros, u64
from cdnazip.sequence.packed import agreement, word_at

# A path ends at a mismatch. Its row holds that place in query and text, the bases matched since its last
# edge, its cost, the path that it extends, its last edge (with 0 as the half if that is new), and whether it
# is still to be extended. Path 0 is empty.
AT, PLACE, MATCHED, COST, BEFORE, HALF, SOURCE, TARGET, INSERT, _OPEN = range(10)
PATH_COLUMNS, MOST_PATHS = 10, 96

_SETTLED = 32  # bases that must match before a path is believed
_LOOKAHEAD = 128
_LOOKBACK = 64  # an old edge may leave this far before the mismatch, where both ways read alike
_LONGEST_DELETION = 32
_ANCHOR = (1 << 2 * 10) - 1  # the bases that must match after a new insertion or deletion
_SHIFTS = np.tile(np.arange(0, 32, 2, dtype=np.uint64), 2)
_NEARBY = 64  # bases that an edge may span and not be a jump

_SUBSTITUTION_COST, _INDEL_COST = 11, 16  # of new edges
_OLD_COST, _JUMP_COST = 4, 9  # an old edge's falls with use
_BASE_WORTH, _SETTLED_BASE_WORTH = 1.2, 0.1
_GREATEST_LOSS = 30.0  # of a path that is still extended
_FINISHING, _SETTLING = 30, 1000  # what a path gains by reaching the stop, and by being believed


@kernel
def writes_query(trail: Trail, half: int, at: int, place: int) -> bool:
    """Whether an edge that leaves at or before a mismatch writes the bases that the query has there."""
    source, insert = source_of(trail.graph, half), insert_of(trail.graph, half)
    if insert & 3 == SUBSTITUTION:
        return source == place and insert == _substitution(trail, at, place)
    if insert & 3 == LITERAL:
        return insert == literal(word_at(trail.query, at - place + source), insert_length(insert))
    return insert & 3 != RUN and not is_ghost(target_of(trail.graph, half))


@kernel
def _substitution(trail: Trail, at: int, place: int) -> int:
    return (i64(word_at(trail.query, at) ^ word_at(trail.text, place)) & 3) << 2 | SUBSTITUTION


@kernel
def _anchors(words: Array, place: int, wanted: int, longest: int) -> int:
    """Bit n says that the bases `wanted` come n + 1 after `place`, for up to `longest`, at most 32."""
    near, far = word_at(words, place + min(longest, 1)), word_at(words, place + min(longest, 17))
    ahead = join(splat(near, 16), splat(far, 16)) >> load(_SHIFTS, 0, 32)
    return mask_bits((ahead ^ wanted) & _ANCHOR == 0) & (1 << longest) - 1


@kernel
def _extend(
    trail: Trail, paths: Array, count: int, before: int, stop: int, edge: tuple[int, int, int, int], cost: int
) -> int:
    """Add the path that goes on by this edge, if it gets further. Returns the new count of paths."""
    half, source, target, insert = edge
    last = paths[u64(before)]
    at = last[AT] - (last[PLACE] - source) + insert_length(insert)
    if at > stop or count == MOST_PATHS:
        return count
    most = min(min(stop, last[AT] + _LOOKAHEAD) - at, room(trail, target))
    matched = agreement(trail.query, at, trail.text, target, most)
    at, place, cost = at + matched, target + matched, cost + last[COST]
    if at <= last[AT]:
        return count
    for number in range(1, count):
        other = paths[u64(number)]
        if other[AT] == at and other[PLACE] == place and other[COST] <= cost:
            return count
    path = paths[u64(count)]
    path[AT], path[PLACE], path[MATCHED], path[COST], path[BEFORE] = at, place, matched, cost, before
    path[HALF], path[SOURCE], path[TARGET], path[INSERT] = half, source, target, insert
    path[_OPEN] = min(matched, at - last[AT]) < _SETTLED and at < stop
    return count + 1


@kernel
def _branch(trail: Trail, paths: Array, count: int, path: int, stop: int) -> int:
    """Extend a path by the old edges, then a substitution, then indels, until one kind gets well past."""
    graph, at, place = trail.graph, paths[path, AT], paths[path, PLACE]
    first, left, ahead = count, room(trail, place), word_at(trail.query, at)
    listed = list_halves(trail, place - min(paths[path, MATCHED], _LOOKBACK), place)
    furthest, scanned, has_substituted, indels = at, 0, False, i64(0)
    while True:  # one loop, so that `_extend` is compiled once
        if scanned < listed:
            source, old = element(trail.rows, 2 * scanned), element(trail.rows, 2 * scanned + 1)
            target, scanned = target_of(graph, old), scanned + 1
            if not writes_query(trail, old, at, place):
                continue
            edge = old, source, target, insert_of(graph, old)
            cost = max(_OLD_COST - (octave(i64(element(trail.uses, old >> 1))) >> 1), 1)
            cost += _JUMP_COST * (abs(target - source) > _NEARBY)
        elif not has_substituted:
            if not left or furthest >= min(at + _SETTLED // 2, stop):
                return count
            edge, cost = (i64(0), place, place + 1, _substitution(trail, at, place)), _SUBSTITUTION_COST
            has_substituted, indels = True, -1
        else:
            if indels < 0 and furthest < min(at + _SETTLED, stop):
                longest = min(stop - at - 1, LONGEST_LITERAL)
                indels = _anchors(trail.query, at, word_at(trail.text, place), longest) << _LONGEST_DELETION
                indels |= _anchors(trail.text, place, ahead, min(left - 1, _LONGEST_DELETION))
            if indels <= 0:
                return count
            length, indels = trailing_zeros(indels) + 1, indels & indels - 1
            if length <= _LONGEST_DELETION:
                edge, cost = (i64(0), place, place + length, i64(0)), _INDEL_COST + octave(length)
            else:
                length -= _LONGEST_DELETION
                edge, cost = (i64(0), place, place, literal(ahead, length)), _INDEL_COST + 2 * length
        count = _extend(trail, paths, count, path, stop, edge, cost)
        furthest = max(furthest, paths[count - 1, AT]) if count > first else at


@kernel
def best_detour(trail: Trail, paths: Array, at: int, place: int, matched: int, stop: int) -> int:
    """The best path from a mismatch that follows `matched` bases, or 0 if none pays."""
    root, count = paths[0], i64(1)
    root[AT], root[PLACE], root[MATCHED], root[COST] = at, place, matched, 0
    path = best = i64(0)
    best_gain, settled_cost = 0.0, 1 << 20
    for _ in range(trail.effort.branchings):
        paths[path, _OPEN], known, count = 0, count, _branch(trail, paths, count, path, stop)
        for number in range(known, count):
            each = paths[u64(number)]
            gain = _BASE_WORTH * (each[AT] - at) - each[COST] + _FINISHING * (each[AT] == stop)
            if not each[_OPEN]:
                settled_cost = min(settled_cost, each[COST])
                if gain >= 0:  # of settled paths the cheapest is best, unless another matches much further
                    gain = _SETTLING + _SETTLED_BASE_WORTH * (each[AT] - at) - each[COST]
            if gain > best_gain:
                best, best_gain = number, gain
        path, promise = 0, -_GREATEST_LOSS
        for number in range(1, count):
            each = paths[u64(number)]
            gain = _BASE_WORTH * (each[AT] - at) - each[COST]
            if each[_OPEN] and each[COST] < settled_cost and gain > promise:
                path, promise = number, gain
        if not path:
            break
    return best
