"""The one loop that encodes and decodes the walks of a piece's records."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, NUMBER, code_counted, code_number, code_symbol, symbols_waiting
from cdnazip.engines.walks.chains import Chain, first_node, half_of, next_node, place_of
from cdnazip.engines.walks.experts import (
    LAST_EDGE,
    LAST_EDGES,
    Experts,
    code_choice,
    meet_sample,
    score_pool,
)
from cdnazip.engines.walks.graph import (
    GHOST,
    Graph,
    add_edge,
    insert_length,
    is_ghost,
    next_half,
    octave,
    source_of,
    target_of,
)
from cdnazip.engines.walks.novelty import FRONTIER, WRITTEN, Novelty, code_edge, note_jump
from cdnazip.engines.walks.order import LARGEST_BATCH, ORDER_COUNTERS, code_order
from cdnazip.engines.walks.samples import (
    AWAKE,
    BORN,
    FIRST_RELATIVE,
    MOST_RELATIVES,
    OF_RELATIVES,
    OLDEST,
    POOL_WORDS,
    PRESENT,
    RELATIVES,
    RESTLESS,
    TAKEN,
    TURNED,
    Samples,
    fact,
    next_sample,
    note_taken,
    note_upset,
    set_stops,
)
from cdnazip.engines.walks.search.relatives import choose_relatives
from cdnazip.engines.walks.spans import (
    ALERT,
    BETWEEN,
    CALM,
    FRESH,
    SINCE,
    Spans,
    code_surprise,
    code_surprised,
    edge_kind,
    longest_span,
    note_surprise,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, u64
from cdnazip.sequence.packed import MARGIN

# The columns of Walks.records, in the order of the walk. A batch's size and whether it opens a sample
# stand at its first record. ORDER[n] of a batch is the number within it of the file's nth record.
STEPS_END, LENGTH, IS_TURNED, ORDER, BATCH_SIZE, OPENS_SAMPLE = range(6)
NEW_TEXT, SYMBOLS = 6, 7  # an encoder's: the bases that it added, and the range coder's symbols up to its end
RECORD_COLUMNS = 8

# Where the search for a record's start begins on the ghost strand.
_AFTER_END, _AFTER_START, _FORWARD, _REVERSE, _AT_FRONTIER = range(5)
_OVERLAP = 128  # contigs overlap by up to their assembler's k

# Model.state
_PATIENCE_LEFT, _LAST_START, _LAST_END, _LAST_ORIGIN, _LAST_TURN, _STEP = range(6)

# Model.counters
_OF_BATCHES, _OF_RELATIVES = 0, NUMBER
_OF_ORDER = _OF_RELATIVES + NUMBER * MOST_RELATIVES
_OF_OPENING = _OF_ORDER + ORDER_COUNTERS
_OF_RELATIVE_COUNTS = _OF_OPENING + COUNTER
_OF_ORIGINS = _OF_RELATIVE_COUNTS + COUNTER * 8
_OF_TURNS = _OF_ORIGINS + COUNTER * 8 * 8
_OF_AGREED = _OF_TURNS + COUNTER * 8
_SIZE = _OF_AGREED + COUNTER * 256


class Model(NamedTuple):
    graph: Graph
    samples: Samples
    experts: Experts
    spans: Spans
    novelty: Novelty
    counters: Array
    state: Array  # int64
    scratch: Array  # int64 [2, LARGEST_BATCH]
    stats: Array


class Walks(NamedTuple):
    """A piece's walks, which an encoder reads and a decoder writes."""

    steps: Array  # int32: the half-edges taken
    records: Array  # int64 [column, record]
    new_edges: Array  # int64 [edge, (source, target, insert)], in order of first use
    letters: int  # in all
    text_end: int  # after this piece
    patience: int  # the stops that the walk stays alert for, once it has gone against its relatives


def new_registers() -> tuple[Array, Array, Array]:
    return np.zeros(_SIZE, np.float32), np.zeros(6, np.int64), np.zeros((2, LARGEST_BATCH), np.int64)


@kernel
def stat(model: Model, coder: Coder, kind: int) -> None:
    if not coder.decoding:
        now = i64(coder.registers[2])
        bits = model.stats[0, 2]
        for at in range(i64(model.stats[0, 0]), now):
            bits += 24 - np.log2(coder.intervals[at] & 0xFFFFFFFF)
        model.stats[0, 0], model.stats[0, 2] = now, bits
        bits += 24 - np.log2((1 << 24) - i64(coder.registers[4]))
        model.stats[kind, 0] += bits - model.stats[0, 1]
        model.stats[kind, 1] += 1
        model.stats[0, 1] = bits


@kernel
def code_walks(model: Model, coder: Coder, walks: Walks, marks: Array) -> bool:
    """False if the walks that are decoded do not fit the piece. `marks` is the encoder's scratch."""
    records, counters, first_half = walks.records, model.counters, next_half(model.graph)
    model.state[_STEP] = model.novelty.state[WRITTEN] = first = 0
    while first < records.shape[1]:
        size = code_number(coder, counters, _OF_BATCHES, records[BATCH_SIZE, first] - 1) + 1
        if size > min(LARGEST_BATCH, records.shape[1] - first):
            return False
        records[BATCH_SIZE, first], last = size, first + size - 1
        records[OPENS_SAMPLE, first] = code_counted(
            coder, counters, _OF_OPENING, records[OPENS_SAMPLE, first]
        )
        if records[OPENS_SAMPLE, first]:
            next_sample(model.samples)
            if not coder.decoding:
                steps = walks.steps[model.state[_STEP] : records[STEPS_END, last]]
                choose_relatives(model.samples, model.graph, steps, marks, model.experts.tune)
            if not _code_relatives(model, coder):
                return False
        stat(model, coder, 1)
        for record in range(first, last + 1):
            written = model.novelty.state[WRITTEN]
            start = _code_record(model, coder, walks, first_half, record == first)
            if not start:
                return False
            records[STEPS_END, record], records[LENGTH, record] = (
                model.state[_STEP],
                model.novelty.state[WRITTEN] - written,
            )
            at = _OF_TURNS + COUNTER * (2 * fact(model.samples, start >> 1, TURNED) + model.state[_LAST_TURN])
            turned = model.state[_LAST_TURN] = code_counted(coder, counters, at, records[IS_TURNED, record])
            records[IS_TURNED, record], model.samples.facts[start >> 1, TURNED] = turned, 1 + turned
            stat(model, coder, 2)
            records[SYMBOLS, record] = symbols_waiting(coder)
        lengths, order = records[LENGTH][first : last + 1], records[ORDER][first : last + 1]
        code_order(coder, counters[_OF_ORDER:], lengths, order, model.scratch)
        stat(model, coder, 3)
        first += size
    return model.novelty.state[WRITTEN] == walks.letters and model.state[_STEP] == len(walks.steps)


@kernel
def _code_relatives(model: Model, coder: Coder) -> bool:
    state = model.samples.state
    count = state[RELATIVES] = code_symbol(coder, model.counters, _OF_RELATIVE_COUNTS, 3, state[RELATIVES])
    if count > MOST_RELATIVES:
        return False
    for rank in range(count):
        back = state[PRESENT] - 1 - state[FIRST_RELATIVE + rank]
        back = code_number(coder, model.counters, _OF_RELATIVES + NUMBER * rank, back)
        state[FIRST_RELATIVE + rank] = state[PRESENT] - 1 - back
        if state[FIRST_RELATIVE + rank] < state[OLDEST]:
            return False
    set_stops(model.samples, model.graph)
    meet_sample(model.experts, model.samples)
    return True


@kernel
def _wanted(model: Model, coder: Coder, walks: Walks, first_half: int) -> tuple[int, int]:
    """The half-edge that an encoder is to take next, and its source."""
    if coder.decoding:
        return 0, 0
    half = i64(element(walks.steps, model.state[_STEP]))
    if half < next_half(model.graph):
        return half, source_of(model.graph, half)
    return half, walks.new_edges[u64(half - first_half >> 1), 0]


@kernel
def _code_origin(model: Model, coder: Coder, start: int, opens_batch: bool) -> int:
    """A place on the ghost strand, less GHOST, at or before the record's `start`."""
    state, frontier = model.state, model.novelty.state[FRONTIER]
    after_end = max(state[_LAST_END] - _OVERLAP, -frontier)
    way = _AT_FRONTIER if start >= frontier else _FORWARD if start > 0 else _REVERSE
    if way != _AT_FRONTIER and not opens_batch:
        origin = MARGIN if start > 0 else -frontier
        if origin < state[_LAST_START] <= start:
            way, origin = _AFTER_START, state[_LAST_START]
        way = _AFTER_END if origin < after_end <= start else way
    at = _OF_ORIGINS + COUNTER * 8 * (7 if opens_batch else min(state[_LAST_ORIGIN], _AT_FRONTIER))
    way = state[_LAST_ORIGIN] = code_symbol(coder, model.counters, at, 3, way)
    if way <= _AFTER_START:
        return after_end if way == _AFTER_END else state[_LAST_START]
    return MARGIN if way == _FORWARD else -frontier if way == _REVERSE else frontier


@kernel
def _code_record(model: Model, coder: Coder, walks: Walks, first_half: int, opens_batch: bool) -> int:
    """Returns the half-edge that starts the record, or 0 if the walk is impossible."""
    graph, samples, state, novelty = model.graph, model.samples, model.state, model.novelty.state
    half, source = _wanted(model, coder, walks, first_half)
    place, start = GHOST + _code_origin(model, coder, source - GHOST, opens_batch), 0
    stat(model, coder, 4)
    model.spans.state[SINCE] = 0
    while state[_STEP] < len(walks.steps):
        last = walks.text_end + GHOST if not start else walks.text_end if place > 0 else -MARGIN
        last = min(last, place + walks.letters - novelty[WRITTEN]) if start else last
        source, half, setting = _code_departure(model, coder, place, last, source, half)
        if not half:
            return 0
        if start:
            novelty[WRITTEN] += source - place
        if half == next_half(graph):
            row = half - first_half >> 1
            if row == len(walks.new_edges):
                return 0
            target, insert = source - GHOST, 0
            if start:
                is_fresh = i64(source >= novelty[FRONTIER])
                novelty[FRONTIER] = max(novelty[FRONTIER], source)
                target, insert = code_edge(
                    model.novelty,
                    coder,
                    setting,
                    is_fresh,
                    source,
                    walks.new_edges[row, 1],
                    walks.new_edges[row, 2],
                )
                stat(model, coder, 16 + edge_kind_of(target, insert))
            ends = start != 0 and target == source - GHOST
            if not (ends or MARGIN <= abs(target) <= walks.text_end) or (insert & 3 == 1 and source == last):
                return 0
            add_edge(graph, source, target, insert)
            samples.facts[u64(half >> 1), BORN] = samples.state[PRESENT]
            novelty[FRONTIER] = max(novelty[FRONTIER], 0 if ends else abs(target))
        walks.steps[u64(state[_STEP])], place = half, target_of(graph, half)
        state[_STEP] += 1
        note_taken(samples, half >> 1)
        hashed = model.experts.state[LAST_EDGE] = half * 0x2545F4914F6CDD1D
        model.experts.state[LAST_EDGES] = model.experts.state[LAST_EDGES] << 21 ^ hashed >> 7
        if not start:
            start, state[_LAST_START] = half, place
        elif is_ghost(place):
            state[_LAST_END] = source
            return start
        else:
            note_jump(model.novelty, source, place)
            novelty[WRITTEN] += insert_length(element(graph.inserts, half >> 1))
        half, source = _wanted(model, coder, walks, first_half)
    return 0


@kernel
def edge_kind_of(target: int, insert: int) -> int:
    return 3 if is_ghost(target) else 2 if insert & 3 == 3 else 0 if insert & 3 == 1 else 1


@kernel
def _next_stop(chain: Chain, opinions: Array, stop_bits: int, node: int, last: int) -> int:
    while node and not element(opinions, half_of(chain, node) >> 1) & stop_bits:
        node = next_node(chain, node, last)
    return node


@kernel
def _code_departure(
    model: Model, coder: Coder, place: int, last: int, source: int, half: int
) -> tuple[int, int, int]:
    """Go on from `place` until the walk leaves, at `last` at the latest.

    Returns where, by which half-edge or 0 if it overran, and for a new edge what lay at its source.
    """
    samples, spans, state = model.samples, model.spans, model.state
    everyone, at_stop = (1 << samples.state[RELATIVES]) - 1, 0
    between, frontier = is_ghost(place), model.novelty.state[FRONTIER]
    stop_bits = passed_bits = 0
    while place <= last:
        alert = state[_PATIENCE_LEFT] > 0 and not between
        chain = model.graph.sites if alert else samples.stops
        stop_bits = OF_RELATIVES | RESTLESS | (AWAKE | TAKEN if alert else 0)
        end = min(place + longest_span(spans), last + 1)
        node = first_node(chain, place + at_stop, min(end, last))
        node = _next_stop(chain, samples.opinions, stop_bits, node, min(end, last))
        end = place_of(chain, node) if node else end
        if end > place:
            mood = BETWEEN if between else FRESH if place >= frontier else ALERT if alert else CALM
            surprised = code_surprised(spans, coder, mood, end - place, at_stop, source < end)
            stat(model, coder, 8 + mood)
            if surprised:
                ruled_out = stop_bits & passed_bits if at_stop else stop_bits
                source, half, setting = code_surprise(
                    spans, model.graph, samples, coder, mood, ruled_out, place, end, source, half
                )
                is_new = half == next_half(model.graph)
                stat(model, coder, 14 if between else 12 + is_new)
                spans.state[SINCE] += source - place
                note_surprise(spans, is_new)
                state[_PATIENCE_LEFT] = (
                    state[_PATIENCE_LEFT] if between else i64(model.experts.tune[10 + is_new])
                )
                if not is_new:
                    note_upset(samples, half >> 1)
                    score_pool(model.experts, load(samples.carriers, (half >> 1) * POOL_WORDS, POOL_WORDS), 1)
                return source, half, setting
            spans.state[SINCE] += end - place
        place, at_stop, passed_bits = end, i64(node != 0), stop_bits
        while node:
            stop = half_of(chain, node)
            opinion = i64(element(samples.opinions, stop >> 1))
            if not (alert or between) and opinion & (OF_RELATIVES | RESTLESS | TAKEN) == everyone:
                at = _OF_AGREED + COUNTER * (
                    min(octave(spans.state[SINCE]), 31) * 8 + samples.state[RELATIVES]
                )
                taken = code_counted(coder, model.counters, at, stop == half)
                stat(model, coder, 5)
                if not taken:
                    score_pool(model.experts, load(samples.carriers, (stop >> 1) * POOL_WORDS, POOL_WORDS), 0)
            else:
                recent = (
                    1
                    if between
                    else 0
                    if not alert
                    else 1
                    if spans.state[SINCE] > 400
                    else 2
                    if spans.state[SINCE] > 40
                    else 3
                )
                setting = edge_kind(model.graph, stop) | recent << 2
                taken = code_choice(model.experts, samples, coder, stop, setting, stop == half)
                stat(model, coder, 15 if between else 20 + edge_kind(model.graph, stop) + 4 * alert)
            state[_PATIENCE_LEFT] -= not between
            if opinion & OF_RELATIVES == (0 if taken else everyone) and (taken or everyone):
                note_upset(samples, stop >> 1)
                if not opinion & RESTLESS and not between:
                    state[_PATIENCE_LEFT] = i64(model.experts.tune[10])
                    note_surprise(spans, 0)
            if taken:
                return place, stop, 0
            node = _next_stop(chain, samples.opinions, stop_bits, next_node(chain, node, place), place)
    return 0, 0, 0
