"""The *stops* ahead of a walk: the half-edges at which a choice is coded.

A calm walk stops only at the marked edges. An alert one makes a *lookout*, a list of the next few half-edges
of the whole graph, and stops also at those that a near expert took.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.effort import LOOKOUT
from cdnazip.engines.walks.graph import GHOST, Graph, edges_in, expect_half, is_ghost, octave, source_of
from cdnazip.engines.walks.growth import with_room
from cdnazip.engines.walks.samples import AHEAD, MARKED_COUNT, POOL_WORDS, Samples
from cdnazip.engines.walks.sites import Sites, fitted_sites, list_sites, no_sites
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, prefetch, store, u64

_NOWHERE = 4 * GHOST  # beyond all places
_REACH = 1 << 14  # places that a lookout covers at most
_NEARBY = 12  # rows
_WIDEST_DIGIT = 12  # bits

# Stops.state: the next row to consider; the place up to which those rows are complete; whether they are a
# lookout; the lookouts still to be made; and the first spare row.
CURSOR, HORIZON, IS_ALERT, PATIENCE_LEFT, SPARE = range(5)
# The text's end at the last sort, and the shift to its last digit.
_SORTED_END, _LAST_SHIFT = range(5, 7)


class Stops(NamedTuple):
    """The rows are one at -_NOWHERE, the marked half-edges by place, one at _NOWHERE, and spare ones."""

    rows: Array  # int64 [row, (place, half-edge)]
    counts: Array  # int32 [1 + digit]: after a sort, the row after those with that last digit
    sites: Sites
    state: Array  # int64


def no_stops() -> Stops:
    rows, state = np.array([[-_NOWHERE, 0], [_NOWHERE, 0]], np.int64), np.zeros(8, np.int64)
    state[SPARE] = 2
    return Stops(rows, np.ones(1 + (1 << _WIDEST_DIGIT), np.int32), no_sites(), state)


def grown_stops(stops: Stops, graph: Graph, more: int, text_end: int) -> Stops:
    """Ready for a piece that adds `more` edges."""
    rows = with_room(stops.rows, stops.state[SPARE], 4 * (edges_in(graph) + more) + AHEAD)
    return stops._replace(rows=rows, sites=fitted_sites(stops.sites, graph, more, text_end, text_end))


@kernel
def row_at(stops: Stops, row: int) -> tuple[int, int]:
    return element(stops.rows, 2 * row), element(stops.rows, 2 * row + 1)


@kernel
def _sort_key(place: int, text_end: int) -> int:
    """From 0 to 4 * text_end + 1, in the order of places."""
    return place + text_end + (2 * text_end + 1 - GHOST if place > text_end else 0)


@kernel
def sort_stops(stops: Stops, samples: Samples, graph: Graph, text_end: int) -> None:
    """A stable radix sort of the marked edges' halves, back and forth between their rows and the spare."""
    rows, counts, count = stops.rows, stops.counts[1:], 2 * samples.state[MARKED_COUNT]
    bits = octave(4 * text_end + 1)
    passes = (bits - 1) // min(octave(count) + 1, _WIDEST_DIGIT) + 1
    width = (bits - 1) // passes + 1
    here, there, mask = 1 + count * (passes & 1), 1 + count * (~passes & 1), (1 << width) - 1
    for at in range(count >> 1):
        expect_half(graph, 2 * element(samples.marked, at + AHEAD))
        for side in range(2):
            half, row = 2 * element(samples.marked, at) + side, u64(here + 2 * at + side)
            rows[row, 0], rows[row, 1] = source_of(graph, half), half
    for shift in range(0, passes * width, width):
        for digit in range(mask + 1):
            counts[u64(digit)] = 0
        for at in range(here, here + count):
            counts[u64(_sort_key(element(rows, 2 * at), text_end) >> shift & mask)] += 1
        start = there
        for digit in range(mask + 1):
            counts[u64(digit)], start = start, start + counts[u64(digit)]
        for at in range(here, here + count):
            bucket = u64(_sort_key(element(rows, 2 * at), text_end) >> shift & mask)
            row = counts[bucket]
            counts[bucket] = row + 1
            store(rows, 2 * row, load(rows, 2 * at, 2))
        here, there = there, here
    rows[count + 1, 0], rows[count + 1, 1] = _NOWHERE, 0
    stops.state[SPARE], stops.state[_SORTED_END] = count + 2, text_end
    stops.state[_LAST_SHIFT] = (passes - 1) * width


@kernel
def look_ahead(stops: Stops, samples: Samples, effort: Array, place: int, last: int) -> None:
    """Start afresh from `place`: on a lookout, if patience is left."""
    state, rows, spare = stops.state, stops.rows, stops.state[SPARE]
    state[IS_ALERT] = state[PATIENCE_LEFT] > 0 and not is_ghost(place)
    if state[IS_ALERT]:
        reach = min(place + _REACH, last + 1)
        end, horizon = list_sites(stops.sites, place, reach, 4 * effort[LOOKOUT] + 4, rows, spare)
        rows[u64(end), 0], rows[u64(end), 1] = _NOWHERE, 0
        for row in range(spare, end):
            prefetch(samples.carriers, (row_at(stops, row)[1] >> 1) * POOL_WORDS)
            prefetch(samples.opinions, row_at(stops, row)[1] >> 1)
        state[CURSOR], state[HORIZON], state[PATIENCE_LEFT] = spare, horizon, state[PATIENCE_LEFT] - 1
    else:
        state[CURSOR], state[HORIZON] = _seek(stops, place), _NOWHERE


@kernel
def _seek(stops: Stops, place: int) -> int:
    """The first marked row at `place` or beyond."""
    text_end, strand = stops.state[_SORTED_END], GHOST if is_ghost(place) else 0
    key = _sort_key(strand + min(max(place - strand, -text_end), text_end), text_end)
    digit = key >> stops.state[_LAST_SHIFT]
    row, end = i64(element(stops.counts, digit)), i64(element(stops.counts, digit + 1))
    while end - row > _NEARBY:
        middle = row + end >> 1
        row, end = (middle, end) if row_at(stops, middle)[0] < place else (row, middle)
    while row_at(stops, row)[0] < place:
        row += 1
    return row


@kernel
def stops_between(stops: Stops, start: int, end: int) -> int:
    """Of the marked ones."""
    return _seek(stops, end) - _seek(stops, start)


@kernel
def alarm(stops: Stops, place: int, patience: int) -> None:
    """Be alert from the next place on."""
    stops.state[PATIENCE_LEFT] = patience
    if not stops.state[IS_ALERT]:
        stops.state[HORIZON] = place + 1
