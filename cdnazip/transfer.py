"""Reading and writing that moves all the bytes or fails, whatever kind of file it is given.

A file in non-blocking mode answers "nothing yet" where others wait, and an unbuffered one may take only
part of a write. The mode belongs to every process that shares the file, so it is waited out, not changed.
"""

import io
import os
import select
from typing import Any

_WRITE_BYTES = 1 << 24  # some sinks copy what they are given


def read_some(file: Any, size: int) -> Any:
    """Up to `size` bytes, or characters of a text file. Empty only at the end."""
    while (data := file.read(size)) is None:
        _wait(file, select.POLLIN)
    if data == "" and _is_non_blocking(file):  # a text file gives the same answer for a pause and the end
        _wait(file, select.POLLIN)
        return file.read(size)
    return data


class WholeFile(io.RawIOBase):
    """A binary file whose reads wait for data and whose writes take all. Closing this leaves it open."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.name = getattr(file, "name", "")

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return hasattr(self._file, "seekable") and self._file.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return self._file.tell()

    def fileno(self) -> int:
        return self._file.fileno() if hasattr(self._file, "fileno") else super().fileno()

    def isatty(self) -> bool:
        return self._file.isatty()

    def read(self, size: int = -1) -> bytes:
        return self.readall() if size < 0 else read_some(self._file, size)

    def readinto(self, buffer: Any) -> int:
        if not hasattr(self._file, "readinto"):
            data = self.read(len(buffer))
            buffer[: len(data)] = data
            return len(data)
        while (count := self._file.readinto(buffer)) is None:
            _wait(self._file, select.POLLIN)
        return count

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while rest:
            rest = rest[self._write_some(rest[:_WRITE_BYTES]) :]
        return len(whole)

    def _write_some(self, piece: memoryview) -> int:
        try:
            taken = self._file.write(piece)
        except BlockingIOError as error:
            taken = getattr(error, "characters_written", 0)
        if taken is None and not isinstance(self._file, io.RawIOBase):
            return len(piece)  # only a raw file means "nothing" by None; others just do not count
        if not taken:
            _wait(self._file, select.POLLOUT)
        return taken or 0

    def drain(self) -> None:
        """Empty the file's own buffer, if its owner's `flush` could fail for want of waiting."""
        while _is_non_blocking(self._file):
            try:
                return self._file.flush()
            except BlockingIOError:
                _wait(self._file, select.POLLOUT)


def _is_non_blocking(file: Any) -> bool:
    try:
        return not os.get_blocking(file.fileno())
    except (AttributeError, OSError):
        return False


def _wait(file: Any, event: int) -> None:
    poller = select.poll()
    try:
        poller.register(file, event)
    except (TypeError, OSError):
        raise BlockingIOError("a file is not ready, and has no descriptor to wait on") from None
    poller.poll()
