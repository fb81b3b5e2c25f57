"""The letters of sequence lines to bases, their spelling and the runs of other letters, and back.

Both kinds of event are placed by their distance, in bases, from the last one of their kind.
"""

from typing import NamedTuple

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, store, trailing_zeros, u64, where
from cdnazip.kernels.tapes import SLACK, STRIDE, put_byte, put_number, take_number

_LOWER, _URACIL = 1, 2  # the bits of a spelling
_A, _C, _G, _T, _U = b"ACGTU"
_CASE_BIT = 32
SHORT_COVER = 4
_NEVER = 1 << 62


class Marks(NamedTuple):
    """The streams that turn bases into letters."""

    spelling: Array  # distance * 4 + the bits of the spelling that flip there
    run_places: Array  # the distance to each run of one other letter
    run_lengths: Array  # length * 2, plus 1 if the run covers as many bases
    run_letters: Array


@kernel
def _alphabet(spelling: int) -> tuple[int, int, int, int]:
    case = (spelling & _LOWER) * _CASE_BIT
    return _A | case, _C | case, _G | case, (_U if spelling & _URACIL else _T) | case


@kernel
def split_letters(tape: Array, count: int, cover: int, marks: Marks) -> tuple[int, int, int, int, int]:
    """Turn the `count` letters at `tape[STRIDE:]` into bases at its start.

    Returns the number of bases and the bytes used of each of `marks`. A run of up to `cover`
    other letters leaves A in the bases: in a read, N is a miscall, and dropping it would shift every match.
    """
    at, stop = STRIDE, STRIDE + count
    tape[stop] = 0
    bases = spelling = last_change = last_run = changes = places = lengths = runs = i64(0)
    while True:
        a, c, g, t = _alphabet(spelling)
        plain = STRIDE
        while plain == STRIDE:
            chunk = load(tape, at, STRIDE)
            store(tape, bases, (chunk >> 1 ^ chunk >> 2) & 3)  # bits 1 to 3 of ASCII tell the bases apart
            known = mask_bits((chunk == a) | (chunk == c) | (chunk == g) | (chunk == t))
            if known == (1 << STRIDE) - 1:
                at, bases = at + STRIDE, bases + STRIDE
            else:
                plain = trailing_zeros(~known)
        at, bases = at + plain, bases + plain
        if at == stop:
            return bases, changes, places, lengths, runs
        letter = i64(element(tape, at))
        upper = letter & ~_CASE_BIT
        if upper in (_A, _C, _G, _T, _U):
            uracil = _URACIL if upper == _U else 0 if upper == _T else spelling & _URACIL
            flipped = spelling ^ (uracil | (_LOWER if letter != upper else 0))
            changes = put_number(marks.spelling, changes, (bases - last_change) * 4 + flipped)
            spelling, last_change = spelling ^ flipped, bases
            continue
        length = 1
        while element(tape, at + length) == letter:
            length += 1
        covered = length if length <= cover else 0
        places = put_number(marks.run_places, places, bases - last_run)
        lengths = put_number(marks.run_lengths, lengths, length * 2 + (covered > 0))
        runs = put_byte(marks.run_letters, runs, letter)
        for place in range(bases, bases + covered):
            tape[u64(place)] = 0
        at, bases, last_run = at + length, bases + covered, bases + covered


@kernel
def join_letters(bases: Array, marks: Marks, letters: Array) -> int:
    """Returns the number of letters written, or -1 for bad streams. `letters` has slack."""
    count, room = len(bases), len(letters) - SLACK
    at = written = spelling = changes = places = lengths = runs = i64(0)
    # The next event of each kind is read when its place is -1.
    next_change = next_run = -1
    flipped = 0
    while True:
        if next_change < 0:
            event, changes = take_number(marks.spelling, changes)
            next_change, flipped = at + (event >> 2) if event >= 0 else _NEVER, event & 3
        if next_run < 0:
            distance, places = take_number(marks.run_places, places)
            next_run = at + distance if distance >= 0 else _NEVER
        stop = min(next_change, next_run, count)
        if not 0 <= stop - at <= room - written:
            return -1
        _spell(bases, at, stop, spelling, letters, written)
        at, written = stop, written + stop - at
        if at == next_run:
            event, lengths = take_number(marks.run_lengths, lengths)
            length = event >> 1
            if not 0 < length <= room - written or runs == len(marks.run_letters):
                return -1
            letter = marks.run_letters[runs]
            for place in range(written, written + length):
                letters[u64(place)] = letter
            at, written, runs, next_run = at + length * (event & 1), written + length, runs + 1, -1
        elif at == next_change:
            spelling, next_change = spelling ^ flipped, -1
        else:
            return written if next_change == next_run == _NEVER else -1


@kernel
def _spell(bases: Array, start: int, stop: int, spelling: int, letters: Array, at: int) -> None:
    a, c, g, t = _alphabet(spelling)
    while start < stop and start + STRIDE <= len(bases):
        chunk = load(bases, start, STRIDE)
        store(letters, at, where(chunk == 3, t, where(chunk == 2, g, chunk + chunk + a)))
        start, at = start + STRIDE, at + STRIDE
    while start < stop:
        base = element(bases, start)
        letters[u64(at)] = t if base == 3 else g if base == 2 else c if base == 1 else a
        start, at = start + 1, at + 1
