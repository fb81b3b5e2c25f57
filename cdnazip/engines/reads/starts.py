"""Where a read starts."""

from cdnazip.engines.coder import Coder
from cdnazip.engines.reads.counts import (
    ABSENT,
    INSERT,
    MODE,
    SEEN,
    SEEN_NEARBY,
    START,
    STEP,
    Choice,
    code_choice,
    code_size,
    fold_sign,
    unfold_sign,
)
from cdnazip.engines.reads.past import (
    FAMILIAR,
    FOLLOWED,
    LAST_END,
    LAST_LENGTH,
    LAST_MODE,
    LAST_START,
    LONGEST,
    OPENED,
    Model,
)
from cdnazip.engines.reads.script import (
    FACING,
    FACING_END,
    FLUSH,
    FOLLOWING,
    INSERTS,
    LOOSE,
    MODES,
    OPENING,
    left_end,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import i64

_CROWD = 6  # earlier starts among 16 places that make them familiar


@kernel
def place_number(place: int) -> int:
    """The strand sits above the lowest 8 bits: both strands share a region's depth, but not its starts."""
    return abs(place) >> 8 << 9 | (256 if place < 0 else 0) | abs(place) & 255


@kernel
def numbered_place(number: int) -> int:
    place = number >> 9 << 8 | number & 255
    return -place if number & 256 else place


@kernel
def place_numbers(end: int) -> int:
    return (end >> 8) + 1 << 9


@kernel
def code_mode(model: Model, coder: Coder, second: int, length: int, mode: int) -> int:
    """`second` is 1 for the second of two mates."""
    registers = model.registers
    registers[LONGEST] = max(registers[LONGEST], length)
    context = registers[LAST_MODE] * 8 + second * 4 + (length == registers[LONGEST]) * 2
    context += length == registers[LAST_LENGTH]
    region = registers[LAST_START] >> 6 if second and registers[FAMILIAR] else ABSENT
    choice = Choice(MODE, i64(MODES), context, region, ABSENT)
    registers[LAST_MODE] = mode = code_choice(model.counts, coder, choice, mode, length < 0)
    return mode


@kernel
def code_start(model: Model, coder: Coder, second: int, length: int, mode: int, start: int) -> int:
    registers = model.registers
    first = registers[LAST_END if mode == FACING_END else LAST_START]
    facing = (mode == FACING) | (mode == FACING_END)
    stepping = (mode == OPENING) | (mode == FOLLOWING)
    familiar, registers[FAMILIAR] = registers[FAMILIAR], 0
    if mode == LOOSE:
        return 0
    if mode == FLUSH:
        return -first - registers[LAST_LENGTH]
    if stepping:
        origin = registers[OPENED if mode == OPENING else FOLLOWED]
        step = fold_sign(left_end(start, length) - origin) * 2 + ((start < 0) ^ second)
        step = code_size(model.counts, coder, STEP, mode, ABSENT, step)
        left = origin + unfold_sign(step >> 1)
        start = -left - length if step & 1 != second else left
        if mode == OPENING:
            registers[OPENED] = left
    if facing:
        choice = Choice(
            INSERT, i64(INSERTS), mode, -first >> 5 if familiar else ABSENT, first if familiar else ABSENT
        )
        value = (-first | 31) - start
    else:
        narrow = first >> 7 if second and first else ABSENT
        choice, value = Choice(START, place_numbers(model.end), i64(0), narrow, ABSENT), place_number(start)
    value = code_choice(model.counts, coder, choice, value, stepping)
    if facing:
        return (-first | 31) - value
    start = numbered_place(value)
    registers[FOLLOWED] = left_end(start, length)
    registers[FAMILIAR] = model.counts.seen[SEEN] > 0 or model.counts.seen[SEEN_NEARBY] >= _CROWD
    return start
