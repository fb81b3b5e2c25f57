"""Kernels that write and read the side streams: byte arrays, with numbers in LEB128."""

import mmap

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, store, u64

STRIDE = 32  # bytes in a vector
SLACK = 2 * STRIDE  # spare bytes at the end of an array, so that vectors may overshoot its content
# From this size numpy asks for huge pages. A tape is passed once, often only in part, and a virtual
# machine can take five times as long to supply them.
_MAPPED_FROM = (1 << 22) - SLACK


def blank_tape(size: int) -> Array:
    """Room for `size` bytes. Pages that are never written take no memory."""
    if size < _MAPPED_FROM:
        return np.empty(size + SLACK, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size + SLACK, flags=mmap.MAP_PRIVATE), np.uint8)


@kernel
def put_byte(tape: Array, at: int, value: int) -> int:
    """Returns the next position. On a full tape it keeps counting, which tells the caller."""
    tape[u64(min(at, len(tape) - 1))] = value
    return at + 1


@kernel
def put_number(tape: Array, at: int, value: int) -> int:
    while True:
        at = put_byte(tape, at, value & 127 | (128 if value > 127 else 0))
        value >>= 7
        if value == 0:
            return at


@kernel
def take_number(tape: Array, at: int) -> tuple[int, int]:
    """A number below 2**35 and the position after it. The number is -1 if the tape has none there."""
    value = shift = i64(0)
    while at < len(tape) and shift < 35:
        byte = i64(element(tape, at))
        value, shift, at = value | (byte & 127) << shift, shift + 7, at + 1
        if byte < 128:
            return value, at
    return -1, at


@kernel
def copy_bytes(source: Array, start: int, target: Array, at: int, count: int) -> None:
    """Both arrays need slack."""
    for offset in range(0, count, STRIDE):
        store(target, at + offset, load(source, start + offset, STRIDE))
