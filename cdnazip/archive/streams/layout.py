"""Lines to letters, text and a layout, and back.

The layout is the file's skeleton. Its bytes stand for themselves, except for the six operations below,
so ">a\\nACGT\\nACGT\\nACGT\\nAC\\n" is: TEXT \\n LETTERS 4 \\n REPEAT 3 2 LETTERS 2 \\n.
"""

from cdnazip.archive.streams import lines
from cdnazip.archive.streams.lines import LF, NINE, SPACE, ZERO, next_line
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, store, trailing_zeros, u64
from cdnazip.kernels.tapes import SLACK, STRIDE, copy_bytes, put_byte, put_number, take_number

TEXT = 0xF0  # the next line of the text stream
AGAIN = 0xF1  # the last such line, less its first byte
LETTERS = 0xF2  # n: that many letters
QUALITIES = 0xF3  # n: that many qualities, or for 0 as many as the last LETTERS wrote
POSITION = 0xF4  # n: a counter of letters, in decimal, which is first set to n unless n is 0
REPEAT = 0xF5  # length, n: the `length` bytes of layout before this operation, n more times

_MOST_DIGITS = 9


@kernel
def split_lines(
    scanner: Array,
    content: Array,
    size: int,
    letters: Array,
    layout: Array,
    text: Array,
    spans: Array,
    tally: Array,
) -> tuple[int, int, int, int]:
    """Returns how much of `letters`, `layout`, `text` and `spans` is used.

    `spans` gets the start and length of each run of qualities, and `tally` [role] its lines and bytes.
    """
    start = letter_count = at = text_size = span_count = i64(0)
    counter = last_run = header = header_stop = i64(0)
    pattern = pattern_stop = repeats = i64(0)  # the layout of the last line, and how often it has come since
    while start < size:
        role, stop, after = next_line(scanner, content, start, size)
        tally[u64(role), 0] += 1
        tally[u64(role), 1] += stop - start
        line = at
        while start < after:
            byte = i64(element(content, start))
            operation, operand, length = byte, -1, 1
            if start >= stop or role == lines.MARK:
                pass
            elif role == lines.SEQUENCE:
                if ZERO < byte <= NINE:
                    value, length = read_decimal(content, start)
                    operation, operand, counter = POSITION, 0 if value == counter else value, value
                elif byte > SPACE and byte != ZERO:
                    length = last_run = copy_letters(content, start, letters, letter_count)
                    operation, operand = LETTERS, length
                    letter_count, counter = letter_count + length, counter + length
            elif role == lines.QUALITIES:
                length = stop - start
                operation, operand = QUALITIES, 0 if length == last_run else length
                row = u64(min(span_count, len(spans) - 1))
                spans[row, 0], spans[row, 1], span_count = start, length, span_count + 1
            elif role == lines.PLUS and at == line and byte < TEXT:
                pass
            elif role == lines.PLUS and _equal(content, header + 1, header_stop, start, stop):
                operation, length = AGAIN, stop - start
            else:
                operation, length, header, header_stop = TEXT, stop - start, start, stop
                copy_bytes(content, start, text, text_size, length)
                text_size = put_byte(text, text_size + length, LF)
            start += length
            at = put_byte(layout, at, operation)
            if operand >= 0:
                at = put_number(layout, at, operand)
        if at < len(layout) and _equal(layout, pattern, pattern_stop, line, at):
            repeats += 1
            at = put_number(layout, put_byte(layout, pattern_stop, REPEAT), pattern_stop - pattern)
            at = put_number(layout, at, repeats)
        else:
            pattern, pattern_stop, repeats = line, at, 0
    return letter_count, at, text_size, span_count


@kernel
def copy_letters(content: Array, start: int, letters: Array, at: int) -> int:
    """Copy up to the next blank, line end or digit, and return the length."""
    length = 0
    while True:
        chunk = load(content, start + length, STRIDE)
        store(letters, at + length, chunk)
        breaks = mask_bits((chunk <= SPACE) | (chunk - ZERO < 10))
        if breaks:
            return length + trailing_zeros(breaks)
        length += STRIDE


@kernel
def _equal(tape: Array, first: int, first_stop: int, second: int, second_stop: int) -> bool:
    length, same = first_stop - first, 0
    if length != second_stop - second:
        return False
    while same < length and element(tape, first + same) == element(tape, second + same):
        same += 1
    return same == length


@kernel
def read_decimal(content: Array, start: int) -> tuple[int, int]:
    """The value and length of the digits at `start`, of which it takes nine at most."""
    value = length = i64(0)
    while length < _MOST_DIGITS and ZERO <= element(content, start + length) <= NINE:
        value, length = value * 10 + i64(element(content, start + length)) - ZERO, length + 1
    return value, length


@kernel
def write_decimal(content: Array, at: int, value: int) -> int:
    """Returns the next position. The array's slack must hold the digits."""
    length, rest = 1, u64(value)
    while rest >= u64(10):
        length, rest = length + 1, rest // u64(10)
    rest = u64(value)
    for place in range(at + length - 1, at - 1, -1):
        content[u64(place)], rest = u64(ZERO) + rest % u64(10), rest // u64(10)
    return at + length


@kernel
def join_lines(layout: Array, letters: Array, text: Array, content: Array, spans: Array) -> int:
    """Fill `content`, less its slack, and return the number of quality `spans`, or -1 for bad streams.

    `letters` and `text` have slack too. Qualities are left as "I" for the caller to replace.
    """
    size, letter_total, text_total = len(content) - SLACK, len(letters) - SLACK, len(text) - SLACK
    at = written = letter_count = text_size = span_count = counter = last_run = header = i64(0)
    repeating, repeats = -1, 0  # the position of the REPEAT under way, and the turns it has left
    while at < len(layout):
        here, operation, operand = at, i64(element(layout, at)), 0
        at += 1
        if operation >= LETTERS:
            operand, at = take_number(layout, at)
        room, length = size - written, 1
        if operand < 0 or operation > REPEAT:
            return -1
        if operation == REPEAT:
            turns, at = take_number(layout, at)
            if repeating < 0:
                repeating, repeats = here, turns
            if repeating != here or repeats < 0 or not 0 < operand <= here:
                return -1
            repeating, at = (here, here - operand) if repeats else (-1, at)
            repeats -= 1
            continue
        if operation < TEXT:
            content[u64(written)] = operation
        elif operation == LETTERS:
            length = last_run = operand
            if length > min(room, letter_total - letter_count):
                return -1
            copy_bytes(letters, letter_count, content, written, length)
            letter_count, counter = letter_count + length, counter + length
        elif operation == POSITION:
            counter = operand if operand else counter
            length = write_decimal(content, written, counter) - written
        elif operation == QUALITIES:
            length = operand if operand else last_run
            if length > room or span_count == len(spans):
                return -1
            for place in range(written, written + length):
                content[u64(place)] = ord("I")
            spans[span_count, 0], spans[span_count, 1], span_count = written, length, span_count + 1
        else:
            if operation == TEXT:
                header = text_size
                while text_size < text_total and element(text, text_size) != LF:
                    text_size += 1
                text_size += 1
            start = header + (operation == AGAIN)
            length = text_size - 1 - start
            if length > room or text_size > text_total:
                return -1
            copy_bytes(text, start, content, written, length)
        # Every operation must write something, which bounds the time that repeats can take.
        if not 0 < length <= room:
            return -1
        written += length
    return span_count if written == size and letter_count == letter_total and text_size == text_total else -1
