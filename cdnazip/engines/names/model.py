"""The model of names. A line is up to FIELDS fields, and an operation makes each from the line above.

The line above is the one before. Among mates it is the last first mate, and each mate learns on its own.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.mixing import (
    NUMBER_SELECTORS,
    Mixer,
    bit_length,
    code_integer,
    code_mixed,
    code_tree,
    new_mixer,
    scramble,
    set_context,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import SLACK, copy_bytes

FIELDS = 64
LF, ZERO = b"\n0"

# An operation is a kind, plus 8 times the least number of digits to write. The last four kinds code a
# number: as it is, or less the number above, the number to the left, or the number two fields on above.
END, SAME, SPELL, STEP, VALUE, FROM_ABOVE, FROM_LEFT, FROM_NEXT = range(8)
KIND_BITS, _OPERATION_BITS = 3, 7
KIND = (1 << KIND_BITS) - 1
_LARGEST = (1 << 30) - 1

# The columns of a plan, which has a row for each operation. The encoder alone has one.
OPERATION, LENGTH, NUMBER = range(3)
PLAN_COLUMNS = 3

# The columns of Model.fields, whose rows are the slots: mate * FIELDS + field.
_START, _LENGTH, _NUMBER, _OPERATION, _STEP, _HEAD = range(6)
_COLUMNS = 8

# Model.registers.
_LINE, _SURPRISES = range(2)

# The selectors of a slot, after those of its numbers.
_USUAL_LINE, _USUAL_FIELD, _NEW_OPERATION, _BYTE, _FOLLOWS = (
    NUMBER_SELECTORS + at for at in (0, 1, 2, 9, 25)
)
_SELECTORS = NUMBER_SELECTORS + 32
_OF_OPERATIONS, _OF_NUMBERS, _OF_BYTES = (kind * 2 * FIELDS for kind in range(3))  # added to a slot
_SEED_BYTES, _TRUSTED, _LONGEST_MATCH = 5, 12, 32


class Model(NamedTuple):
    strong: bool
    mates: bool
    mixer: Mixer
    fields: Array  # int64 [slot, column]
    registers: Array  # int64
    seeds: Array  # int32: where each hash of _SEED_BYTES bytes was last spelled after


def new_model(size: int, strong: bool, mates: bool, first_line: int) -> Model:
    bits = min(max(size.bit_length() + 3, 16), 22) if strong else 18
    fields, registers = np.zeros((2 * FIELDS + 2) * _COLUMNS, np.int64), np.zeros(2, np.int64)
    registers[_LINE] = first_line
    mixer = new_mixer(bits, 2 * FIELDS * _SELECTORS)
    return Model(strong, mates, mixer, fields, registers, np.zeros(1 << bits - 4, np.int32))


@kernel
def code_lines(model: Model, coder: Coder, text: Array, plan: Array, at: int, stop: int) -> int:
    """Code lines from `text[at]` until `stop` is reached. Returns where they end, or -1 if past the text."""
    fields, registers, size, row = model.fields, model.registers, len(text) - SLACK, i64(0)
    while at < stop:
        first = FIELDS * (registers[_LINE] & i64(model.mates))
        usual = _code_usual_line(model, coder, plan, row, first)
        left = head = changes = i64(0)  # the last number in this line, and how the last was coded
        for field in range(FIELDS):
            slot = first + field
            own, above = slot * _COLUMNS, field * _COLUMNS
            operation = element(fields, own + _OPERATION)
            if not usual:
                wanted = 0 if coder.decoding else i64(element(plan, row + OPERATION))
                coded = _code_operation(model, coder, slot, changes, head, wanted)
                changes = changes << 1 | i64(coded != operation)
                fields[u64(own + _OPERATION)] = operation = coded
            kind, length, number = (
                operation & KIND,
                element(fields, above + _LENGTH),
                element(fields, above + _NUMBER),
            )
            row += PLAN_COLUMNS
            if kind == END:
                break
            if kind == SAME:
                if coder.decoding and at + length < size:
                    copy_bytes(text, element(fields, above + _START), text, at, length)
                left = number if element(text, element(fields, above + _START)) ^ ZERO < 10 else left
            elif kind == SPELL:
                wanted = 0 if coder.decoding else i64(element(plan, row - PLAN_COLUMNS + LENGTH))
                length = _spell(model, coder, text, slot, at, wanted)
            else:
                if kind == STEP:
                    number = number + element(fields, own + _STEP) & _LARGEST
                else:
                    wanted = 0 if coder.decoding else i64(element(plan, row - PLAN_COLUMNS + NUMBER))
                    number, head = _code_number(model, coder, slot, kind, left, head, wanted)
                left = number
                if coder.decoding:
                    length = _write_number(text, at, number, operation >> KIND_BITS)
                else:
                    length = i64(element(plan, row - PLAN_COLUMNS + LENGTH))
            if length:
                fields[u64(own + _START)] = at
            fields[u64(own + _LENGTH)], fields[u64(own + _NUMBER)] = length, number
            at += length
            if at >= size or length == 0:
                return -1
        text[u64(at)] = LF
        at, registers[_LINE] = at + 1, registers[_LINE] + 1
    return at


@kernel
def _code_usual_line(model: Model, coder: Coder, plan: Array, row: int, first: int) -> int:
    """Whether every field has the operation that it had last."""
    usual = 1
    if not coder.decoding:
        for field in range(FIELDS):
            operation = element(plan, row + field * PLAN_COLUMNS + OPERATION)
            usual &= i64(operation == element(model.fields, (first + field) * _COLUMNS + _OPERATION))
            if operation == END:
                break
    surprises = model.registers[_SURPRISES]
    set_context(model.mixer, 0, _OF_OPERATIONS + first, -1)
    usual = code_mixed(coder, model.mixer, 1, 1, first * _SELECTORS + _USUAL_LINE, surprises, usual)
    model.registers[_SURPRISES] = (surprises << 1 | 1 - usual) & 15
    return usual


@kernel
def _code_operation(model: Model, coder: Coder, slot: int, changes: int, head: int, wanted: int) -> int:
    mixer, last = model.mixer, element(model.fields, slot * _COLUMNS + _OPERATION)
    before = element(model.fields, (slot - 1) * _COLUMNS + _OPERATION) if slot % FIELDS else 0
    subject, contexts = _OF_OPERATIONS + slot, 4 if model.strong else 1
    set_context(mixer, 0, subject, last << 3 | (changes & 3) << 1 | i64(changes != 0))
    set_context(mixer, 1, subject, (last << 8 | before) << 8 | head)
    set_context(mixer, 2, subject, changes << 8 | last)
    set_context(mixer, 3, subject, element(model.fields, slot % FIELDS * _COLUMNS + _LENGTH) << 8 | last)
    selector = slot * _SELECTORS
    if code_mixed(coder, mixer, contexts, contexts, selector + _USUAL_FIELD, 0, i64(wanted == last)):
        return last
    return code_tree(coder, mixer, contexts, selector + _NEW_OPERATION, 0, _OPERATION_BITS, wanted)


@kernel
def _code_number(
    model: Model, coder: Coder, slot: int, kind: int, left: int, head: int, wanted: int
) -> tuple[int, int]:
    """The number, and the sign and length of what was coded. `head` is those of the last in this line."""
    mixer, fields, own, field = model.mixer, model.fields, slot * _COLUMNS, slot % FIELDS
    above = element(fields, field * _COLUMNS + _NUMBER)
    base = above if kind == FROM_ABOVE else left if kind == FROM_LEFT else 0
    if kind == FROM_NEXT:
        base = element(fields, (field + 2) * _COLUMNS + _NUMBER)
    subject = (_OF_NUMBERS + slot) << KIND_BITS | kind
    set_context(mixer, 0, subject, 0)
    if model.strong:
        size = bit_length(above)
        set_context(mixer, 1, subject, head)
        set_context(mixer, 2, subject, element(fields, own + _HEAD) << 8 | head)
        set_context(mixer, 3, subject, above)
        set_context(mixer, 4, subject, left)
        set_context(mixer, 5, subject, (above << 5 >> size << 8 | size) << 1 | i64(head == 1))
    contexts = 6 if model.strong else 1
    change = code_integer(coder, mixer, contexts, slot * _SELECTORS, kind != VALUE, wanted - base)
    head = 2 * bit_length(abs(change)) + i64(change >= 0)
    fields[u64(own + _HEAD)] = head
    if kind == FROM_ABOVE:
        fields[u64(own + _STEP)] = change
    return base + change & _LARGEST, head


@kernel
def _write_number(text: Array, at: int, number: int, width: int) -> int:
    length, limit, rest = 1, 10, u64(number)
    while number >= limit or length < width:
        length, limit = length + 1, limit * 10
    for place in range(at + length - 1, at - 1, -1):
        text[u64(place)], rest = u64(ZERO) + rest % u64(10), rest // u64(10)
    return length


@kernel
def _spell(model: Model, coder: Coder, text: Array, slot: int, start: int, wanted: int) -> int:
    """Bytes up to a line feed, which ends the field and is not written. Returns how many."""
    mixer, subject = model.mixer, _OF_BYTES + slot
    above = element(model.fields, slot % FIELDS * _COLUMNS + _START)
    above_length = element(model.fields, slot % FIELDS * _COLUMNS + _LENGTH)
    contexts, selector = 8 if model.strong else 4, slot * _SELECTORS
    match = matched = past = word = length = i64(0)
    agreeing = 1
    for at in range(max(start - 6, 0), start):
        past = past << 8 | element(text, at)
    while start + length < len(text) - SLACK:
        at = start + length
        match, matched = _find_match(model.seeds, text, at, past, match, matched)
        expected = i64(element(text, match)) if matched else 0
        over = i64(element(text, above + length)) if length < above_length else LF
        set_context(mixer, 0, subject, min(length, 255))
        set_context(mixer, 1, subject, over + 1 if agreeing else 0)
        set_context(mixer, 2, _OF_BYTES, past & 0xFFFF)
        set_context(mixer, 3, _OF_BYTES, expected << 8 | bit_length(matched))
        set_context(mixer, 4, _OF_BYTES, past & 0xFF)
        set_context(mixer, 5, _OF_BYTES, past & 0xFFFFFF)
        set_context(mixer, 6, _OF_BYTES, past)
        set_context(mixer, 7, _OF_BYTES, word)
        byte = LF if coder.decoding or length == wanted else i64(element(text, at))
        follows = selector + _FOLLOWS + (matched >> 3)
        if matched >= _TRUSTED and code_mixed(
            coder, mixer, contexts, contexts, follows, 256 + expected, i64(byte == expected)
        ):
            byte = expected
        else:
            offset = _BYTE + (8 if 0 < matched < _TRUSTED else 0)
            byte = code_tree(coder, mixer, contexts, selector + offset, 0, 8, byte)
        if byte == LF:
            break
        text[u64(at)] = byte
        matched = min(matched + 1, _LONGEST_MATCH) if matched and byte == expected else 0
        word = scramble(word, byte) if byte > 64 else 0
        past, agreeing = (past & 0xFFFFFFFFFF) << 8 | byte, agreeing & i64(byte == over)
        match, length = match + 1, length + 1
    return length


@kernel
def _find_match(seeds: Array, text: Array, at: int, past: int, match: int, matched: int) -> tuple[int, int]:
    """Where the same bytes came before, and how many: the last place with this seed, if it has more."""
    seed = scramble(0, past & (1 << 8 * _SEED_BYTES) - 1) & len(seeds) - 1
    other, length = i64(element(seeds, seed)), 0
    seeds[u64(seed)] = at
    if matched < _LONGEST_MATCH and other < at:
        most = min(other, _LONGEST_MATCH)
        while length < most and element(text, other - 1 - length) == element(text, at - 1 - length):
            length += 1
    return (other, length) if length > max(matched, _SEED_BYTES - 1) else (match, matched)
