"""A block's content to bases and side streams, and back."""

from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import STREAM_ALLOWANCE, Stream, damaged, number_bytes
from cdnazip.archive.streams import lines
from cdnazip.archive.streams.layout import LETTERS, join_lines, split_lines
from cdnazip.archive.streams.letters import SHORT_COVER, Marks, join_letters, split_letters
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, STRIDE, blank_tape
from cdnazip.sequence.alphabet import Bases

Streams = dict[Stream, Array]

NOTHING = np.empty(0, np.uint8)
RUN_STREAMS = Stream.RUN_PLACES, Stream.RUN_LENGTHS, Stream.RUN_LETTERS
_MARKS = Stream.SPELLING, *RUN_STREAMS
_LONGEST_NAME = 1000  # on average; longer headers are compressed as prose


class Split(NamedTuple):
    bases: Bases
    streams: Streams  # without the qualities
    spans: Array  # int32 [run of qualities, (start in the content, length)]
    text_is_names: bool
    worthwhile: bool  # if not, the content is better stored whole, and the streams may be incomplete


class Splitter:
    """Splits the blocks of one file, in order."""

    def __init__(self) -> None:
        self._scanner = lines.new_scanner()

    def split(self, content: Array) -> Split:
        """`content` has slack, which is overwritten."""
        size = len(content) - SLACK
        lines.prepare_block(self._scanner, content, size)
        room = size + STREAM_ALLOWANCE
        letters, layout, text, *marks = (blank_tape(room) for _ in range(7))
        spans, tally = _blank_spans(size), np.zeros((lines.ROLES, 2), np.int64)
        used = np.zeros(9, np.int64)
        _split(self._scanner, content, size, letters, layout, text, spans, tally, Marks(*marks), used)
        letter_count, layout_size, text_size, span_count, base_count, *mark_sizes = used.tolist()

        streams = {Stream.LAYOUT: layout[:layout_size], Stream.TEXT: text[:text_size]}
        streams |= {name: tape[:count] for name, tape, count in zip(_MARKS, marks, mark_sizes, strict=True)}
        implied = _implied_layout(base_count, size)
        if layout_size == len(implied) and (streams[Stream.LAYOUT] == implied).all():
            del streams[Stream.LAYOUT]

        fits = max(layout_size, *mark_sizes) <= room and span_count <= len(spans)
        fits &= layout_size + text_size + sum(mark_sizes) <= 3 * room
        is_dna = (
            letter_count * 1024 >= size
            and letter_count * 16 >= tally[lines.PEPTIDE, 1]
            and len(streams[Stream.RUN_LETTERS]) <= base_count + 64
        )
        header_count, header_bytes = tally[lines.HEADER].tolist()
        if not header_count and not self._scanner[lines.FLAT]:  # as in a table with a column of DNA
            is_dna &= letter_count >= tally[lines.TEXT, 1] + tally[lines.PEPTIDE, 1]
        text_is_names = text_size <= 2 * (header_bytes + header_count) <= 2 * header_count * _LONGEST_NAME
        streams = {name: data for name, data in streams.items() if len(data)}
        return Split(letters[:base_count], streams, spans[:span_count], text_is_names, bool(fits and is_dna))


def join(bases: Bases, streams: Streams, size: int) -> tuple[Array, Array]:
    """The content, with slack and without its qualities, and the spans where those belong."""
    layout = streams.get(Stream.LAYOUT, _implied_layout(len(bases), size))
    text = np.append(streams.get(Stream.TEXT, NOTHING), blank_tape(0))
    marks = Marks(*(streams.get(name, NOTHING) for name in _MARKS))
    content, spans = blank_tape(size), _blank_spans(size)
    span_count = _join(bases, marks, blank_tape(size), layout, text, content, spans)
    if span_count < 0:
        raise damaged("its streams do not fit together")
    return content, spans[:span_count]


def _implied_layout(base_count: int, size: int) -> Array:
    """What a block without a layout stream has: one line of bases."""
    line = bytes([LETTERS]) + number_bytes(base_count) if base_count else b""
    return np.frombuffer(line + b"\n" * (size > base_count), np.uint8)


def _blank_spans(size: int) -> Array:
    return np.empty((size // 4 + 1, 2), np.int32)


@kernel
def _split(
    scanner: Array,
    content: Array,
    size: int,
    letters: Array,
    layout: Array,
    text: Array,
    spans: Array,
    tally: Array,
    marks: Marks,
    used: Array,
) -> None:
    used[0], used[1], used[2], used[3] = split_lines(
        scanner, content, size, letters[STRIDE:], layout, text, spans, tally
    )
    used[4], used[5], used[6], used[7], used[8] = split_letters(
        letters, used[0], SHORT_COVER * scanner[lines.SEEN_READS], marks
    )


@kernel
def _join(
    bases: Bases, marks: Marks, letters: Array, layout: Array, text: Array, content: Array, spans: Array
) -> int:
    count = join_letters(bases, marks, letters)
    return join_lines(layout, letters[: count + SLACK], text, content, spans) if count >= 0 else -1
