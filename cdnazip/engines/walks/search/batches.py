"""Gathers records into samples and batches, and chooses the strand and the order in which each is walked."""

from cdnazip.engines.walks.graph import next_half
from cdnazip.engines.walks.order import LARGEST_BATCH, sort_by
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.records import (
    DEPTH,
    FIRST_RUN,
    IS_STRANGER,
    JOINED,
    RUN_COUNT,
    START,
    TARGET,
    TURNED,
    walk_record,
)
from cdnazip.engines.walks.search.rejoin import Finder
from cdnazip.engines.walks.search.survey import (
    Survey,
    covers_again,
    is_among_strangers,
    note_record,
    note_walk,
    open_sample,
    probe,
)
from cdnazip.engines.walks.search.trail import STEPS, TEXT_END
from cdnazip.engines.walks.walk import BATCH_SIZE, IS_TURNED, LENGTH, NEW_TEXT, OPENS_SAMPLE, ORDER, STEPS_END
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64


@kernel
def _plan_runs(query: Query, record: int, plan: Array, next_run: int) -> int:
    """Returns the number of the first run after the record."""
    plan[FIRST_RUN] = next_run
    while next_run < len(query.runs) and query.runs[next_run, 0] < query.bounds[record + 1]:
        next_run += 1
    plan[RUN_COUNT] = next_run - plan[FIRST_RUN]
    return next_run


@kernel
def find_walks(
    finder: Finder, survey: Survey, query: Query, records: Array, plans: Array, queue: Array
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
            member, count, length, opens, is_stranger = record - first, 0, 0, True, False
            if record < total:
                length = query.bounds[record + 1] - query.bounds[record]
                count, is_stranger = probe(finder, survey, query.bounds[record], query.bounds[record + 1])
                opens = query.opens_sample[record] != 0 or covers_again(finder.trail, survey, count, length)
            if member and (opens or member == LARGEST_BATCH):
                sort_by(starts, waiting, waiting_count)
                due = 0
                continue
            if opens:
                records[OPENS_SAMPLE, record] = 1
                open_sample(finder.trail, survey)
            plan = plans[member]
            plan[TURNED], plan[DEPTH] = note_record(survey, count, length)
            plan[IS_STRANGER], plan[JOINED] = is_stranger, 0
            next_run = _plan_runs(query, record, plan, next_run)
            record, records[BATCH_SIZE, first] = record + 1, member + 1
        plan, number = plans[member], first + member
        was_planned, text_end, halves = plan[JOINED] != 0, state[TEXT_END], next_half(finder.trail.graph)
        walk_record(finder, query, number, plan)
        is_new = not was_planned and (plan[TARGET] == 0 or is_among_strangers(survey))
        if was_planned:
            records[STEPS_END, walked], records[IS_TURNED, walked] = state[STEPS], plan[TURNED]
            records[LENGTH, walked] = query.bounds[number + 1] - query.bounds[number]
            records[NEW_TEXT, walked] = state[TEXT_END] - text_end
            novelties = records[NEW_TEXT, walked] + (next_half(finder.trail.graph) - halves >> 1)
            note_walk(survey, records[LENGTH, walked], novelties)
            records[ORDER, number], walked = walked - first, walked + 1
        elif not is_new:
            waiting[waiting_count], starts[member], waiting_count = member, plan[START], waiting_count + 1
