"""Gathers records into samples and batches, and chooses the strand and the order in which each is walked."""

from cdnazip.engines.walks.order import LARGEST_BATCH, sort_by
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.records import (
    FIRST_RUN,
    JOINED,
    RUN_COUNT,
    START,
    TARGET,
    TURNED,
    Finder,
    walk_record,
)
from cdnazip.engines.walks.search.rejoin import is_seed
from cdnazip.engines.walks.search.trail import SAMPLE_TEXT, STEPS, TEXT_END
from cdnazip.engines.walks.walk import BATCH_SIZE, IS_TURNED, LENGTH, NEW_TEXT, OPENS_SAMPLE, ORDER, STEPS_END
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, trailing_zeros, u64
from cdnazip.sequence.kmers import GROUP, K, hit_place, hits, key_at, sampled

# After those of `trail.py`: the number of this sample, and its letters so far.
_SAMPLE, _SAMPLE_LETTERS = 3, 4
STATE_SIZE = 5

_PROBE_SPACING, _FEWEST_PROBES = 1 << 11, 8
_CELL_BITS = 12  # a sample covers the text in cells of so many bits of place
MOST_PROBES = 1 << 14


@kernel
def _probe(finder: Finder, start: int, stop: int) -> int:
    """Fill the probes with places of the text where a record is found. Returns their number."""
    trail, index, count = finder.trail, finder.kmers, 0
    spots = min(max((stop - start) // _PROBE_SPACING, _FEWEST_PROBES), MOST_PROBES)
    reach = min(8 << index.sparsity, stop - start)
    for spot in range(spots):
        first = start + max(stop - start - K - reach // 4, 0) * spot // (spots - 1)
        for group in range(first, min(first + reach, stop - K + 1), GROUP):
            chosen = sampled(trail.query, group, index.sparsity)
            if chosen:
                at = group + trailing_zeros(chosen)
                bucket, key = key_at(index, trail.query, at)
                slots = hits(index, bucket, key)
                place = hit_place(index, bucket, key, trailing_zeros(slots)) if slots else 0
                if place and is_seed(trail, at, place):
                    finder.probes[count], count = place, count + 1
                break
    return count if 4 * count >= spots else 0


@kernel
def _cell(cells: Array, place: int) -> int:
    return u64(abs(place) >> _CELL_BITS & len(cells) - 1)


@kernel
def _covers_again(state: Array, cells: Array, probes: Array, length: int) -> bool:
    """Whether a sizeable record lies where this sample has been already, and so belongs to another."""
    covered, count = 0, len(probes)
    for place in probes:
        covered += cells[_cell(cells, place)] == state[_SAMPLE] or abs(place) > state[SAMPLE_TEXT]
    return count > 0 and 10 * covered >= 9 * count and length >= min(state[_SAMPLE_LETTERS] // 50, 30_000)


@kernel
def _plan_record(
    finder: Finder, query: Query, record: int, plan: Array, count: int, next_run: int, cells: Array
) -> int:
    """From its `count` probes. Returns the number of the first run after it."""
    state, reverse = finder.trail.state, 0
    state[_SAMPLE_LETTERS] += query.bounds[record + 1] - query.bounds[record]
    for place in finder.probes[:count]:
        cells[_cell(cells, place)], reverse = state[_SAMPLE], reverse + (place < 0)
    plan[TURNED], plan[FIRST_RUN], plan[JOINED] = 2 * reverse > count, next_run, 0
    while next_run < len(query.runs) and query.runs[next_run, 0] < query.bounds[record + 1]:
        next_run += 1
    plan[RUN_COUNT] = next_run - plan[FIRST_RUN]
    return next_run


@kernel
def find_walks(
    finder: Finder, query: Query, records: Array, plans: Array, queue: Array, cells: Array
) -> None:
    """Fill `records` and the trail's steps.

    A record with no place in the text is walked at once, so that the next can find it. The others wait for
    their batch's end, and are then walked in order along the text. It is one loop so that
    `walk_record`, which is large, is compiled once.
    """
    state, total, waiting, starts = finder.trail.state, len(query.bounds) - 1, queue[0], queue[1]
    first = record = next_run = walked = waiting_count = i64(0)  # `first` is the batch's first record
    due, is_new, member = -1, False, 0  # `due` counts the waiting records walked, once the batch is closed
    while walked < total:
        if is_new:
            pass
        elif due == waiting_count:
            first, waiting_count, due = record, 0, -1
            continue
        elif due >= 0:
            member, due = waiting[due], due + 1
        else:
            member, count, opens = record - first, 0, True
            if record < total:
                start, stop = query.bounds[record], query.bounds[record + 1]
                count = _probe(finder, start, stop)
                opens = query.opens_sample[record] or _covers_again(
                    state, cells, finder.probes[:count], stop - start
                )
            if member and (opens or member == LARGEST_BATCH):
                sort_by(starts, waiting, waiting_count)
                due = 0
                continue
            if opens:
                records[OPENS_SAMPLE, record], state[SAMPLE_TEXT] = 1, state[TEXT_END]
                state[_SAMPLE], state[_SAMPLE_LETTERS] = state[_SAMPLE] + 1, 0
            next_run = _plan_record(finder, query, record, plans[member], count, next_run, cells)
            record, records[BATCH_SIZE, first] = record + 1, member + 1
        plan, number = plans[member], first + member
        was_planned, text_end = plan[JOINED] != 0, state[TEXT_END]
        walk_record(finder, query, number, plan)
        is_new = not was_planned and plan[TARGET] == 0
        if was_planned:
            records[STEPS_END, walked], records[IS_TURNED, walked] = state[STEPS], plan[TURNED]
            records[LENGTH, walked] = query.bounds[number + 1] - query.bounds[number]
            records[NEW_TEXT, walked] = state[TEXT_END] - text_end
            records[ORDER, number], walked = walked - first, walked + 1
        elif not is_new:
            waiting[waiting_count], starts[member], waiting_count = member, plan[START], waiting_count + 1
