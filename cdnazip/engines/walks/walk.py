"""The one loop that encodes and decodes the walks of a piece's records."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, NUMBER, code_counted, code_number, code_symbol, symbols_waiting
from cdnazip.engines.walks.departure import Predictor, code_departure, note_step
from cdnazip.engines.walks.effort import CODED_FIELDS, FIELD_BITS, RESTLESSNESS
from cdnazip.engines.walks.experts import meet_sample, note_long_half
from cdnazip.engines.walks.graph import (
    GHOST,
    Graph,
    add_edge,
    insert_length,
    insert_of,
    is_ghost,
    next_half,
    target_of,
)
from cdnazip.engines.walks.log import FIRST_NEW, STEP, WRITTEN, Log, wanted_step
from cdnazip.engines.walks.novelty import FRONTIER, Novelty, code_edge, note_jump
from cdnazip.engines.walks.order import LARGEST_BATCH, ORDER_COUNTERS, code_order
from cdnazip.engines.walks.samples import (
    FIRST_RELATIVE,
    MOST_RELATIVES,
    OLDEST,
    PRESENT,
    RELATIVES,
    SHORT,
    TURNED,
    Samples,
    fact,
    mark_stops,
    next_sample,
    note_new,
)
from cdnazip.engines.walks.search.relatives import choose_relatives
from cdnazip.engines.walks.sites import add_sites
from cdnazip.engines.walks.spans import SINCE
from cdnazip.engines.walks.stops import sort_stops
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element
from cdnazip.sequence.packed import MARGIN

# The columns of Walks.records, in the order of the walk. A batch's size and whether it opens a sample
# stand at its first record. ORDER[n] of a batch is the number within it of the file's nth record.
STEPS_END, LENGTH, IS_TURNED, ORDER, BATCH_SIZE, OPENS_SAMPLE = range(6)
NEW_TEXT, SYMBOLS = 6, 7  # an encoder's: the bases that it added, and the range coder's symbols up to its end
RECORD_COLUMNS = 8

# A record's *way*: where on the ghost strand the search for its start begins. By the last two there is no
# search: the record is all new text, from the frontier on, and its length is the last such one's or is coded.
_AFTER_END, _AFTER_START, _FORWARD, _REVERSE, _AT_FRONTIER, _NEW_AS_LONG, _NEW = range(7)
_NEW_SETTING = 5  # for its end, in place of what lay at the edge's source
_OVERLAP = 128  # contigs overlap by up to their assembler's k

# Model.state. It begins with a Log's.
_LAST_START, _LAST_END, _LAST_WAY, _LAST_TURN, _NEW_LENGTH = range(3, 8)

# Model.counters
_OF_BATCHES, _OF_LENGTHS, _OF_RELATIVES = 0, NUMBER, 2 * NUMBER
_OF_ORDER = _OF_RELATIVES + NUMBER * MOST_RELATIVES
_OF_OPENING = _OF_ORDER + ORDER_COUNTERS
_OF_RELATIVE_COUNTS = _OF_OPENING + COUNTER
_OF_WAYS = _OF_RELATIVE_COUNTS + COUNTER * 8
_OF_TURNS = _OF_WAYS + COUNTER * 8 * 16
_OF_EFFORT = _OF_TURNS + COUNTER * 8
_SIZE = _OF_EFFORT + (COUNTER * CODED_FIELDS << FIELD_BITS)


class Model(NamedTuple):
    graph: Graph
    samples: Samples
    predictor: Predictor
    novelty: Novelty
    counters: Array
    state: Array  # int64
    scratch: Array  # int64 [2, LARGEST_BATCH]


class Walks(NamedTuple):
    """A piece's walks, which an encoder reads and a decoder writes."""

    steps: Array  # int32: the half-edges taken
    records: Array  # int64 [column, record]
    new_edges: Array  # int64 [edge, (source, target, insert)], in order of first use
    letters: int  # in all
    text_end: int  # after this piece


def new_registers() -> tuple[Array, Array, Array]:
    return (
        np.zeros(_SIZE, np.float32),
        np.zeros(_NEW_LENGTH + 1, np.int64),
        np.zeros((2, LARGEST_BATCH), np.int64),
    )


@kernel
def code_walks(model: Model, coder: Coder, walks: Walks, marks: Array) -> bool:
    """False if the walks do not fit the piece. `marks` is the encoder's scratch."""
    records, counters, state, effort = walks.records, model.counters, model.state, model.predictor.effort
    for field in range(CODED_FIELDS):
        at = _OF_EFFORT + (COUNTER * field << FIELD_BITS)
        effort[field] = code_symbol(coder, counters, at, FIELD_BITS, effort[field])
    state[STEP] = state[WRITTEN] = first = 0
    state[FIRST_NEW] = next_half(model.graph)
    while first < records.shape[1]:
        size = code_number(coder, counters, _OF_BATCHES, records[BATCH_SIZE, first] - 1) + 1
        if size > min(LARGEST_BATCH, records.shape[1] - first):
            return False
        end, opens = first + size, code_counted(coder, counters, _OF_OPENING, records[OPENS_SAMPLE, first])
        records[BATCH_SIZE, first], records[OPENS_SAMPLE, first] = size, opens
        if opens:
            next_sample(model.samples)
            if not coder.decoding:
                steps = walks.steps[state[STEP] : records[STEPS_END, end - 1]]
                choose_relatives(model.samples, model.graph, steps, marks, effort)
            if not _code_relatives(model.samples, coder, counters):
                return False
            mark_stops(model.samples, effort[RESTLESSNESS])
            sort_stops(model.predictor.stops, model.samples, model.graph, walks.text_end)
            meet_sample(model.predictor.experts, model.samples)
        for record in range(first, end):
            written = state[WRITTEN]
            start = _code_record(model, coder, walks, record == first)
            if not start:
                return False
            at = _OF_TURNS + COUNTER * (2 * fact(model.samples, start >> 1, TURNED) + state[_LAST_TURN])
            turned = state[_LAST_TURN] = code_counted(coder, counters, at, records[IS_TURNED, record])
            records[IS_TURNED, record], model.samples.facts[start >> 1, TURNED] = turned, 1 + turned
            records[LENGTH, record] = state[WRITTEN] - written
            records[STEPS_END, record], records[SYMBOLS, record] = state[STEP], symbols_waiting(coder)
        lengths, order = records[LENGTH][first:end], records[ORDER][first:end]
        code_order(coder, counters[_OF_ORDER:], lengths, order, model.scratch)
        first = end
    has_all_edges = next_half(model.graph) - state[FIRST_NEW] == 2 * len(walks.new_edges)
    return has_all_edges and state[WRITTEN] == walks.letters and state[STEP] == len(walks.steps)


@kernel
def _code_relatives(samples: Samples, coder: Coder, counters: Array) -> bool:
    state = samples.state
    count = state[RELATIVES] = code_symbol(coder, counters, _OF_RELATIVE_COUNTS, 3, state[RELATIVES])
    if count > MOST_RELATIVES:
        return False
    for rank in range(count):
        back = state[PRESENT] - 1 - state[FIRST_RELATIVE + rank]
        back = code_number(coder, counters, _OF_RELATIVES + NUMBER * rank, back)
        state[FIRST_RELATIVE + rank] = state[PRESENT] - 1 - back
        if state[FIRST_RELATIVE + rank] < state[OLDEST]:
            return False
    return True


@kernel
def _origin(state: Array, frontier: int, way: int) -> int:
    """Where the search begins, less GHOST."""
    if way <= _AFTER_START:
        return max(state[_LAST_END] - _OVERLAP, -frontier) if way == _AFTER_END else state[_LAST_START]
    return MARGIN if way == _FORWARD else -frontier if way == _REVERSE else frontier


@kernel
def _choose_way(model: Model, walks: Walks, opens_batch: bool, start: int) -> tuple[int, int]:
    """An encoder's, for a record that starts at that place. Also its length, if it is all new."""
    state, frontier, half = model.state, model.novelty.state[FRONTIER], next_half(model.graph)
    row = half - state[FIRST_NEW] >> 1
    first, second = walks.steps[state[STEP]], walks.steps[state[STEP] + 1]
    if start == frontier and first == half == second - 2 and is_ghost(walks.new_edges[row + 1, 1]):
        length = walks.new_edges[row + 1, 0] - start
        return _NEW_AS_LONG if length == state[_NEW_LENGTH] else _NEW, length
    way = _AT_FRONTIER if start >= frontier else _FORWARD if start > 0 else _REVERSE
    if way != _AT_FRONTIER and not opens_batch:
        for nearer in (_AFTER_START, _AFTER_END):
            if _origin(state, frontier, way) < _origin(state, frontier, nearer) <= start:
                way = nearer
    return way, 0


@kernel
def _code_way(model: Model, coder: Coder, walks: Walks, opens_batch: bool, start: int) -> int:
    state, way, length = model.state, 0, 0
    if not coder.decoding:
        way, length = _choose_way(model, walks, opens_batch, start)
    at = _OF_WAYS + COUNTER * 8 * (state[_LAST_WAY] + 8 * opens_batch)
    way = state[_LAST_WAY] = code_symbol(coder, model.counters, at, 3, way)
    if way >= _NEW:
        state[_NEW_LENGTH] = code_number(coder, model.counters, _OF_LENGTHS, length)
    return way


@kernel
def _code_new_edge(model: Model, coder: Coder, walks: Walks, source: int, setting: int) -> bool:
    """And add it, unless it is impossible."""
    novelty, half = model.novelty.state, next_half(model.graph)
    row = half - model.state[FIRST_NEW] >> 1
    if row == len(walks.new_edges):
        return False
    wanted = walks.new_edges[row, 1], walks.new_edges[row, 2]
    target, insert = source - GHOST, 0
    if not is_ghost(source):
        target, insert = code_edge(
            model.novelty, coder, setting, model.state[WRITTEN], source, wanted[0], wanted[1]
        )
    if is_ghost(source) or insert or target != source - GHOST:  # it does not end the record
        if not MARGIN <= abs(target) <= walks.text_end:
            return False
        novelty[FRONTIER] = max(novelty[FRONTIER], abs(target))
    add_edge(model.graph, source, target, insert)
    add_sites(model.predictor.stops.sites, model.graph, half)
    note_new(model.samples, half >> 1, source, target, insert)
    return coder.decoding or (target, insert) == wanted


@kernel
def _code_record(model: Model, coder: Coder, walks: Walks, opens_batch: bool) -> int:
    """Returns the half-edge that starts the record, or 0 if the walk is impossible."""
    graph, predictor, state, novelty = model.graph, model.predictor, model.state, model.novelty.state
    log, start = Log(walks.steps, walks.new_edges, state), 0
    if state[STEP] == len(walks.steps):
        return 0
    way = _code_way(model, coder, walks, opens_batch, wanted_step(log, graph, coder)[0] - GHOST)
    place, last = GHOST + _origin(state, novelty[FRONTIER], way), GHOST + walks.text_end
    predictor.spans.state[SINCE] = 0
    while state[WRITTEN] <= walks.letters and state[STEP] < len(walks.steps):
        if way >= _NEW_AS_LONG:
            source, setting = place + (state[_NEW_LENGTH] if start else 0), _NEW_SETTING
            half, way = next_half(graph) * (source <= last), _AT_FRONTIER if start else way
        else:
            reach = place, last, novelty[FRONTIER]
            source, half, setting = code_departure(predictor, graph, model.samples, coder, log, reach)
        if not half or not (coder.decoding or (source, half) == wanted_step(log, graph, coder)):
            return 0
        state[WRITTEN] += source - place if start else 0
        if half == next_half(graph) and not _code_new_edge(model, coder, walks, source, setting):
            return 0
        place = target_of(graph, half)
        note_step(log, model.samples, predictor.experts, coder, half, 1)
        if not element(model.samples.opinions, half >> 1) & SHORT:
            note_long_half(predictor.experts, half)
        if not start:
            start, state[_LAST_START] = half, place
        elif is_ghost(place):
            state[_LAST_END] = source
            return start
        else:
            note_jump(model.novelty, source, place, state[WRITTEN])
            state[WRITTEN] += insert_length(insert_of(graph, half))
        last = walks.text_end if place > 0 else -MARGIN
    return 0
