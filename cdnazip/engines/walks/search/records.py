"""Turns a record into steps: what can be followed is, and what lies between is bridged."""

from cdnazip.engines.walks.graph import GHOST, is_ghost, literal, run, target_of
from cdnazip.engines.walks.search.follow import commit, follow, is_crowded
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.rejoin import Finder, is_seed, rejoin
from cdnazip.engines.walks.search.trail import (
    STEPS,
    TEXT_END,
    Trail,
    edge_between,
    habit_slot,
    room,
    shifted,
    take_half,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64
from cdnazip.sequence.kmers import K, add_kmers
from cdnazip.sequence.packed import WORD, mismatches, put_word, word_at

_LONGEST_SCAN = 1 << 18  # new text is indexed at least this often
_LONGEST_GAP = 12  # more unmatched bases than this are new text, and fewer are written by an edge
_OPENING = 256  # the bases by which a record's start is recognised

# A record's plan: its strand, its runs, whether it is all to be new text, its depth, where it first joins the
# text in query and text, and where it starts, which is GHOST if that is with new text.
TURNED, FIRST_RUN, RUN_COUNT, IS_STRANGER, DEPTH, JOINED, TARGET, START = range(8)
PLAN_COLUMNS = 8


@kernel
def _add_text(finder: Finder, start: int, stop: int) -> None:
    trail = finder.trail
    end = trail.state[TEXT_END]
    for at in range(start, stop, WORD):
        put_word(trail.text, end + at - start, word_at(trail.query, at), min(WORD, stop - at))
    trail.state[TEXT_END] = end + stop - start
    add_kmers(finder.kmers, trail.text, end, end + stop - start, finder.queue)


@kernel
def _reads_alike(trail: Trail, at: int, place: int, length: int) -> bool:
    """Whether at most one in eight of the next few bases differ."""
    length = min(length, WORD)
    return (
        length <= room(trail, place)
        and 8 * mismatches(trail.query, at, trail.text, place, length) <= length + 4
    )


@kernel
def _next_stretch(query: Query, plan: Array, runs_done: int, at: int, end: int) -> tuple[int, int, int]:
    """The insert and length of the run at `at`, or zeros, and where the bases after that stop."""
    insert = length = i64(0)
    for number in range(runs_done, plan[RUN_COUNT]):
        row = query.runs[plan[FIRST_RUN] + (plan[RUN_COUNT] - 1 - number if plan[TURNED] else number)]
        start = -row[1] if plan[TURNED] else row[0]
        if start > at or insert:
            return insert, length, start
        insert, length = run(row[2], row[1] - row[0]), row[1] - row[0]
    return insert, length, end


@kernel
def _known_start(trail: Trail, slot: int, at: int, stop: int) -> int:
    """Where an earlier record with the same opening started, or 0."""
    half = i64(trail.habits[slot])
    target = target_of(trail.graph, half)
    return target if half and stop - at >= K and not is_ghost(target) and is_seed(trail, at, target, K) else 0


@kernel
def walk_record(finder: Finder, query: Query, record: int, plan: Array) -> None:
    """If the plan does not yet say where the record first joins the text, this only fills that in."""
    trail = finder.trail
    at, end = query.bounds[record], query.bounds[record + 1]
    at, end = (-end, -at) if plan[TURNED] else (at, end)
    whole, tried = end - at, at - 1
    place = home = runs_done = i64(0)
    opening = habit_slot(trail, at, 0, min(whole, _OPENING))
    while True:
        insert, run_length, stop = _next_stretch(query, plan, runs_done, at, end)
        at, runs_done = at + run_length, runs_done + (insert != 0)
        joined, target = at, i64(0)
        if at == end and not insert:
            target = place - GHOST
        elif plan[IS_STRANGER] or is_crowded(trail, trail.state[STEPS]):
            joined = stop
        elif not place and plan[JOINED]:
            joined, target = plan[JOINED], plan[TARGET]
        else:
            if not place:
                target = _known_start(trail, opening, at, stop)
            elif insert and _reads_alike(trail, at, shifted(trail, place, run_length), stop - at):
                target = shifted(trail, place, run_length)
            if not target:
                scan_stop = min(stop, at + _LONGEST_SCAN)
                joined, target = rejoin(finder, max(at, tried + 1), scan_stop, stop, home, whole, plan[DEPTH])

        gap, frontier = joined - at, trail.state[TEXT_END]
        if not plan[JOINED]:
            plan[JOINED], plan[TARGET] = joined, target
            plan[START] = (
                shifted(trail, target, -gap - run_length) if target and gap <= _LONGEST_GAP else GHOST
            )
            return

        # Up to three edges: the start, the run or the way into new text, and the way to the target.
        is_text = gap > _LONGEST_GAP or (not target and (not place or place == frontier))
        if is_text:
            landing = frontier
            _add_text(finder, at, joined)
        else:
            target = target if target else shifted(trail, place, run_length + gap)
            landing = shifted(trail, target, -gap) if gap else target
        for stage in range(3):
            source, written, slot = place, i64(0), i64(0)
            if stage == 0:
                place = place if place else landing if is_text else shifted(trail, landing, -run_length)
                source, needed, slot = place + GHOST, not source, opening
            elif stage == 1:
                needed = insert != 0 or (is_text and place != landing)
                place, written = landing if needed else place, insert
            else:
                source = source + gap if is_text else source
                place = target if target else source
                written = 0 if is_text else literal(word_at(trail.query, at), gap)
                needed = written != 0 or place != source
            if needed:
                if stage:
                    leaving = joined if stage == 2 and is_text else at
                    slot = habit_slot(trail, leaving, source, min(trail.effort.context, stop - leaving))
                half = trail.habits[slot] = edge_between(trail, source, place, written)
                take_half(trail, half)
        if is_ghost(place):
            return
        at, tried = (
            joined,
            joined if target else tried,
        )  # so that a jump which leads nowhere is not made again
        if target and at < stop:
            at, place, _, steps = follow(trail, finder.draft, at, place, stop, stop)
            commit(trail, finder.draft, steps)
            home = place
