"""Turns a record into steps: what can be followed is, and what lies between is bridged."""

from typing import NamedTuple

from cdnazip.engines.walks.graph import GHOST, literal, run
from cdnazip.engines.walks.search.follow import MOST_PATHS, follow
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.rejoin import rejoin
from cdnazip.engines.walks.search.trail import STEPS, TEXT_END, Trail, room, shifted, take_edge
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, f32, i64, popcount, u64
from cdnazip.sequence.kmers import Table, add_kmers
from cdnazip.sequence.packed import WORD, put_word, word_at

_LONGEST_SCAN = 1 << 18  # new text is indexed at least this often
_LONGEST_GAP = 20

# A record's plan. START is GHOST for one that starts with new text.
TURNED, FIRST_RUN, RUN_COUNT, JOINED, TARGET, START = range(6)
PLAN_COLUMNS = 6


class Finder(NamedTuple):
    trail: Trail
    kmers: Table
    paths: Array
    seeds: Array
    queue: Array
    probes: Array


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
    length = min(length, WORD - 1)
    difference = word_at(trail.query, at) ^ word_at(trail.text, place)
    differing = i64(
        popcount((difference | difference >> u64(1)) & u64(0x5555555555555555 & (1 << 2 * length) - 1))
    )
    return length <= room(trail, place) and 8 * differing <= length + 4


@kernel
def walk_record(finder: Finder, query: Query, record: int, plan: Array) -> None:
    """If the plan does not yet say where the record first joins the text, this only fills that in."""
    trail, first_run, run_count, turned = finder.trail, plan[FIRST_RUN], plan[RUN_COUNT], plan[TURNED]
    at, end = query.bounds[record], query.bounds[record + 1]
    at, end = (-end, -at) if turned else (at, end)
    whole, place, home, runs_done, tried = end - at, 0, 0, 0, at - 1
    while at < end:
        # The next run, if the walk stands at one, and the bases from there to the run after it.
        insert, run_length, stop = 0, 0, end
        while runs_done < run_count:
            row = query.runs[first_run + (run_count - 1 - runs_done if turned else runs_done)]
            stop = -row[1] if turned else row[0]
            if stop > at or insert:
                break
            run_length = row[1] - row[0]
            insert, at, stop, runs_done = run(row[2], run_length), at + run_length, end, runs_done + 1

        joined, target = at, shifted(trail, place, run_length) if place else 0
        is_crowded = trail.state[STEPS] + MOST_PATHS > len(trail.steps) // 2
        if is_crowded:
            joined, target = stop, 0
        elif not place and plan[JOINED]:
            joined, target = plan[JOINED], plan[TARGET]
        elif not (insert and place and _reads_alike(trail, at, target, stop - at)):
            scan_stop = min(stop, at + _LONGEST_SCAN)
            joined, target = rejoin(
                trail,
                finder.kmers,
                finder.paths,
                finder.seeds,
                max(at, tried + 1),
                scan_stop,
                stop,
                home,
                whole,
            )

        if not plan[JOINED]:
            plan[JOINED], plan[TARGET] = joined, target
            is_near = target != 0 and joined - at <= _LONGEST_GAP
            plan[START] = shifted(trail, target, at - joined - run_length) if is_near else GHOST
            return

        # Up to three edges: the start, the run or the way into new text, and the way to the target.
        gap, frontier = joined - at, trail.state[TEXT_END]
        is_text = gap > _LONGEST_GAP or (not target and (not place or place == frontier))
        if is_text:
            landing = frontier
            _add_text(finder, at, joined)
        else:
            target = target if target else shifted(trail, place, run_length + gap)
            landing = shifted(trail, target, -gap)
        for stage in range(3):
            source, written = place, 0
            if stage == 0:
                place = place if place else landing if is_text else shifted(trail, landing, -run_length)
                source, needed = place + GHOST, not source
            elif stage == 1:
                needed = insert != 0 or (is_text and place != landing)
                place, written = landing if needed else place, insert
            else:
                source = source + gap if is_text else source
                place = target if target else source
                written = 0 if is_text else literal(word_at(trail.query, at), gap)
                needed = written != 0 or place != source
            if needed:
                take_edge(trail, source, place, written)
        at = joined
        tried = joined if target else tried  # so that a jump which leads nowhere is not made again
        if target and at < stop:
            at, place, _ = follow(trail, finder.paths, at, place, stop, stop, f32(0), True)
            home = place
    take_edge(trail, place, place - GHOST, 0)
