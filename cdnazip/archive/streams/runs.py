"""The three streams of runs as one part under the model of gaps, which needs to know where records lie."""

import numpy as np

from cdnazip.archive.container import Codec, Part, Stream, damaged
from cdnazip.archive.streams.layout import LETTERS, REPEAT, TEXT
from cdnazip.archive.streams.splitting import NOTHING, RUN_STREAMS, Streams
from cdnazip.engines.gaps import Runs, decode_gaps, encode_gaps
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import take_number
from cdnazip.progress import Progress


def pack_runs(streams: Streams, size: int, experts: int, progress: Progress) -> Part | None:
    """`size` is that of the block's content."""
    runs = Runs(*(streams[name] for name in RUN_STREAMS))
    stored = encode_gaps(runs, record_bounds(streams, size), experts, progress)
    return None if stored is None else Part(Stream.RUNS, Codec.GAP_MODEL, sum(map(len, runs)), stored)


def unpack_runs(part: Part, streams: Streams, size: int) -> Streams:
    if part.codec != Codec.GAP_MODEL or not streams.keys().isdisjoint(RUN_STREAMS):
        raise damaged("its streams do not fit together")
    return dict(
        zip(RUN_STREAMS, decode_gaps(part.stored, part.size, record_bounds(streams, size)), strict=True)
    )


def record_bounds(streams: Streams, size: int) -> Array:
    """0, and the number of letters up to the end of each record. Lines of text divide records."""
    layout = streams.get(Stream.LAYOUT, NOTHING)
    bounds = np.zeros(len(layout) + 2, np.int64)
    count = _find_bounds(layout, size, np.zeros(len(layout), np.int64), bounds)
    if count < 0:
        raise damaged("its streams do not fit together")
    return bounds[: count + 1]


@kernel
def _find_bounds(layout: Array, size: int, before: Array, bounds: Array) -> int:
    """The number of records, or -1 for a bad layout. `before` gets the letters before each operation."""
    at = count = letters = i64(0)
    while at < len(layout):
        here, operation, operand = at, i64(element(layout, at)), 0
        before[u64(here)], at = letters, at + 1
        if operation >= LETTERS:
            operand, at = take_number(layout, at)
        if operation == REPEAT:
            turns, at = take_number(layout, at)
            if not (0 < operand <= here and 0 <= turns <= size):
                return -1
            letters += turns * (letters - element(before, here - operand))
        elif operation == LETTERS:
            letters += operand
        elif operation == TEXT and letters > element(bounds, count):
            count += 1
            bounds[u64(count)] = letters
        if operand < 0 or letters > size:
            return -1
    count += i64(letters > element(bounds, count))
    bounds[u64(count)] = letters
    return count
