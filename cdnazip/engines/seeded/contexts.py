"""Plain order-k counts. Short contexts follow one stripe's local composition; long ones pool all stripes."""

from typing import NamedTuple

from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.stripes import Stripes
from cdnazip.engines.seeded.tables import TableSpace
from cdnazip.kernels.jit import fixed, kernel
from cdnazip.kernels.lanes import LANES, get, get_quad, lane_numbers, put, quarters, rows
from cdnazip.kernels.simd import Array, Vector, add_quads, gather_quads, prefetch, u32, where

_TINY = 1e-6  # keeps decaying counts clear of the denormal range
_CACHED_ORDER = 4  # tables up to this order are too small to need prefetching


class CountTable(NamedTuple):
    order: int
    period: int  # 3 keeps the positions of a codon apart, without knowing which is which
    start: int  # of its counts, which are [position in the period, context, base]
    lane_stride: int  # between the lanes' own tables; 0 where they pool their counts
    pseudocount: float
    decay: float  # of a context's counts each time that it comes up; 0 pools all stripes


class Contexts(NamedTuple):
    tables: tuple[CountTable, ...]
    entries: (
        Array  # uint32 [table, 3] rows: the entry, the opposite strand's, and the base that follows there
    )


def new_contexts(recipe: Recipe, space: TableSpace) -> Contexts:
    tables = []
    for order, period, pseudocount, decay in recipe.contexts:
        if decay:
            # The extra line keeps the lanes out of each other's cache sets.
            stride = period * 4 ** (order + 1) + 16
            order, start = fixed(order), space.local(LANES * stride)
        else:
            order, stride = space.affordable_order(order), 0
            start = space.shared(4 ** (order + 1), recipe.context_horizon)
        tables.append(
            CountTable(order, fixed(period), start, fixed(stride), fixed(pseudocount), fixed(float(decay)))
        )
    return Contexts(tuple(tables), rows((len(tables), 3), u32))


@kernel
def locate_context_counts(contexts: Contexts, tables: Array, stripes: Stripes) -> None:
    for table in range(len(contexts.tables)):
        order, period, start, stride, _, _ = contexts.tables[table]
        context = get(stripes.recent, 0) >> 2 >> 30 - 2 * order | stripes.clock[0] % period << 2 * order
        entry = context * 4 + lane_numbers() * stride + start
        put(contexts.entries, 3 * table, entry)
        if order > _CACHED_ORDER:
            prefetch(tables, entry)
        if stride == 0:
            opposite = (get(stripes.reverse, 1) & (1 << 2 * order) - 1) * 4 + start
            put(contexts.entries, 3 * table + 1, opposite)
            put(contexts.entries, 3 * table + 2, get(stripes.reverse, 1) >> 2 * order & 3)
            prefetch(tables, opposite)


@kernel
def predict_from_contexts(contexts: Contexts, tables: Array, opinions: Array, first: int) -> None:
    for table in range(len(contexts.tables)):
        counts = gather_quads(tables, get(contexts.entries, 3 * table), 0)
        put(opinions, 4 * (first + table), counts + contexts.tables[table].pseudocount)


@kernel
def update_contexts(
    contexts: Contexts, tables: Array, opinions: Array, first: int, base: Vector, weight: Vector
) -> None:
    """`weight` applies to the pooled tables, which count both strands."""
    for table in range(len(contexts.tables)):
        entry = get(contexts.entries, 3 * table)
        if contexts.tables[table].lane_stride:
            counts = get_quad(opinions, 4 * (first + table)) - contexts.tables[table].pseudocount
            lost = _TINY - counts * contexts.tables[table].decay
            add_quads(tables, entry, 0, where(quarters() == base, lost + 1, lost))
        else:
            add_quads(tables, entry, 0, where(quarters() == base, weight, 0))
            before = get(contexts.entries, 3 * table + 2)
            add_quads(tables, get(contexts.entries, 3 * table + 1), 0, where(quarters() == before, weight, 0))
