"""One record's walk, from the ghost strand and back to it."""

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, code_below, code_number, code_symbol
from cdnazip.engines.walks.departure import code_departure, note_step
from cdnazip.engines.walks.experts import note_long_half
from cdnazip.engines.walks.graph import (
    GHOST,
    add_edge,
    insert_length,
    insert_of,
    is_ghost,
    next_half,
    target_of,
)
from cdnazip.engines.walks.log import FIRST_NEW, STEP, WRITTEN, Log, wanted_step
from cdnazip.engines.walks.model import (
    LAST_END,
    LAST_START,
    LAST_WAY,
    NEW_LENGTH,
    OF_LENGTHS,
    OF_WAYS,
    WAY_BITS,
    Model,
)
from cdnazip.engines.walks.novelty import FRONTIER, code_edge, note_jump
from cdnazip.engines.walks.samples import (
    SHORT,
    note_new,
)
from cdnazip.engines.walks.sites import add_sites
from cdnazip.engines.walks.spans import SINCE
from cdnazip.engines.walks.stops import stops_between
from cdnazip.engines.walks.walk import Walks
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64
from cdnazip.sequence.packed import MARGIN

# A record's *way*: where on the ghost strand the search for its start begins. By the two new ones there is
# no search: the record is all new text, from the frontier on, and its length is the last such one's or is
# coded. A leap says in which stretch of the strand the start lies.
_AFTER_END, _AFTER_START, _FORWARD, _REVERSE, _AT_FRONTIER, _NEW_AS_LONG, _NEW, _LEAP = range(8)
_LEAP_BITS = 10  # a stretch has 2**this places
_MOST_PASSED = 512  # stops. An encoder leaps over more, so a record's time does not grow with its sample.
_NEW_SETTING = 5  # for its end, in place of what lay at the edge's source
_OVERLAP = 128  # contigs overlap by up to their assembler's k


@kernel
def _origin(state: Array, frontier: int, way: int) -> int:
    """Where the search begins, less GHOST."""
    if way <= _AFTER_START:
        return max(state[LAST_END] - _OVERLAP, -frontier) if way == _AFTER_END else state[LAST_START]
    return MARGIN if way == _FORWARD else -frontier if way == _REVERSE else frontier


@kernel
def _choose_way(model: Model, walks: Walks, opens_batch: bool, start: int) -> tuple[int, int]:
    """An encoder's, for a record that starts at that place. Also its length, if it is all new."""
    state, frontier, half = model.state, model.novelty.state[FRONTIER], next_half(model.graph)
    row = half - state[FIRST_NEW] >> 1
    first, second = walks.steps[state[STEP]], walks.steps[state[STEP] + 1]
    if start == frontier and first == half == second - 2 and is_ghost(walks.new_edges[row + 1, 1]):
        length = walks.new_edges[row + 1, 0] - start
        return _NEW_AS_LONG if length == state[NEW_LENGTH] else _NEW, length
    way = _AT_FRONTIER if start >= frontier else _FORWARD if start > 0 else _REVERSE
    if way != _AT_FRONTIER and not opens_batch:
        for nearer in (_AFTER_START, _AFTER_END):
            if _origin(state, frontier, way) < _origin(state, frontier, nearer) <= start:
                way = nearer
    passed = stops_between(model.predictor.stops, GHOST + _origin(state, frontier, way), GHOST + start)
    return _LEAP if passed > _MOST_PASSED else way, 0


@kernel
def _code_way(model: Model, coder: Coder, walks: Walks, opens_batch: bool, start: int) -> tuple[int, int]:
    """Returns the way, with a leap as any other that searches, and the origin."""
    state, frontier, way, length = model.state, model.novelty.state[FRONTIER], 0, 0
    if not coder.decoding:
        way, length = _choose_way(model, walks, opens_batch, start)
    at = OF_WAYS + (COUNTER * (i64(opens_batch) << WAY_BITS | state[LAST_WAY]) << WAY_BITS)
    way = state[LAST_WAY] = code_symbol(coder, model.counters, at, WAY_BITS, way)
    if way == _NEW:
        state[NEW_LENGTH] = code_number(coder, model.counters, OF_LENGTHS, length)
    if way == _LEAP:
        stretch = code_below(coder, (2 * frontier >> _LEAP_BITS) + 1, start + frontier >> _LEAP_BITS)
        return _FORWARD, (stretch << _LEAP_BITS) - frontier
    return way, _origin(state, frontier, way)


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
def code_record(model: Model, coder: Coder, walks: Walks, opens_batch: bool) -> int:
    """Returns the half-edge that starts the record, or 0 if the walk is impossible."""
    graph, predictor, state, novelty = model.graph, model.predictor, model.state, model.novelty.state
    log, start = Log(walks.steps, walks.new_edges, state), 0
    if state[STEP] == len(walks.steps):
        return 0
    way, origin = _code_way(model, coder, walks, opens_batch, wanted_step(log, graph, coder)[0] - GHOST)
    place, last = GHOST + origin, GHOST + walks.text_end
    predictor.spans.state[SINCE] = 0
    while state[WRITTEN] <= walks.letters and state[STEP] < len(walks.steps):
        if way >= _NEW_AS_LONG:
            source, setting = place + (state[NEW_LENGTH] if start else 0), _NEW_SETTING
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
            start, state[LAST_START] = half, place
        elif is_ghost(place):
            state[LAST_END] = source
            return start
        else:
            note_jump(model.novelty, source, place, state[WRITTEN])
            state[WRITTEN] += insert_length(insert_of(graph, half))
        last = walks.text_end if place > 0 else -MARGIN
    return 0
