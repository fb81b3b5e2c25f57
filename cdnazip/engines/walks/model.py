"""All that encoder and decoder carry from one piece to the next."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.decisions import COUNTER, NUMBER
from cdnazip.engines.walks.departure import Predictor, new_predictor
from cdnazip.engines.walks.effort import CODED_FIELDS, FIELD_BITS
from cdnazip.engines.walks.graph import (
    Graph,
    empty_graph,
)
from cdnazip.engines.walks.log import LOG_STATE
from cdnazip.engines.walks.novelty import Novelty, new_novelty
from cdnazip.engines.walks.order import LARGEST_BATCH, ORDER_COUNTERS
from cdnazip.engines.walks.samples import (
    MOST_RELATIVES,
    Samples,
    no_samples,
)
from cdnazip.kernels.simd import Array

# Model.state. It begins with a Log's. The rest are of the last record, and the last that was all new.
LAST_START, LAST_END, LAST_WAY, LAST_TURNED, NEW_LENGTH = range(LOG_STATE, LOG_STATE + 5)

WAY_BITS = RELATIVE_COUNT_BITS = 3

# Model.counters
OF_BATCHES, OF_LENGTHS, OF_NAMES = 0, NUMBER, 2 * NUMBER  # the last by rank
OF_ORDER = OF_NAMES + NUMBER * MOST_RELATIVES
OF_OPENING = OF_ORDER + ORDER_COUNTERS
OF_RELATIVE_COUNTS = OF_OPENING + COUNTER
OF_WAYS = OF_RELATIVE_COUNTS + (COUNTER << RELATIVE_COUNT_BITS)  # [whether it opens a batch, last way]
OF_TURNED = OF_WAYS + (2 * COUNTER << 2 * WAY_BITS)  # [the start's fact, whether the last was turned]
OF_EFFORT = OF_TURNED + COUNTER * 3 * 2  # [field]
_SIZE = OF_EFFORT + (COUNTER * CODED_FIELDS << FIELD_BITS)


class Model(NamedTuple):
    graph: Graph
    samples: Samples
    predictor: Predictor
    novelty: Novelty
    counters: Array
    state: Array  # int64
    scratch: Array  # int64 [2, LARGEST_BATCH]


def new_model() -> Model:
    counters, state = np.zeros(_SIZE, np.float32), np.zeros(NEW_LENGTH + 1, np.int64)
    scratch = np.zeros((2, LARGEST_BATCH), np.int64)
    return Model(empty_graph(), no_samples(), new_predictor(), new_novelty(), counters, state, scratch)
