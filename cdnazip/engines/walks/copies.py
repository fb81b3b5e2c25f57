"""Where in the text each letter of a piece comes from."""

import numpy as np

from cdnazip.engines.walks.graph import SUBSTITUTION, Graph, insert_length, insert_of, source_of, target_of
from cdnazip.engines.walks.spelling import Route, course
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, u64


def copies_of(route: Route) -> Array:
    """Rows of a first letter, its place and a length, in the letters' order. A substitution is in a copy."""
    copies = np.empty((len(route.walks.steps), 3), np.int64)
    return copies[: _list_copies(route.graph, route.walks.steps, route.walks.records, copies)]


@kernel
def _list_copies(graph: Graph, steps: Array, records: Array, copies: Array) -> int:
    count = letter = first = i64(0)
    for number in range(records.shape[1]):
        first, at, end, turned = course(records, number, first)
        place = target_of(graph, i64(steps[at]) ^ turned)
        while at != end:
            at += 1 - 2 * turned
            half = i64(steps[at]) ^ turned
            plain, insert = source_of(graph, half) - place, insert_of(graph, half)
            length = plain + (insert & 3 == SUBSTITUTION)
            if length > 0:
                row = u64(count)
                copies[row, 0], copies[row, 1], copies[row, 2] = letter, place, length
                count += 1
            letter, place = letter + plain + insert_length(insert), target_of(graph, half)
    return count
