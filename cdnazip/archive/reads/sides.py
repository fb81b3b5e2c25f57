"""All of a block of reads but its bases and qualities, to the parts of a READS frame and back."""

from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import Codec, Cursor, Part, Stream, damaged, number_bytes
from cdnazip.archive.linked.members import MEMBERS_PER_FRAME
from cdnazip.archive.reads.columns import Columns
from cdnazip.archive.streams.letters import Marks, join_letters, split_letters
from cdnazip.archive.streams.packing import Effort, effort_within, pack, pack_names
from cdnazip.archive.streams.splitting import NOTHING, RUN_STREAMS, Streams
from cdnazip.engines.reads import decode_numbers, encode_numbers
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.progress import ignore
from cdnazip.sequence.alphabet import Bases

_MARK_STREAMS = Stream.SPELLING, *RUN_STREAMS
_NAME_EFFORTS = {"fast": Effort.LIGHT, "default": Effort.MEDIUM, "best": Effort.HEAVY}
_FLOOR_NS, _NS_PER_LETTER = 50e6, {"fast": 1, "default": 4, "best": 20}  # that a small stream may take


class Layout(NamedTuple):
    counts: list[int]  # the reads of each file, or pair of files
    forms: Array
    junk_sizes: Array


def split_bases(tape: Array, count: int) -> tuple[Bases, Marks]:
    """A base for each letter, in the letters' own memory, and the marks that spell them again."""
    marks, used = Marks(*(blank_tape(count) for _ in _MARK_STREAMS)), np.zeros(5, np.int64)
    _split_bases(tape, count, marks, used)
    return tape[:count], Marks(*(each[:size].copy() for each, size in zip(marks, used[1:], strict=True)))


def spell(bases: Bases, marks: Marks) -> Array:
    letters = np.empty(len(bases) + SLACK, np.uint8)
    if join_letters(bases, marks, letters) != len(bases):
        raise damaged("its letters do not fit its reads")
    return letters[: len(bases)]


def marks_of(streams: Streams) -> Marks:
    return Marks(*(streams.get(name, NOTHING) for name in _MARK_STREAMS))


def encode_sides(columns: Columns, marks: Marks, counts: list[int], paired: bool, level: str) -> list[Part]:
    """The columns' letters and qualities are not needed."""
    layout = b"".join(map(number_bytes, (len(counts), *counts[:-1])))
    for numbers in (columns.forms, columns.junk_sizes):
        layout += number_bytes(len(stored := encode_numbers(numbers, paired=paired))) + stored
    parts = [Part(Stream.LAYOUT, Codec.STORED, len(layout), layout)]
    codec, stored = pack_names(columns.names, _NAME_EFFORTS[level], ignore, mates=paired or None)
    parts.append(Part(Stream.TEXT, codec, len(columns.names), stored))
    allowed = _FLOOR_NS + _NS_PER_LETTER[level] * int(columns.lengths.sum())
    for stream, data in (*zip(_MARK_STREAMS, marks, strict=True), (Stream.CONTENT, columns.junk)):
        if len(data):
            codec, stored = pack(data, effort_within(allowed, len(data)), ignore)
            parts.append(Part(stream, codec, len(data), stored))
    return parts


def read_layout(streams: Streams, reads: int, paired: bool) -> Layout:
    cursor = Cursor(streams.get(Stream.LAYOUT, NOTHING).tobytes())
    files = cursor.number(MEMBERS_PER_FRAME, "a block's number of members")
    counts = [cursor.number(reads, "a member's number of reads") for _ in range(files - 1)]
    if sum(counts) > reads:
        raise damaged("its members do not fit its reads")
    numbers = (decode_numbers(cursor.take(cursor.number()), reads, paired=paired) for _ in range(2))
    return Layout([*counts, reads - sum(counts)], *numbers)


@kernel
def _split_bases(tape: Array, count: int, marks: Marks, used: Array) -> None:
    used[0], used[1], used[2], used[3], used[4] = split_letters(tape, count, count, marks)
