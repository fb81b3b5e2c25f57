"""The order of a batch's records in the file, which is seldom the order in which they are walked.

Assemblers often write the longest contig first, and then the order costs next to nothing.
"""

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, NUMBER, code_below, code_number, code_symbol
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64

LARGEST_BATCH = 4096

# How the records that are not yet placed are ranked, and whether low ranks are likelier.
_AS_WALKED, _LONGEST_FIRST, _SHUFFLED = range(3)
ORDER_COUNTERS = COUNTER * 4 + NUMBER * 2


@kernel
def sort_by(keys: Array, ranking: Array, count: int) -> None:
    """Put the first `count` of `ranking` in order of their keys. Stable, and quick on short lists."""
    for at in range(1, count):
        item, place = element(ranking, at), at
        while place and element(keys, element(ranking, place - 1)) > element(keys, item):
            ranking[u64(place)], place = element(ranking, place - 1), place - 1
        ranking[u64(place)] = item


@kernel
def code_order(coder: Coder, counters: Array, lengths: Array, order: Array, scratch: Array) -> None:
    """`order[n]` is the number in the walk of the file's nth record, and `lengths` are as walked."""
    count, ranking, keys = len(order), scratch[0], scratch[1]
    rising = falling = i64(0)
    if not coder.decoding:
        for at in range(1, count):
            rising += order[at] == order[at - 1] + 1
            falling += lengths[order[at]] <= lengths[order[at - 1]]
    way = _LONGEST_FIRST if falling > rising else _AS_WALKED
    way = way if 4 * max(rising, falling) >= 3 * (count - 1) else _SHUFFLED
    way = code_symbol(coder, counters, 0, 2, way) if count > 1 else _SHUFFLED
    for at in range(count):
        ranking[at], keys[at] = at, -lengths[at] if way == _LONGEST_FIRST else 0
    sort_by(keys, ranking, count)
    for at in range(count):
        rank = 0
        while not coder.decoding and ranking[at + rank] != order[at]:
            rank += 1
        if way >= _SHUFFLED:
            rank = code_below(coder, count - at, rank)
        else:
            rank = min(code_number(coder, counters, COUNTER * 4 + NUMBER * way, rank), count - at - 1)
        order[at] = ranking[at + rank]
        for place in range(at + rank, at, -1):
            ranking[u64(place)] = element(ranking, place - 1)
