"""Follows a query along the text for as long as that is cheaper than new text would be."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.graph import SUBSTITUTION, insert_length, insert_of, source_of, target_of
from cdnazip.engines.walks.search.detours import (
    AT,
    BEFORE,
    COST,
    HALF,
    INSERT,
    MATCHED,
    MOST_PATHS,
    PATH_COLUMNS,
    PLACE,
    SOURCE,
    TARGET,
    best_detour,
    writes_query,
)
from cdnazip.engines.walks.search.trail import (
    SCANS_LEFT,
    STEPS,
    Trail,
    edge_between,
    habit_slot,
    room,
    take_half,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.sequence.packed import agreement, long_agreement

_BASE_WORTH = 0.65  # so a walk carries on through one new substitution in 17 bases
_GREATEST_DEBT, _FORGIVEN = 160.0, 80.0  # the second at the horizon


class Draft(NamedTuple):
    """Steps that may yet be dropped wait after the trail's own, with 0 for each that is by a new edge."""

    paths: Array  # int64 [MOST_PATHS, PATH_COLUMNS]
    proposals: Array  # int64 [new edge, (source, target, insert, slot of its habit)]


def new_draft(steps: int) -> Draft:
    return Draft(np.zeros((MOST_PATHS, PATH_COLUMNS), np.int64), np.empty((steps // 2, 4), np.int64))


@kernel
def is_crowded(trail: Trail, steps: int) -> bool:
    """Whether the rest of the piece must be new text: half the steps are gone, or all the scans."""
    return steps + MOST_PATHS > len(trail.steps) // 2 or trail.state[SCANS_LEFT] < 0


@kernel
def _after_habit(trail: Trail, half: int, at: int, place: int, matched: int, stop: int) -> tuple[int, int]:
    """Where a guessed half-edge lands in query and text, or zeros unless it gets past the mismatch."""
    back = place - source_of(trail.graph, half)
    if not (half and 0 <= back <= matched and writes_query(trail, half, at, place)):
        return 0, 0
    insert = insert_of(trail.graph, half)
    if insert & 3 == SUBSTITUTION:  # the usual case, which need not wait for the graph's memory
        return at + 1, place + 1
    landing, target = at - back + insert_length(insert), target_of(trail.graph, half)
    needed = max(at + 1 - landing, 0)
    if landing > stop or needed > room(trail, target):
        return 0, 0
    return (
        (landing, target) if agreement(trail.query, landing, trail.text, target, needed) == needed else (0, 0)
    )


@kernel
def _draft_path(
    trail: Trail, draft: Draft, last: int, steps: int, proposed: int, stop: int
) -> tuple[int, int]:
    """Returns the new numbers of steps and of proposals."""
    paths, after, before = draft.paths, i64(0), i64(0)
    while last:  # turn the links around
        earlier = paths[last, BEFORE]
        paths[last, BEFORE], after, last = after, last, earlier
    while after:
        path, at = paths[after], paths[before, AT]
        slot = habit_slot(trail, at, paths[before, PLACE], min(trail.effort.context, stop - at))
        trail.steps[u64(steps)], steps = path[HALF], steps + 1
        if path[HALF]:
            trail.habits[u64(slot)] = path[HALF]
        else:
            row, proposed = draft.proposals[proposed], proposed + 1
            row[0], row[1], row[2], row[3] = path[SOURCE], path[TARGET], path[INSERT], slot
        before, after = after, path[BEFORE]
    return steps, proposed


@kernel
def follow(
    trail: Trail, draft: Draft, at: int, place: int, stop: int, horizon: int
) -> tuple[int, int, int, int]:
    """Draft steps up to the `horizon`. Returns the places reached, the cost, and the end of the steps.

    Edges run up a debt, and matching bases pay it off. If it grows too large, the walk ends where it was
    last free of debt.
    """
    steps, debt, paid_to = trail.state[STEPS], 0.0, at
    cost = matched = proposed = i64(0)
    kept = at, place, cost, steps
    while True:
        more = long_agreement(trail.query, at, trail.text, place, min(horizon - at, room(trail, place)))
        at, place, matched = at + more, place + more, matched + more
        debt, paid_to = max(debt - _BASE_WORTH * (at - paid_to), 0.0), at
        if debt <= (_FORGIVEN if at >= horizon else 0.0):
            kept = at, place, cost, steps
        if at >= horizon or debt > _GREATEST_DEBT or is_crowded(trail, steps):
            return kept
        half = i64(element(trail.habits, habit_slot(trail, at, place, min(trail.effort.context, stop - at))))
        landing, target = _after_habit(trail, half, at, place, matched, stop)
        if target:
            trail.steps[u64(steps)], steps = half, steps + 1
            at, place, matched, cost, debt = landing, target, 0, cost + 1, debt + 1
            continue
        best = best_detour(trail, draft.paths, at, place, matched, stop)
        if not best:
            return kept
        path = draft.paths[best]
        at, place, matched = path[AT], path[PLACE], path[MATCHED]
        cost, debt = cost + path[COST], debt + path[COST]
        steps, proposed = _draft_path(trail, draft, best, steps, proposed, stop)


@kernel
def commit(trail: Trail, draft: Draft, steps: int) -> None:
    """Take the drafted steps before that one."""
    proposed = 0
    for step in range(trail.state[STEPS], steps):
        half = i64(element(trail.steps, step))
        if not half:
            row, proposed = draft.proposals[proposed], proposed + 1
            half = trail.habits[row[3]] = edge_between(trail, row[0], row[1], row[2])
        take_half(trail, half)
