"""Two files of mates end to end, put in the order of one interleaved file, and back."""

import re

_STEM = re.compile(rb"(\S{1,200}?)(?:/[12])?\s")  # what a read's name shares with its mate's
_PROBES = 8


def find_lag(lines: bytes) -> int:
    """How many lines after the first names they come again, or 0 if they do not."""
    first = _STEM.match(lines)
    again = first and re.search(b"\n" + re.escape(first[1]) + rb"(?:/[12])?\s", lines)
    if not again:
        return 0
    starts = 0, again.start() + 1
    for _ in range(_PROBES):
        one, other = (_STEM.match(lines, start) for start in starts)
        if not (one and other and one[1] == other[1]):
            return 0
        starts = lines.find(b"\n", starts[0]) + 1, lines.find(b"\n", starts[1]) + 1
    lag = lines.count(b"\n", 0, again.start() + 1)
    return lag if lag > _PROBES else 0


def weave(lines: bytes, lag: int) -> bytes:
    """Lines 0, lag, 1, lag + 1 and so on while both halves last, then the rest in their order."""
    *names, rest = lines.split(b"\n")
    pairs = _pairs(len(names), lag)
    woven = names[: 2 * pairs]
    woven[::2], woven[1::2] = names[:pairs], names[lag : lag + pairs]
    return b"\n".join([*woven, *names[pairs:lag], *names[lag + pairs :], rest])


def unweave(lines: bytes, lag: int) -> bytes:
    names = lines.split(b"\n")
    pairs = _pairs(len(names) - 1, lag)
    middle = min(lag, len(names) - 1) + pairs
    firsts, seconds = names[: 2 * pairs : 2], names[1 : 2 * pairs : 2]
    return b"\n".join([*firsts, *names[2 * pairs : middle], *seconds, *names[middle:]])


def _pairs(count: int, lag: int) -> int:
    return max(min(lag, count - lag), 0)
