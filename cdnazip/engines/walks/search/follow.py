"""Follows a query along the text, getting past each mismatch by the cheapest edges, old or new.

Costs are rough numbers of bits. `at` is a place in the query, and `place` one in the text.
"""

from cdnazip.engines.walks.chains import first_node, next_node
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
from cdnazip.engines.walks.search.trail import STEPS, Trail, room, take_edge, take_half
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, u64
from cdnazip.sequence.packed import WORD, agreement, word_at

# A path of the search ends at a mismatch. Its row holds that place in query and text, the bases matched since
# its last edge, its cost, the path that it extends, its last edge (with 0 as the half if that is new), and
# whether it is still to be extended.
_AT, _PLACE, _MATCHED, _COST, _BEFORE, _HALF, _SOURCE, _TARGET, _INSERT, _OPEN = range(10)
PATH_COLUMNS, MOST_PATHS = 10, 96

_SETTLED = 32  # bases that must match before a path is believed
_LOOKAHEAD = 128
_SUBSTITUTION_COST, _INDEL_COST, _GREATEST_DEBT = 11, 15, 30
_BASE_WORTH, _FAR_WORTH = 1.2, 0.1
_MOST_BRANCHINGS, _CONFIRMING = 10, 20
_LOOKBACK = 40  # an old edge may leave this far before the mismatch, where both ways read alike
_LONGEST_DELETION = 32
_INDEL_MASK = (1 << 2 * 10) - 1  # bases that must match after a new insertion or deletion


@kernel
def _extend(
    trail: Trail,
    paths: Array,
    count: int,
    before: int,
    stop: int,
    cost: int,
    half: int,
    source: int,
    target: int,
    insert: int,
) -> int:
    """Add the path that goes on by this edge, if it gets further. Returns the new count of paths."""
    at = paths[before, _AT] - (paths[before, _PLACE] - source) + insert_length(insert)
    if at > stop or count == MOST_PATHS:
        return count
    matched = agreement(trail.query, at, trail.text, target, min(stop - at, room(trail, target), _LOOKAHEAD))
    at, place, cost = at + matched, target + matched, cost + paths[before, _COST]
    if at <= paths[before, _AT]:
        return count
    for other in range(1, count):
        if paths[other, _AT] == at and paths[other, _PLACE] == place and paths[other, _COST] <= cost:
            return count
    path = paths[count]
    path[_AT], path[_PLACE], path[_MATCHED], path[_COST], path[_BEFORE] = at, place, matched, cost, before
    path[_HALF], path[_SOURCE], path[_TARGET], path[_INSERT] = half, source, target, insert
    path[_OPEN] = matched < _SETTLED and at < stop
    return count + 1


@kernel
def _branch(trail: Trail, paths: Array, count: int, path: int, stop: int) -> int:
    graph, at, place, first = trail.graph, paths[path, _AT], paths[path, _PLACE], count
    ahead, left = word_at(trail.query, at), room(trail, place)
    change = i64(ahead ^ word_at(trail.text, place)) & 3
    substitution = change << 2 | SUBSTITUTION if left else 0

    # The old edges, then the substitution, then each deletion and insertion in turn.
    half = first_node(graph.sites, place - min(paths[path, _MATCHED], _LOOKBACK), place)
    while half:
        source, target, insert = source_of(graph, half), target_of(graph, half), insert_of(graph, half)
        fits = insert & 3 != RUN and not is_ghost(target)
        if insert & 3 == SUBSTITUTION:
            fits = source == place and insert == substitution
        elif insert & 3 == LITERAL:
            fits = insert == literal(word_at(trail.query, at - place + source), insert_length(insert))
        if fits:
            cost = 4 - (octave(i64(element(trail.uses, half >> 1))) >> 1) + 2 * (abs(target - source) > 64)
            count = _extend(trail, paths, count, path, stop, max(cost, 1), half, source, target, insert)
        half = next_node(graph.sites, half, place)
    for size in range(2 * _LONGEST_DELETION + 1):
        if size < 2:
            for new in range(first, count):
                if paths[new, _AT] - at >= (_SETTLED if size else 16) or paths[new, _AT] == stop:
                    return count
        length = size + 1 >> 1
        cost, target, insert = _SUBSTITUTION_COST, place + 1, substitution
        if size & 1:
            cost, target, insert = _INDEL_COST + octave(length), place + length, 0
            fits = length < left and (word_at(trail.text, target) ^ ahead) & u64(_INDEL_MASK) == 0
        elif size:
            cost, target, insert = (
                _INDEL_COST + 2 * length,
                place,
                literal(ahead, min(length, LONGEST_LITERAL)),
            )
            fits = length <= LONGEST_LITERAL and at + length < stop
            fits = (
                fits
                and (word_at(trail.query, at + length) ^ word_at(trail.text, place)) & u64(_INDEL_MASK) == 0
            )
        else:
            fits = left > 0
        if fits:
            count = _extend(trail, paths, count, path, stop, cost, 0, place, target, insert)
    return count


@kernel
def _search(trail: Trail, paths: Array, at: int, place: int, matched: int, stop: int) -> int:
    """The best path from a mismatch, or 0 if none pays."""
    root, count, worth = paths[0], 1, f32(_BASE_WORTH)
    root[_AT], root[_PLACE], root[_MATCHED], root[_COST] = at, place, matched, 0
    path = best = 0
    for _ in range(_MOST_BRANCHINGS):
        paths[path, _OPEN], count = 0, _branch(trail, paths, count, path, stop)
        best, best_gain, settled_cost = 0, f32(0), 1 << 20
        for each in range(1, count):
            gain = worth * f32(paths[each, _AT] - at) - f32(paths[each, _COST])
            gain += f32(30) if paths[each, _AT] == stop else f32(0)
            if paths[each, _MATCHED] >= _SETTLED or paths[each, _AT] == stop:
                # Of settled paths the cheapest is best, unless another matches much further.
                gain = (
                    gain
                    if gain < 0
                    else f32(1000) + f32(paths[each, _AT] - at) * f32(_FAR_WORTH) - f32(paths[each, _COST])
                )
                settled_cost = min(settled_cost, paths[each, _COST])
            if gain > best_gain:
                best, best_gain = each, gain
        path, promise = 0, f32(-_GREATEST_DEBT)
        for each in range(1, count):
            gain = worth * f32(paths[each, _AT] - at) - f32(paths[each, _COST])
            if paths[each, _OPEN] and paths[each, _COST] < settled_cost and gain > promise:
                path, promise = each, gain
        if not path:
            break
    return best


@kernel
def _old_substitution(trail: Trail, at: int, place: int, stop: int) -> int:
    """The half-edge of a known change, if the next bases match: by far the commonest case. Else 0."""
    difference = word_at(trail.query, at) ^ word_at(trail.text, place)
    if difference >> u64(2) & u64((1 << 2 * _CONFIRMING) - 1) or min(stop - at, room(trail, place)) < WORD:
        return 0
    half = first_node(trail.graph.sites, place, place)
    while half and element(trail.graph.inserts, half >> 1) != i64(difference & u64(3)) << 2 | SUBSTITUTION:
        half = next_node(trail.graph.sites, half, place)
    return half


@kernel
def follow(
    trail: Trail, paths: Array, at: int, place: int, stop: int, horizon: int, worth: float, for_good: bool
) -> tuple[int, int, int]:
    """Returns the places reached and the cost. The steps are taken only `for_good`.

    A trial ends at the `horizon`, or when it costs much more than a base is `worth`.
    """
    start, cost, matched = at, 0, 0
    while True:
        more = agreement(trail.query, at, trail.text, place, min(horizon - at, room(trail, place)))
        at, place, matched = at + more, place + more, matched + more
        if at >= horizon or (for_good and trail.state[STEPS] + MOST_PATHS > len(trail.steps) // 2):
            return at, place, cost
        half = _old_substitution(trail, at, place, stop)
        if half:
            at, place, matched, cost = at + 1, place + 1, 0, cost + 1
            if for_good:
                take_half(trail, half)
            continue
        best = _search(trail, paths, at, place, matched, stop)
        if not best or (
            not for_good and f32(cost + paths[best, _COST] - 60) > worth * f32(paths[best, _AT] - start)
        ):
            return at, place, cost
        at, place, matched = paths[best, _AT], paths[best, _PLACE], paths[best, _MATCHED]
        cost += paths[best, _COST]
        if for_good:
            after = 0
            while best:  # turn the links around
                before = paths[best, _BEFORE]
                paths[best, _BEFORE], after, best = after, best, before
            while after:
                path = paths[after]
                if path[_HALF]:
                    take_half(trail, path[_HALF])
                else:
                    take_edge(trail, path[_SOURCE], path[_TARGET], path[_INSERT])
                after = path[_BEFORE]
