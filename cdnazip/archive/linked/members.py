"""A collection's members, and the extents of them that a block holds."""

import os
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import Cursor, damaged, number_bytes
from cdnazip.archive.streams.packing import Effort, pack, pack_names, unpack
from cdnazip.kernels.simd import Array
from cdnazip.progress import ignore

MEMBERS_PER_FRAME = 1 << 17
MAX_NAME_BYTES = 4096
_COST_STEP, _HALF_A_STEP = 1.125, 1.06
_SWAP_LF_AND_NUL = bytes.maketrans(b"\n\0", b"\0\n")  # a name may hold a line feed, but never a NUL


class Member(NamedTuple):
    name: str  # as `os.fsdecode` gives it. A reader must not trust it to be a safe path.
    mode: int  # as `os.stat` gives it, with the type of file
    mtime_ns: int


class Stretch(NamedTuple):
    member: int  # its number in the archive
    offset: int  # in the member
    size: int
    is_last: bool  # of the member


class Extents(NamedTuple):
    """A block's content is some of each of these consecutive members."""

    first: int  # its number in the archive
    offset: int  # the bytes of it in earlier blocks
    sizes: Array  # int64 [member]
    goes_on: bool  # whether the last has more in the next block
    costs: Array  # float64 [member]: rough bytes of archive
    # If the members are pairs of mates: the second one's offset. Then the last two go on, or neither.
    mate_offset: int | None = None

    def stretches(self) -> list[Stretch]:
        """In the order of the block's content."""
        offsets = {0: self.offset, 1: self.mate_offset or 0}
        last = len(self.sizes) - (1 if self.mate_offset is None else 2)
        return [
            Stretch(self.first + n, offsets.get(n, 0), size, n < last or not self.goes_on)
            for n, size in enumerate(self.sizes.tolist())
        ]


def _packed(data: bytes, *, names: bool = False) -> bytes:
    array = np.frombuffer(data, np.uint8)
    effort = Effort.HEAVY if len(data) < 1 << 18 else Effort.MEDIUM
    codec, stored = (pack_names if names else pack)(array, effort, ignore)
    return b"".join(map(number_bytes, (len(data), len(stored) * 16 + codec))) + stored


def _unpacked(cursor: Cursor, most: int) -> bytes:
    size = cursor.number(most, "the size of a list of members")
    stored_size, codec = divmod(cursor.number(), 16)
    return unpack(codec, cursor.take(stored_size), size).tobytes()


def _folded(values: Sequence[int]) -> bytes:
    """Each one's step from the one before, with the sign in the lowest bit."""
    steps = (value - before for before, value in zip((0, *values), values, strict=False))
    return b"".join(number_bytes(2 * step if step >= 0 else -2 * step - 1) for step in steps)


def _unfolded(cursor: Cursor, count: int) -> list[int]:
    return list(accumulate((step := cursor.number()) >> 1 ^ -(step & 1) for _ in range(count)))


def members_bytes(first: int, members: Sequence[Member]) -> list[bytes]:
    names = b"".join(os.fsencode(each.name) + b"\0" for each in members).translate(_SWAP_LF_AND_NUL)
    seconds, nanoseconds = zip(*(divmod(each.mtime_ns, 10**9) for each in members), strict=True)
    facts = b"".join(map(_folded, ([each.mode for each in members], seconds, nanoseconds)))
    return [number_bytes(first), number_bytes(len(members)), _packed(names, names=True), _packed(facts)]


def read_members(cursor: Cursor) -> dict[int, Member]:
    """By their numbers."""
    first, count = cursor.number(1 << 40), cursor.number(MEMBERS_PER_FRAME, "a frame's number of members")
    *names, rest = _unpacked(cursor, count * (MAX_NAME_BYTES + 1)).translate(_SWAP_LF_AND_NUL).split(b"\0")
    facts = Cursor(_unpacked(cursor, count * 30))
    modes, seconds, nanoseconds = (_unfolded(facts, count) for _ in range(3))
    if rest or len(names) != count:
        raise damaged("its list of members does not add up")
    return {
        first + number: Member(os.fsdecode(name), mode & 0o177777, second * 10**9 + nanosecond)
        for number, (name, mode, second, nanosecond) in enumerate(
            zip(names, modes, seconds, nanoseconds, strict=True)
        )
    }


def extents_bytes(extents: Extents) -> bytes:
    """The last size is left out, since the block has the sum."""
    costs = np.minimum(np.searchsorted(_cost_scale(), extents.costs / _HALF_A_STEP), 255)
    numbers = extents.first, extents.offset, len(extents.sizes) * 2 + extents.goes_on
    rows = costs.astype(np.uint8).tobytes() + _folded(extents.sizes[:-1].tolist())
    mate = b"" if extents.mate_offset is None else number_bytes(extents.mate_offset)
    return b"".join(map(number_bytes, numbers)) + _packed(rows) + mate


def read_extents(cursor: Cursor, size: int) -> Extents:
    """Of a block of `size` bytes. They are the last thing before the cursor's end."""
    first, offset = cursor.number(1 << 40), cursor.number(1 << 60)
    count, goes_on = divmod(cursor.number(2 * MEMBERS_PER_FRAME + 1, "a block's number of members"), 2)
    rows = Cursor(_unpacked(cursor, 11 * count))
    costs, sizes = np.frombuffer(rows.take(count), np.uint8), _unfolded(rows, count - 1)
    sizes.append(size - sum(sizes))
    if not count or min(sizes) < 0:
        raise damaged("its members do not fit their block")
    mate_offset = Cursor(rest).number(1 << 60) if (rest := cursor.up_to(10)) else None
    return Extents(first, offset, np.array(sizes, np.int64), bool(goes_on), _cost_scale()[costs], mate_offset)


def _cost_scale() -> Array:
    """The bytes that each stored cost stands for. Products, unlike powers, are alike on every machine."""
    return np.cumprod(np.full(256, _COST_STEP)) / 4
