"""The one loop that codes walks, in either direction."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.reads.counts import (
    ABSENT,
    FILL,
    KIND,
    LITERAL,
    SEEN_NARROWLY,
    SHIFT,
    TARGET,
    Choice,
    code_choice,
    code_size,
    fold_sign,
    unfold_sign,
)
from cdnazip.engines.reads.departures import code_site, code_surprise, is_site, mark_site, next_site
from cdnazip.engines.reads.past import LAST_END, LAST_LENGTH, LAST_START, LAST_WEAR, LOOSE_AT, Model
from cdnazip.engines.reads.script import (
    EVENT_FILL,
    EVENT_KIND,
    EVENT_OFFSET,
    EVENT_PLACE,
    EVENT_TARGET,
    KINDS,
    LONGEST_LITERAL,
    LOOSE,
    NEAR,
    REST,
    WALK_EVENTS_END,
    WALK_MODE,
    WALK_START,
    Script,
    room_after,
)
from cdnazip.engines.reads.starts import code_mode, code_start, numbered_place, place_number, place_numbers
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, load, reinterpret, splat, store, u8, u64
from cdnazip.sequence.packed import WORD, word_at

_QUARTERS = np.arange(0, 64, 16, dtype=np.uint64)
_WEAR = 16  # of one error, when it is fresh
_MOODS = np.array([3, 3, 3, 4, 5, 5, 6, 6, 7, 7, 7, 8, 8, 8, 8, 8, 9, 9, 9, 9, 9, 9, 9, 9, 10], np.int64)


class Chunk(NamedTuple):
    bounds: Array  # int64: where each read starts in `bases`, and where the last ends
    paired: int
    bases: Array  # uint8. A decoder's has a word to spare at its end.
    differs: Array  # uint8, zeros at first
    loose: Array  # uint8: the loose text, which an encoder writes and a decoder reads


class _Read(NamedTuple):
    origin: int  # in the chunk's bases
    length: int
    second: int  # 1 for the second of two mates
    first_event: int  # rows of the script
    events_end: int


@kernel
def code_walks(model: Model, coder: Coder, chunk: Chunk, script: Script, first: int, stop: int) -> bool:
    """The reads from `first` to `stop`. False if a walk leaves its read or its text."""
    registers, events_end = model.registers, i64(0)
    for number in range(first, stop):
        row = 0 if coder.decoding else number - first
        origin, length = chunk.bounds[number], chunk.bounds[number + 1] - chunk.bounds[number]
        read = _Read(origin, length, number & chunk.paired, events_end, script.walks[row, WALK_EVENTS_END])
        events_end = read.events_end
        mode = code_mode(model, coder, read.second, length, script.walks[row, WALK_MODE])
        start = code_start(model, coder, read.second, length, mode, script.walks[row, WALK_START])
        registers[LAST_START] = registers[LAST_END] = start
        registers[LAST_LENGTH] = length
        if mode == LOOSE:
            registers[LAST_WEAR] = 0
            if not _pass_loose(model, coder, chunk, origin, length):
                return False
        elif room_after(start, model.end) < 0 or not _code_walk(model, coder, chunk, script, read, start):
            return False
    return True


@kernel
def _mood(wear: int, second: int, mate_wear: int) -> int:
    """0 to 2 before a read's first error, by its mate. Then 3 to 10, as errors come thicker."""
    if wear:
        return _MOODS[min(wear >> 3, len(_MOODS) - 1)]
    return second * (1 + (mate_wear > _WEAR))


@kernel
def _code_walk(model: Model, coder: Coder, chunk: Chunk, script: Script, read: _Read, start: int) -> bool:
    events, event, length = script.events, read.first_event, read.length
    diagonal = start  # the place of the base at offset `at` is diagonal + at
    at = free = wear = worn_at = variant = allele = i64(
        0
    )  # `free` is the first offset that may have an event
    surprise, last_base = i64(-1), i64(4)
    while at < length:
        if surprise < free:
            ahead = event
            while ahead < read.events_end and is_site(model.sites, events[ahead, EVENT_PLACE]):
                ahead += 1
            surprise = events[ahead, EVENT_OFFSET] if ahead < read.events_end else length
            mood = _mood(wear, read.second, model.registers[LAST_WEAR])
            surprise = code_surprise(model, coder, mood, free, length, surprise)
        offset, rare = next_site(model.sites, diagonal + free, diagonal + surprise) - diagonal, True
        if offset < surprise:
            taken = i64(event < read.events_end and events[event, EVENT_OFFSET] == offset)
            temper = variant * 4 + (wear > 0) + (wear > _WEAR) + (wear > 3 * _WEAR)
            taken, rare = code_site(model, coder, diagonal + offset, allele, temper, taken)
            variant = variant if rare else taken
            allele = diagonal + offset if taken and not rare else allele
            if not taken:
                free = offset + 1
                continue
        place = diagonal + offset
        if offset > at and room_after(diagonal + at, model.end) < offset - at:
            return False
        if coder.decoding:
            _copy(model.text, diagonal + at, chunk.bases, read.origin + at, offset - at)
        if offset == length:
            break
        if rare:
            wear, worn_at = wear * 64 // (64 + offset - worn_at) + _WEAR, offset

        base = i64(word_at(model.text, place) & u64(3)) if room_after(place, model.end) > 0 else 4
        choice = Choice(KIND, i64(KINDS), (base * 5 + last_base) * 2 + (offset == 0), place, ABSENT)
        kind = code_choice(model.counts, coder, choice, events[event, EVENT_KIND], length < 0)
        if model.counts.seen[SEEN_NARROWLY]:
            mark_site(model.sites, place)
        if REST < kind < NEAR:
            last_base, at = (base ^ kind) & 3, offset + 1
            free, chunk.differs[read.origin + offset] = at, 1
            if coder.decoding:
                chunk.bases[read.origin + offset] = last_base
        else:
            fill, target = _code_move(model, coder, events[event], kind, place, length - offset)
            if fill > length - offset or not _code_fill(
                model, coder, chunk, read.origin + offset, fill, place
            ):
                return False
            at = offset + fill
            diagonal, free = target - at, at + 1
        event += event < read.events_end
    model.registers[LAST_END], model.registers[LAST_WEAR] = diagonal, wear
    return True


@kernel
def _code_move(model: Model, coder: Coder, event: Array, kind: int, place: int, rest: int) -> tuple[int, int]:
    """How many bases are filled in, and the place from which the walk goes on."""
    if kind == REST:
        return rest, place + rest
    fill, target = event[EVENT_FILL], event[EVENT_TARGET]
    purpose, context, size = FILL, kind, fill
    for stage in range(2 if kind == NEAR else 1):  # a loop, so that the code is inlined once
        size = code_size(model.counts, coder, purpose, context, place, size)
        if stage == 0:
            fill = size
            purpose, context, size = SHIFT, min(fill, 8), fold_sign(target - place - fill)
    if kind == NEAR:
        return fill, place + fill + unfold_sign(size)
    choice = Choice(TARGET, place_numbers(model.end), i64(0), place, ABSENT)
    return fill, numbered_place(code_choice(model.counts, coder, choice, place_number(target), rest < 0))


@kernel
def _code_fill(model: Model, coder: Coder, chunk: Chunk, origin: int, count: int, place: int) -> bool:
    if count > LONGEST_LITERAL:
        return _pass_loose(model, coder, chunk, origin, count)
    history = i64(1)  # the fill's bases so far, after a leading 1
    for at in range(origin, origin + count):
        choice = Choice(LITERAL, i64(4), history & 15, history & 0xFFFFF, place * 1021 + (history & 0xFFFFFF))
        base = code_choice(model.counts, coder, choice, i64(chunk.bases[at]), count < 0)
        history, chunk.differs[at] = history * 4 + base, 1
        if coder.decoding:
            chunk.bases[at] = base
    return True


@kernel
def _pass_loose(model: Model, coder: Coder, chunk: Chunk, origin: int, count: int) -> bool:
    at = model.registers[LOOSE_AT]
    if at + count > len(chunk.loose):
        return False
    model.registers[LOOSE_AT] = at + count
    source, start, target, to = chunk.bases, origin, chunk.loose, at
    if coder.decoding:
        source, start, target, to = target, to, source, start
    for offset in range(count):
        target[u64(to + offset)] = source[u64(start + offset)]
    return True


@kernel
def _copy(text: Array, place: int, bases: Array, at: int, count: int) -> None:
    """Overshoots by less than a word."""
    for offset in range(0, count, WORD):
        spread = splat(word_at(text, place + offset), 4) >> load(_QUARTERS, 0, 4) & 0xFFFF
        spread = (spread | spread << 24) & 0x000000FF000000FF
        spread = (spread | spread << 12) & 0x000F000F000F000F
        store(bases, at + offset, reinterpret((spread | spread << 6) & 0x0303030303030303, u8))
