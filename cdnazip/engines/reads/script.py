"""A batch of walks, as the search hands it to the coder. A decoder is given an empty one."""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array
from cdnazip.sequence.packed import MARGIN

# How a read's start is told.
LOOSE, ANYWHERE, OPENING, FOLLOWING, FACING, FLUSH, FACING_END = range(7)
MODES = 7
INSERTS = 4096  # a facing mate starts fewer than so many places before its anchor

# What an event does. 1 to 3 are substitutions: the text's base, exclusive-or that number.
REST, NEAR, FAR = 0, 4, 5
KINDS = 6
LONGEST_LITERAL = 24  # a longer fill comes from the loose text

# The columns of `Script.walks` and of `Script.events`.
WALK_MODE, WALK_START, WALK_EVENTS_END = range(3)
EVENT_OFFSET, EVENT_PLACE, EVENT_KIND, EVENT_FILL, EVENT_TARGET = range(5)

BATCH_READS = 1 << 14


class Script(NamedTuple):
    walks: Array  # int64, a row for each read
    events: Array  # int64, a row for each event


def blank_script(reads: int, events: int) -> Script:
    return Script(np.zeros((reads, 3), np.int64), np.zeros((events, 5), np.int64))


@kernel
def room_after(place: int, end: int) -> int:
    """The bases that can be read from `place` in a text that stops at `end`. Negative outside the text."""
    if abs(place) < MARGIN or abs(place) > end:
        return -1
    return end - place if place > 0 else -MARGIN - place


@kernel
def left_end(start: int, length: int) -> int:
    """The lowest place of the text's own strand that a straight walk covers."""
    return start if start > 0 else -start - length
