"""One number for each read, such as its length, predicted from the two before it.

The first stored byte is 0 if two values take turns, which follow as little-endian uint32. After a 1 come the
range coder's words.
"""

import struct

import numpy as np

from cdnazip.engines.coder import Coder, decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.known_answer import KnownAnswer
from cdnazip.engines.mixing import NUMBER_SELECTORS, Mixer, code_integer, code_mixed, new_mixer, set_context
from cdnazip.errors import ArchiveError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64

_IN_TURN, _MODELLED = struct.Struct("<x2I"), b"\x01"
_BATCH, _MOST_DECISIONS = 1 << 12, 40  # numbers between drains, and decisions for one
_CONTEXTS, _COUNTER_BITS = 3, 20
_SELECTORS = NUMBER_SELECTORS + 1  # for each mate


def encode_numbers(values: Array, *, paired: bool) -> bytes:
    """`values` is int32, none of them negative."""
    if np.array_equal(values[2:], values[:-2]):
        return _IN_TURN.pack(*np.resize(values[:2], 2).tolist())
    _KNOWN_ANSWER.check()
    return _encode(np.ascontiguousarray(values, np.int32), paired)


def decode_numbers(stored: bytes, count: int, *, paired: bool) -> Array:
    """Damage gives an ArchiveError or other numbers, none of them negative."""
    if stored[:1] == _MODELLED:
        values = np.zeros(count, np.int32)
        _code_numbers(_new_mixer(), decoder(stored[1:]), values, int(paired), 0, count)
        return values
    if len(stored) != _IN_TURN.size or stored[0] or max(pair := _IN_TURN.unpack(stored)) >> 31:
        raise ArchiveError("the archive is damaged: the numbers of its reads have no proper header")
    return np.tile(np.array(pair, np.int32), count // 2 + 1)[:count]


def _new_mixer() -> Mixer:
    return new_mixer(_COUNTER_BITS, 2 * _SELECTORS)


def _encode(values: Array, paired: bool) -> bytes:
    mixer, encoder = _new_mixer(), DecisionEncoder(_BATCH * _MOST_DECISIONS)
    for first in range(0, len(values), _BATCH):
        _code_numbers(mixer, encoder.state, values, int(paired), first, min(first + _BATCH, len(values)))
        encoder.drain()
    return _MODELLED + encoder.finish()


@kernel
def _code_numbers(mixer: Mixer, coder: Coder, values: Array, paired: int, first: int, stop: int) -> None:
    for read in range(first, stop):
        second, value = read & paired, i64(values[read])
        last, earlier = i64(values[read - 1]) if read else 0, i64(values[read - 2]) if read > 1 else 0
        set_context(mixer, 0, second, i64(0))
        set_context(mixer, 1, second, last)
        set_context(mixer, 2, second, earlier * 2 + (earlier == last))
        selector, contexts = second * _SELECTORS, i64(_CONTEXTS)
        if code_mixed(coder, mixer, contexts, contexts, selector, i64(0), i64(value == last)):
            values[read] = last
        else:
            values[read] = code_integer(coder, mixer, contexts, selector + 1, first < 0, value)


def _encode_sample() -> bytes:
    return _encode((np.arange(200, dtype=np.int32) // 2) ** 2 % 151, True)


_KNOWN_ANSWER = KnownAnswer("the model of read lengths", _encode_sample, "1de9a82fa626c04b", may_flush=True)
