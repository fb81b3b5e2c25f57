"""What a new edge writes, and where it lands."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, NUMBER, code_below, code_number, code_symbol
from cdnazip.engines.walks.graph import (
    GHOST,
    LITERAL,
    LONGEST_LITERAL,
    RUN,
    SUBSTITUTION,
    insert_length,
    is_ghost,
    literal,
    octave,
    run,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, u64
from cdnazip.sequence.packed import MARGIN

# Kinds of edge. 1 to 3 are substitutions, by their change.
_END, _RUN, _JUMP = 0, 4, 5
_KINDS = 8

# What a landing is counted from: the source plus the insert's length; the source; the source of the last far
# jump; that plus the letters since; the source of the far jump before it; the end of the text; nothing.
_ALONG, _HERE, _HOME, _HOME_ALONG, _EARLIER_HOME, _FRONTIER, _ANYWHERE = range(7)
_FAR = 1 << 10

# Novelty.state: the end of the text so far, and so on.
FRONTIER, _DEPARTURE, _WRITTEN_AT_DEPARTURE, _EARLIER_DEPARTURE, _LAST_KIND, _LAST_LANDING = range(6)

# Novelty.counters
_OF_KINDS = 0  # [setting, last kind]
_OF_LETTERS = _OF_KINDS + COUNTER * 8 * 16 * _KINDS
_OF_LANDINGS = _OF_LETTERS + COUNTER * 256  # [shape of the insert, whether fresh, last landing]
_OF_LENGTHS = _OF_LANDINGS + COUNTER * 8 * 4 * 2 * 8  # [literal, run of N, other run]
_OF_OFFSETS = _OF_LENGTHS + NUMBER * 3  # [landing, shape of the insert]
_SIZE = _OF_OFFSETS + NUMBER * 8 * 4


class Novelty(NamedTuple):
    counters: Array
    state: Array  # int64


def new_novelty() -> Novelty:
    return Novelty(np.zeros(_SIZE, np.float32), np.zeros(6, np.int64))


@kernel
def note_jump(novelty: Novelty, source: int, target: int, written: int) -> None:
    """After an edge inside a record, which was reached with so many letters `written`."""
    state = novelty.state
    if abs(target - source) > _FAR:
        state[_EARLIER_DEPARTURE], state[_DEPARTURE] = state[_DEPARTURE], source
        state[_WRITTEN_AT_DEPARTURE] = written


@kernel
def _origin(novelty: Novelty, landing: int, source: int, length: int, written: int) -> int:
    state = novelty.state
    if landing <= _HERE:
        return source + length * (landing == _ALONG)
    if landing <= _HOME_ALONG:
        return state[_DEPARTURE] + (written - state[_WRITTEN_AT_DEPARTURE]) * (landing == _HOME_ALONG)
    return state[_EARLIER_DEPARTURE] if landing == _EARLIER_HOME else state[FRONTIER]


@kernel
def _nearest_origin(novelty: Novelty, source: int, target: int, length: int, written: int) -> int:
    """The encoder's choice."""
    chosen, least = _ANYWHERE, octave(novelty.state[FRONTIER]) - 4
    for landing in range(_ANYWHERE):
        bits = octave(abs(target - _origin(novelty, landing, source, length, written)))
        if bits < least and (landing != _FRONTIER or bits == 0):
            chosen, least = landing, bits
    return _FRONTIER if target > novelty.state[FRONTIER] and chosen == _ANYWHERE else chosen


@kernel
def code_edge(
    novelty: Novelty, coder: Coder, setting: int, written: int, source: int, target: int, insert: int
) -> tuple[int, int]:
    """The target and insert of a new edge inside a record. `setting`, below 8, is what lay at its source."""
    counters, state = novelty.counters, novelty.state
    is_fresh, state[FRONTIER] = i64(source >= state[FRONTIER]), max(state[FRONTIER], source)
    kind = insert >> 2 if insert & 3 == SUBSTITUTION else _RUN if insert & 3 == RUN else _JUMP
    at = _OF_KINDS + COUNTER * 8 * ((setting * 2 + is_fresh) * _KINDS + state[_LAST_KIND])
    kind = state[_LAST_KIND] = code_symbol(coder, counters, at, 3, _END if is_ghost(target) else kind)
    if kind == _END:
        return source - GHOST, 0
    if kind < _RUN:
        return source + 1, kind << 2 | SUBSTITUTION

    letter = code_symbol(coder, counters, _OF_LETTERS, 8, insert >> 2 & 255) if kind == _RUN else 0
    at = _OF_LENGTHS + NUMBER * (0 if kind != _RUN else 1 if letter == ord("N") else 2)
    length = code_number(coder, counters, at, insert_length(insert))
    if kind == _RUN:
        insert, shape = run(letter, length), 3
    else:
        length = min(length, LONGEST_LITERAL)
        bases = code_below(coder, 1 << 2 * length, insert >> 7 if insert & 3 == LITERAL else 0)
        insert, shape = literal(u64(bases), length), i64(length > 0) + i64(length > 3)

    at = _OF_LANDINGS + COUNTER * 8 * ((shape * 2 + is_fresh) * 8 + state[_LAST_LANDING])
    landing = 0 if coder.decoding else _nearest_origin(novelty, source, target, length, written)
    landing = state[_LAST_LANDING] = code_symbol(coder, counters, at, 3, landing)
    if landing >= _ANYWHERE:
        places = state[FRONTIER] - MARGIN + 1
        number = code_below(coder, 2 * places, abs(target) - MARGIN + places * (target < 0))
        return MARGIN + number if number < places else places - number - MARGIN, insert
    origin = _origin(novelty, landing, source, length, written)
    folded = target - origin << 1 ^ target - origin >> 63
    folded = code_number(coder, counters, _OF_OFFSETS + NUMBER * (landing * 4 + shape), folded)
    return origin + (folded >> 1 ^ -(folded & 1)), insert
