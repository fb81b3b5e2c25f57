"""After its header, a version 2 archive is frames. Each is checked alone, so damage need not end the reading.

    | CD | kind | size of the body, a number | 2 bytes of checksum | body | 4 bytes of checksum |

Both checksums also cover the archive's header and the frame's distance from it.
"""

import zlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from cdnazip.archive.container import Cursor, Header, Sink, damaged, header_bytes, number_bytes
from cdnazip.errors import ArchiveError

_MARKER = b"\xcd"
_SHORTEST_HEAD, _LONGEST_HEAD = 5, 9
_SEARCH_BYTES = 1 << 16


class Kind(IntEnum):
    END = 0
    MEMBERS = 1
    PLAIN = 2
    TEXT = 3
    WALKS = 4
    READS = 5
    BASES = 6


class Frame(NamedTuple):
    kind: Kind
    body: bytes
    offset: int  # from the start of its archive


def _head_checksum(header_checksum: int, offset: int, fields: bytes) -> int:
    return zlib.crc32(offset.to_bytes(8, "little") + fields, header_checksum)


class FrameWriter:
    def __init__(self, sink: Sink, header: Header, written: int = 0) -> None:
        """`written` bytes of the archive, up to its END, are in the sink already."""
        stored = header_bytes(header)
        self._sink, self._checksum = sink, zlib.crc32(stored)
        # Held back, so that an early failure writes nothing.
        self._header = b"" if written else stored + self._checksum.to_bytes(4, "little")
        self.size = written or len(self._header)

    def write(self, kind: Kind, body: Sequence[bytes] = ()) -> None:
        fields = _MARKER + bytes([kind]) + number_bytes(sum(map(len, body)))
        checksum = _head_checksum(self._checksum, self.size, fields)
        head = fields + checksum.to_bytes(4, "little")[:2]
        for piece in body:
            checksum = zlib.crc32(piece, checksum)
        for piece in filter(None, (self._header + head, *body, checksum.to_bytes(4, "little"))):
            self._sink.write(piece)
        self.size, self._header = self.size + len(head) + sum(map(len, body)) + 4, b""


def read_frames(cursor: Cursor, start: int) -> Iterator[Frame | ArchiveError]:
    """The frames up to END of the archive at `start`, whose header the cursor has just read.

    A stretch of damage is yielded as an error, and the next sound frame is sought.
    """
    header_checksum = cursor.checksum
    if int.from_bytes(cursor.take(4), "little") != header_checksum:
        raise damaged("the checksum of its header is wrong")
    while True:
        head = cursor.take(_SHORTEST_HEAD)
        while head[-3] >= 128 and len(head) < _LONGEST_HEAD:
            head += cursor.take(1)
        if not _is_head(head, header_checksum, cursor.position - len(head) - start):
            yield damaged(f"no frame starts at byte {cursor.position - len(head):,}")
            cursor.put_back(head[1:])
            _seek_head(cursor, header_checksum, start)
            continue
        offset, body = cursor.position - len(head) - start, cursor.take(Cursor(head[2:]).number())
        checksum = zlib.crc32(body, _head_checksum(header_checksum, offset, head[:-2]))
        if int.from_bytes(cursor.take(4), "little") != checksum:
            yield damaged(f"the checksum of the frame that ends at byte {cursor.position:,} is wrong")
        elif head[1] > max(Kind):
            raise ArchiveError("the archive was made by a newer version of cdnazip: unknown frame")
        else:
            yield Frame(Kind(head[1]), body, offset)
        if head[1] == Kind.END:
            return


def _is_head(head: bytes, header_checksum: int, offset: int) -> bool:
    checksum = _head_checksum(header_checksum, offset, head[:-2]).to_bytes(4, "little")
    return head[:1] == _MARKER and head[-3] < 128 and head[-2:] == checksum[:2]


def _seek_head(cursor: Cursor, header_checksum: int, start: int) -> None:
    """Leave the cursor at the next frame's head, or at the end of the file."""
    window = b""
    while more := cursor.up_to(_SEARCH_BYTES):
        window, at = window[-_LONGEST_HEAD:] + more, -1
        while (at := window.find(_MARKER, at + 1)) >= 0:
            # A sound head follows by chance once in 2**16 tries, so only the few known kinds are tried.
            if at + _SHORTEST_HEAD <= len(window) and window[at + 1] <= max(Kind):
                length = next((n for n in range(5, 10) if window[at + n - 3 : at + n - 2] < b"\x80"), 9)
                if _is_head(
                    window[at : at + length], header_checksum, cursor.position - len(window) + at - start
                ):
                    cursor.put_back(window[at:])
                    return
