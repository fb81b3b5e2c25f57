"""What a few probes tell of a record: its strand, its sample, and whether it is worth a search."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.graph import GHOST, SOURCE, Graph, edges_in
from cdnazip.engines.walks.search.rejoin import Finder, is_seed
from cdnazip.engines.walks.search.trail import SAMPLE_TEXT, TEXT_END, Trail, room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, prefetch, trailing_zeros, u64
from cdnazip.sequence.kmers import GROUP, K, hit_place, hits, key_at, sampled
from cdnazip.sequence.packed import mismatches

# Survey.state: the number of this sample, its letters so far, how many of the last _RECENT letters or so were
# in long records or ones with a close copy, the depth of the last record that was found, and the letters of
# the records that have lately lain where this sample had been.
_SAMPLE, _SAMPLE_LETTERS, _FAMILIAR, _DEPTH, _STREAK = range(5)
_RECENT = 1 << 15

_SPACING, _FEWEST_PROBES, _MOST_PROBES = 1 << 13, 8, 1 << 12
_CELL_BITS, _FINE_BITS, _CELLS = 12, 7, 1 << 22
_HALVES_PER_SAMPLE = 16  # about so many half-edges are left in a cell by each sample
_SHORT = 4000  # letters
_WINDOW, _CLOSE = 256, 64  # of so many bases around a probe, one in so many may differ in a close copy
_SIZEABLE = 30_000  # letters, or else this share of the sample's:
_SIZEABLE_ONE_IN = 50
_LONG_STREAK, _SETBACK = 80_000, 2  # letters; and what a streak loses for each letter that lies elsewhere


class Survey(NamedTuple):
    probes: Array  # int64 [_MOST_PROBES]: places of the query, and then of the text
    cells: Array  # int32 [_CELLS, (the last sample that covered this stretch of the text, how many have)]
    fine_cells: Array  # int32 [_CELLS]: the last sample to have a short record on this shorter stretch
    state: Array  # int64


def new_survey(past: Graph) -> Survey:
    """How many samples have covered each cell is guessed from their edges."""
    sources, cells = np.abs(past.halves[2 : 2 * edges_in(past), SOURCE]), np.zeros((_CELLS, 2), np.int32)
    halves = np.bincount(sources[sources < GHOST // 2] >> _CELL_BITS & _CELLS - 1)
    cells[: len(halves), 1] = halves // _HALVES_PER_SAMPLE
    return Survey(
        np.zeros(_MOST_PROBES, np.int64), cells, np.zeros(_CELLS, np.int32), np.zeros(_STREAK + 1, np.int64)
    )


@kernel
def _is_close(trail: Trail, at: int, place: int, start: int, stop: int) -> bool:
    length = min(stop - start, _WINDOW)
    back = at - max(min(at - length // 2, stop - length), start)
    if back > room(trail, -place) or length - back > room(trail, place):
        return False
    return mismatches(trail.query, at - back, trail.text, place - back, length) * _CLOSE <= length


@kernel
def _place_probes(finder: Finder, probes: Array, start: int, stop: int) -> int:
    """At sampled places of the query, evenly spread. Returns their number."""
    query, index, count = finder.trail.query, finder.kmers, 0
    spots = min(max((stop - start) // _SPACING, _FEWEST_PROBES), _MOST_PROBES)
    stride, reach = (stop - K - start) // spots + 1, GROUP << index.sparsity
    for first in range(start + stride // 2, stop - K + 1, max(stride, GROUP)):
        prefetch(query, first + 2 * stride >> 5)
        for group in range(first, min(first + reach, stop - K + 1), GROUP):
            chosen = sampled(query, group, index.sparsity) & (1 << min(stop - K + 1 - group, GROUP)) - 1
            if chosen:
                at = probes[count] = group + trailing_zeros(chosen)
                prefetch(index.entries, key_at(index, query, at)[0])
                count += 1
                break
    return count


@kernel
def probe(finder: Finder, survey: Survey, start: int, stop: int) -> tuple[int, bool]:
    """Fill the probes with places of the text where a record is found, and return their number.

    Also whether it is a *stranger*: a short record with no close copy, among many such. Those are diverged
    genes, which the seeded model codes in fewer bits and less time than a search would.
    """
    trail, index, state, is_short = finder.trail, finder.kmers, survey.state, stop - start < _SHORT
    placed = _place_probes(finder, survey.probes, start, stop)
    count = close = i64(0)
    for at in survey.probes[:placed]:
        bucket, key = key_at(index, trail.query, at)
        slots, found = hits(index, bucket, key), i64(0)
        while slots:
            place, slots = hit_place(index, bucket, key, trailing_zeros(slots)), slots & slots - 1
            if is_seed(trail, at, place, K):
                found = found if found else place
                if not is_short or _is_close(trail, at, place, start, stop):
                    close += 1
                    break
        survey.probes[count], count = found, count + (found != 0)
    is_familiar = not is_short or 2 * close > placed
    state[_FAMILIAR] += (_RECENT * is_familiar - state[_FAMILIAR]) * min(stop - start, _RECENT) // _RECENT
    is_stranger = not is_familiar and 2 * state[_FAMILIAR] < _RECENT
    return count if 4 * count >= placed and not is_stranger else 0, is_stranger


@kernel
def note_walk(survey: Survey, length: int, novelties: int) -> None:
    """A record that needed few new edges and bases is familiar, however far it has drifted from the text."""
    if novelties * _CLOSE <= length:
        survey.state[_FAMILIAR] = min(survey.state[_FAMILIAR] + 2 * length, _RECENT)


@kernel
def is_among_strangers(survey: Survey) -> bool:
    return 2 * survey.state[_FAMILIAR] < _RECENT


@kernel
def _cell(place: int, bits: int) -> int:
    return u64(abs(place) >> bits & _CELLS - 1)


@kernel
def covers_again(trail: Trail, survey: Survey, count: int, length: int) -> bool:
    """Whether a sizeable record lies where this sample has been already, and so belongs to another.

    So does a long streak of smaller ones, as a fragmented assembly has. Short ones are told apart more
    finely, since several genes of one genome share a cell.
    """
    covered, state = 0, survey.state
    for place in survey.probes[:count]:
        coarse, fine = survey.cells[_cell(place, _CELL_BITS), 0], survey.fine_cells[_cell(place, _FINE_BITS)]
        covered += (fine if length < _SHORT else coarse) == state[_SAMPLE] or abs(place) > trail.state[
            SAMPLE_TEXT
        ]
    is_sizeable = length >= min(state[_SAMPLE_LETTERS] // _SIZEABLE_ONE_IN, _SIZEABLE)
    is_again = count > 0 and 10 * covered >= 9 * count
    if count:
        state[_STREAK] = max(state[_STREAK] + (length if is_again else -_SETBACK * length), 0)
    return is_again and (is_sizeable or state[_STREAK] >= _LONG_STREAK)


@kernel
def open_sample(trail: Trail, survey: Survey) -> None:
    trail.state[SAMPLE_TEXT] = trail.state[TEXT_END]
    survey.state[_SAMPLE], survey.state[_SAMPLE_LETTERS] = survey.state[_SAMPLE] + 1, 0
    survey.state[_STREAK] = 0


@kernel
def note_record(survey: Survey, count: int, length: int) -> tuple[bool, int]:
    """Count it in the sample.

    Returns whether the text mostly has its other strand, and its *depth*: the samples that have been there.
    """
    survey.state[_SAMPLE_LETTERS] += length
    reverse = last = depth = i64(0)
    for place in survey.probes[:count]:
        first = last if 0 < place - last < 3 * _SPACING else place
        for between in range(place, first - 1, -(1 << _CELL_BITS)):
            cell = survey.cells[_cell(between, _CELL_BITS)]
            cell[0], cell[1] = survey.state[_SAMPLE], cell[1] + (cell[0] != survey.state[_SAMPLE])
        if length < _SHORT:
            reach = length // (2 * count)
            for near in range(place - reach, place + reach + (1 << _FINE_BITS), 1 << _FINE_BITS):
                survey.fine_cells[_cell(min(near, place + reach), _FINE_BITS)] = survey.state[_SAMPLE]
        depth += survey.cells[_cell(place, _CELL_BITS), 1]
        reverse, last = reverse + (place < 0), place
    if count:
        survey.state[_DEPTH] = depth // count
    return 2 * reverse > count, survey.state[_DEPTH]
