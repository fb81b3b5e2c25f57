"""A part of names to its stored bytes and back: a header, then the model's decisions."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.known_answer import KnownAnswer
from cdnazip.engines.names.fields import ALL_DIGITS, NO_DIGITS, OUTSIDE_CODES, new_planner, plan_lines
from cdnazip.engines.names.model import FIELDS, LF, PLAN_COLUMNS, code_lines, new_model
from cdnazip.engines.names.weaving import find_lag, unweave, weave
from cdnazip.errors import ArchiveError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.progress import Progress

_STRONG, _MATES, _SECOND_FIRST, _UNENDED, _WOVEN = 1, 2, 4, 8, 16  # the bits of the first byte
_LAG_BYTES = 4
_BATCH_BYTES = 1 << 16  # between batches, progress is shown and Ctrl-C is heard
_TRIAL_BYTES, _TRIAL_PIECES = 1 << 14, 8


class _Style(NamedTuple):
    flags: int
    digits: int
    lag: int = 0  # if not 0, line i's mate is line i + lag


def encode_names(
    text: Array | bytes, *, mates: bool | None = False, strong: bool = True, progress: Progress | None = None
) -> bytes:
    """`text` is lines of any bytes, under 2 GB in all. The last needs no line feed.

    `mates` says that lines 2i and 2i + 1 are mates; None finds out by trial, and also notices second mates
    that follow all the first. `strong` mixes more contexts, in up to three times as long.
    """
    _KNOWN_ANSWER.check()
    lines = _as_bytes(text)
    return _encode(lines, _choose_style(lines, mates, strong), progress)[0]


def spelled_share(text: Array | bytes) -> float:
    """Of a sample's bytes, those that are new text, which take a hundred times as long as the others."""
    sample = _sample(_as_bytes(text))
    return _encode(sample, _Style(0, OUTSIDE_CODES), None)[1] / max(len(sample), 1)


def decode_names(stored: bytes, size: int) -> Array:
    """The `size` bytes that were encoded. Damage gives an ArchiveError or other bytes."""
    if not stored or stored[0] >= 2 * _WOVEN:
        raise ArchiveError("the archive is damaged: its names have no proper header")
    flags, ended_size = stored[0], size + bool(stored[0] & _UNENDED)
    model = new_model(ended_size, bool(flags & _STRONG), bool(flags & _MATES), bool(flags & _SECOND_FIRST))
    start = 1 + _LAG_BYTES * bool(flags & _WOVEN)
    text, coder, at = blank_tape(ended_size), decoder(memoryview(stored)[start:]), 0
    text[0] = LF
    while at < ended_size:
        at = code_lines(model, coder, text, np.empty(0, np.int32), at, min(at + _BATCH_BYTES, ended_size))
        if at < 0:
            raise ArchiveError("the archive is damaged: its names do not add up")
    if flags & _WOVEN:
        text[:at] = np.frombuffer(
            unweave(text[:at].tobytes(), int.from_bytes(stored[1:start], "little")), np.uint8
        )
    return text[:size]


def _as_bytes(text: Array | bytes) -> bytes:
    return text if isinstance(text, bytes) else bytes(text.data)


def _choose_style(lines: bytes, mates: bool | None, strong: bool) -> _Style:
    def smallest(sample: bytes, styles: list[_Style]) -> _Style:
        return min(styles, key=lambda style: len(_encode(sample, style, None)[0]))

    flags = _MATES if mates else 0
    if mates is None:
        pairings = [_Style(each, OUTSIDE_CODES) for each in (0, _MATES, _MATES | _SECOND_FIRST)]
        flags = smallest(lines[: _TRIAL_BYTES // 2], pairings).flags
        if not flags and (lag := find_lag(lines)):
            return _choose_style(weave(lines, lag), True, strong)._replace(lag=lag)
    cuts = (ALL_DIGITS, OUTSIDE_CODES, NO_DIGITS) if strong else (ALL_DIGITS, OUTSIDE_CODES)
    sample = lines[:_TRIAL_BYTES] if flags else _sample(lines)
    return smallest(sample, [_Style(flags | (_STRONG if strong else 0), digits) for digits in cuts])


def _sample(lines: bytes) -> bytes:
    """Pieces from all over, since sorted names change their habits."""
    if len(lines) <= _TRIAL_BYTES:
        return lines
    places = (len(lines) * piece // _TRIAL_PIECES for piece in range(_TRIAL_PIECES))
    pieces = (lines[at : at + _TRIAL_BYTES // _TRIAL_PIECES] for at in places)
    return b"".join(piece[piece.find(LF) + 1 : piece.rfind(LF) + 1] or piece for piece in pieces)


def _batch_ends(lines: bytes) -> Iterator[int]:
    at = 0
    while at < len(lines):
        at = lines.find(LF, min(at + _BATCH_BYTES, len(lines)) - 1) + 1
        yield at


def _encode(lines: bytes, style: _Style, progress: Progress | None) -> tuple[bytes, int]:
    """The stored bytes, and how many bytes of the lines were spelled."""
    flags, size = style.flags, len(lines)
    if lines and lines[-1] != LF:
        flags, lines = flags | _UNENDED, lines + b"\n"
    header = bytes([flags])
    if style.lag:
        header, lines = (
            bytes([flags | _WOVEN]) + style.lag.to_bytes(_LAG_BYTES, "little"),
            weave(lines, style.lag),
        )
    text = blank_tape(len(lines))
    text[:-SLACK], text[-SLACK:] = np.frombuffer(lines, np.uint8), LF
    batches = list(pairwise([0, *_batch_ends(lines)]))
    mates, first_line = bool(flags & _MATES), bool(flags & _SECOND_FIRST)
    model, planner = new_model(len(lines), bool(flags & _STRONG), mates, first_line), new_planner(first_line)
    plan = np.empty((min(len(lines), _BATCH_BYTES) + FIELDS + 1) * PLAN_COLUMNS, np.int32)
    encoder, spelled = DecisionEncoder(4 * max((b - a for a, b in batches), default=0) + 4096), 0
    for start, stop in batches:
        spelled += plan_lines(planner, text, start, stop, style.digits, mates, plan)
        code_lines(model, encoder.state, text, plan, start, stop)
        encoder.drain()
        if progress:
            progress(min(stop, size) - start)
    return header + encoder.finish(), spelled


def _encode_sample() -> bytes:
    names = (
        b"@%x a long comment:%d:%03d/%d\n" % (n // 8 * 77, n * n, n * 37 % 101, n % 2) for n in range(40)
    )
    lines = b"".join(names)
    return b"".join(_encode(lines, _Style(flags, OUTSIDE_CODES), None)[0] for flags in (_STRONG, _MATES))


_KNOWN_ANSWER = KnownAnswer("the model of names", _encode_sample, "5cfe5256429031ce", may_flush=True)
