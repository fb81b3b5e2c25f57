"""The one loop that encodes and decodes the walks of a piece."""

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, NUMBER, code_counted, code_number, code_symbol, symbols_waiting
from cdnazip.engines.walks.effort import CODED_FIELDS, FIELD_BITS, RESTLESSNESS
from cdnazip.engines.walks.experts import meet_sample
from cdnazip.engines.walks.graph import (
    next_half,
)
from cdnazip.engines.walks.log import FIRST_NEW, STEP, WRITTEN
from cdnazip.engines.walks.model import (
    LAST_TURNED,
    OF_BATCHES,
    OF_EFFORT,
    OF_NAMES,
    OF_OPENING,
    OF_ORDER,
    OF_RELATIVE_COUNTS,
    OF_TURNED,
    RELATIVE_COUNT_BITS,
    Model,
)
from cdnazip.engines.walks.order import LARGEST_BATCH, code_order
from cdnazip.engines.walks.record import code_record
from cdnazip.engines.walks.samples import (
    FIRST_RELATIVE,
    MOST_RELATIVES,
    OLDEST,
    PRESENT,
    RELATIVES,
    TURNED,
    Samples,
    fact,
    mark_stops,
    next_sample,
)
from cdnazip.engines.walks.search.relatives import choose_relatives
from cdnazip.engines.walks.stops import sort_stops
from cdnazip.engines.walks.walk import (
    BATCH_SIZE,
    IS_TURNED,
    LENGTH,
    OPENS_SAMPLE,
    ORDER,
    STEPS_END,
    SYMBOLS,
    Walks,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array


@kernel
def code_walks(model: Model, coder: Coder, walks: Walks, marks: Array) -> bool:
    """False if the walks do not fit the piece. `marks` is the encoder's scratch."""
    records, counters, state, effort = walks.records, model.counters, model.state, model.predictor.effort
    for field in range(CODED_FIELDS):
        at = OF_EFFORT + (COUNTER * field << FIELD_BITS)
        effort[field] = code_symbol(coder, counters, at, FIELD_BITS, effort[field])
    state[STEP] = state[WRITTEN] = first = 0
    state[FIRST_NEW] = next_half(model.graph)
    while first < records.shape[1]:
        size = code_number(coder, counters, OF_BATCHES, records[BATCH_SIZE, first] - 1) + 1
        if size > min(LARGEST_BATCH, records.shape[1] - first):
            return False
        end, opens = first + size, code_counted(coder, counters, OF_OPENING, records[OPENS_SAMPLE, first])
        records[BATCH_SIZE, first], records[OPENS_SAMPLE, first] = size, opens
        if opens:
            next_sample(model.samples)
            if not coder.decoding:
                steps = walks.steps[state[STEP] : records[STEPS_END, end - 1]]
                is_whole = end < records.shape[1] and records[OPENS_SAMPLE, end] != 0
                choose_relatives(model.samples, model.graph, steps, marks, effort, is_whole)
            if not _code_relatives(model.samples, coder, counters):
                return False
            mark_stops(model.samples, effort[RESTLESSNESS])
            sort_stops(model.predictor.stops, model.samples, model.graph, walks.text_end)
            meet_sample(model.predictor.experts, model.samples)
        for record in range(first, end):
            written = state[WRITTEN]
            start = code_record(model, coder, walks, record == first)
            if not start:
                return False
            at = OF_TURNED + COUNTER * (2 * fact(model.samples, start >> 1, TURNED) + state[LAST_TURNED])
            turned = state[LAST_TURNED] = code_counted(coder, counters, at, records[IS_TURNED, record])
            records[IS_TURNED, record], model.samples.facts[start >> 1, TURNED] = turned, 1 + turned
            records[LENGTH, record] = state[WRITTEN] - written
            records[STEPS_END, record], records[SYMBOLS, record] = state[STEP], symbols_waiting(coder)
        lengths, order = records[LENGTH][first:end], records[ORDER][first:end]
        code_order(coder, counters[OF_ORDER:], lengths, order, model.scratch)
        first = end
    has_all_edges = next_half(model.graph) - state[FIRST_NEW] == 2 * len(walks.new_edges)
    return has_all_edges and state[WRITTEN] == walks.letters and state[STEP] == len(walks.steps)


@kernel
def _code_relatives(samples: Samples, coder: Coder, counters: Array) -> bool:
    state = samples.state
    count = state[RELATIVES] = code_symbol(
        coder, counters, OF_RELATIVE_COUNTS, RELATIVE_COUNT_BITS, state[RELATIVES]
    )
    if count > MOST_RELATIVES:
        return False
    for rank in range(count):
        back = state[PRESENT] - 1 - state[FIRST_RELATIVE + rank]
        back = code_number(coder, counters, OF_NAMES + NUMBER * rank, back)
        state[FIRST_RELATIVE + rank] = state[PRESENT] - 1 - back
        if state[FIRST_RELATIVE + rank] < state[OLDEST]:
            return False
    return True
