"""How the encoder cuts lines into fields and picks their operations. None of this is format."""

import numpy as np

from cdnazip.engines.mixing import bit_length
from cdnazip.engines.names.model import (
    END,
    FIELDS,
    FROM_ABOVE,
    KIND_BITS,
    LENGTH,
    LF,
    NUMBER,
    OPERATION,
    PLAN_COLUMNS,
    SAME,
    SPELL,
    STEP,
    VALUE,
    ZERO,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, trailing_zeros, u64
from cdnazip.kernels.tapes import STRIDE

# Which digits are taken for numbers: all, those outside codes such as UUIDs, or none.
ALL_DIGITS, OUTSIDE_CODES, NO_DIGITS = range(3)

_MOST_DIGITS = 9
_SHORTEST_HASH = 24  # hexadecimal digits and hyphens

# The columns of the planner's table, whose rows are the model's slots. _BUSY and _STEADY are running shares,
# out of 256, of lines where the number changed, and where it changed as before. For each way to code a number
# there is a running cost, in 1,024ths of a bit, and a running share, out of 1,024, of its outright wins.
_START, _LENGTH, _NUMBER, _WIDTH, _STEP, _CHANGE, _BUSY, _STEADY, _CODED, _EARLIER, _WAY = range(11)
_WAYS = 4
_COSTS, _WINS, _BITS = 11, 15, 19
_COLUMNS = 23
_LINE = (2 * FIELDS + 2) * _COLUMNS
_OUTRIGHT_BITS = 5


def new_planner(first_line: int) -> Array:
    table = np.zeros(_LINE + 1, np.int64)
    table[_LINE] = first_line
    return table


@kernel
def plan_lines(table: Array, text: Array, at: int, stop: int, digits: int, mates: bool, plan: Array) -> int:
    """Plan the lines of `text[at:stop]`. Returns how many of their bytes are to be spelled."""
    row = spelled = i64(0)
    while at < stop:
        first, left = FIELDS * (table[_LINE] & i64(mates)), i64(0)
        for field in range(FIELDS):
            if element(text, at) == LF:
                plan[u64(row + OPERATION)], row = END, row + PLAN_COLUMNS
                break
            own, above = (first + field) * _COLUMNS, field * _COLUMNS
            length, number = element(table, above + _LENGTH), element(table, above + _NUMBER)
            start, operation = element(table, above + _START), SAME
            equal = trailing_zeros(~mask_bits(load(text, at, STRIDE) == load(text, start, STRIDE)))
            is_number = _is_digit(element(text, at))
            if not 0 < length < equal or field == FIELDS - 1 or element(table, own + _BUSY):
                above_length = length
                length, value = _cut(text, at, digits if field < FIELDS - 1 else NO_DIGITS)
                while STRIDE <= equal < length and element(text, at + equal) == element(text, start + equal):
                    equal += 1
                same = length == above_length and equal >= length
                if value >= 0:
                    operation = _pick(table, own, above, left, value, same)
                    if operation != SAME:
                        operation |= _width(table, own, text, at, length) << KIND_BITS
                        number = value
                elif not same:
                    operation, spelled, is_number = SPELL, spelled + length, False
            left = number if is_number else left
            table[u64(own + _START)], table[u64(own + _LENGTH)] = at, length
            table[u64(own + _NUMBER)] = number
            plan[u64(row + OPERATION)], plan[u64(row + LENGTH)] = operation, length
            plan[u64(row + NUMBER)] = number
            at, row = at + length, row + PLAN_COLUMNS
        at, table[_LINE] = at + 1, table[_LINE] + 1
    return spelled


@kernel
def _is_digit(byte: int) -> bool:
    return i64(byte) ^ ZERO < 10


@kernel
def _is_letter(byte: int, count: int) -> bool:
    """Among the first `count` of the alphabet, in either case."""
    return u64((i64(byte) | 32) - ord("a")) < u64(count)


@kernel
def _cut(text: Array, start: int, digits: int) -> tuple[int, int]:
    """The length of the field at `start`, and its number, or -1 if it is text."""
    at, value, within_word = start, i64(0), start > 0 and _is_letter(element(text, start - 1), 26)
    while element(text, at) != LF:
        byte = element(text, at)
        is_word = _is_digit(byte) or _is_letter(byte, 26)
        code = _code_length(text, at) if digits == OUTSIDE_CODES and is_word and not within_word else 0
        if code and at == start:
            return code, -1
        if code or (digits != NO_DIGITS and _is_digit(byte)):
            break
        at, within_word = at + 1, is_word
    if at > start:
        return at - start, -1
    while at - start < _MOST_DIGITS and _is_digit(element(text, at)):
        at, value = at + 1, value * 10 + i64(element(text, at)) - ZERO
    return at - start, value


@kernel
def _code_length(text: Array, start: int) -> int:
    """The length of the hash, or of the word with letters on both sides of a digit, at `start`. Else 0."""
    at = start
    while _is_digit(element(text, at)) or _is_letter(element(text, at), 6) or element(text, at) == ord("-"):
        at += 1
    if at - start >= _SHORTEST_HASH:
        return at - start
    at, letter_runs, was_letter = start, 0, 0
    while _is_letter(element(text, at), 26) or _is_digit(element(text, at)):
        is_letter = i64(element(text, at) > ord("9"))
        at, letter_runs, was_letter = at + 1, letter_runs + (is_letter & ~was_letter), is_letter
    return at - start if letter_runs > 1 else 0


@kernel
def _width(table: Array, own: int, text: Array, at: int, length: int) -> int:
    """The least number of digits: the slot's last, unless that would write these wrongly."""
    if length > 1 and element(text, at) == ZERO:
        table[u64(own + _WIDTH)] = length
    elif length < element(table, own + _WIDTH):
        table[u64(own + _WIDTH)] = 0
    return i64(element(table, own + _WIDTH))


@kernel
def _pick(table: Array, own: int, above: int, left: int, value: int, same: bool) -> int:
    """A slot keeps to one kind while it can, since a line of the usual operations takes one decision."""
    change = value - element(table, above + _NUMBER)
    busy = table[u64(own + _BUSY)] = (element(table, own + _BUSY) * 15 >> 4) + (0 if same else 16)
    if same and busy < 64:
        return SAME
    stepped, repeated = change == element(table, own + _STEP), change == element(table, own + _CHANGE)
    steady = (element(table, own + _STEADY) * 3 >> 2) + (64 if stepped or repeated else 0)
    table[u64(own + _STEADY)], table[u64(own + _CHANGE)] = steady, change
    if (stepped or repeated) and steady >= 160:
        table[u64(own + _STEP)] = change
        return STEP if stepped else FROM_ABOVE

    # What a value costs as it is shows in its distance from a much earlier one.
    coded = table[u64(own + _CODED)] = element(table, own + _CODED) + 1
    table[u64(own + _BITS)] = bit_length(min(value, abs(value - element(table, own + _EARLIER))))
    table[u64(own + _BITS + 1)] = bit_length(abs(change)) + 1
    table[u64(own + _BITS + 2)] = bit_length(abs(value - left)) + 2
    table[u64(own + _BITS + 3)] = bit_length(abs(value - element(table, above + 2 * _COLUMNS + _NUMBER))) + 2
    if coded & coded - 1 == 0 or coded & 255 == 0:
        table[u64(own + _EARLIER)] = value
    usual, memory = element(table, own + _WAY), min(bit_length(coded) - 1, 7)
    for way in range(_WAYS):
        cost = element(table, own + _COSTS + way)
        table[u64(own + _COSTS + way)] = cost + ((element(table, own + _BITS + way) << 10) - cost >> memory)
    for way in range(_WAYS):
        if element(table, own + _COSTS + way) + 256 < element(table, own + _COSTS + usual):
            usual = way
    table[u64(own + _WAY)] = chosen = usual
    table[u64(own + _BITS)] = bit_length(value)
    for way in range(_WAYS):
        wins = element(table, own + _BITS + way) + _OUTRIGHT_BITS <= element(table, own + _BITS + usual)
        share = (element(table, own + _WINS + way) * 127 >> 7) + (8 if wins else 0)
        table[u64(own + _WINS + way)] = share
        if wins and share > 80 and element(table, own + _BITS + way) < element(table, own + _BITS + chosen):
            chosen = way
    if VALUE + chosen == FROM_ABOVE:
        table[u64(own + _STEP)] = change
    return VALUE + chosen
