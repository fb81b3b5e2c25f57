"""`cdnazip.open`, which behaves like `gzip.open`."""

import atexit
import gc
import io
import os
import weakref
from contextlib import ExitStack
from importlib import import_module
from typing import IO, Any

from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.decoding import is_collection
from cdnazip.archive.reader import IS_A_COLLECTION, ContentStream
from cdnazip.archive.sizes import choose_block_size
from cdnazip.archive.sources import File, path_of
from cdnazip.archive.writer import ArchiveWriter
from cdnazip.errors import InputError
from cdnazip.executors import thread_count
from cdnazip.levels import Level
from cdnazip.outputs import check_output, is_stream
from cdnazip.transfer import WholeFile

_BUFFER_BYTES = 1 << 16

# For each file being written: the layer that the caller holds, the one below, and the process. Held here,
# the lower one cannot be collected, and so closed, before the top one has handed down its buffer.
_unclosed: dict["_RawWriter", tuple[weakref.ref[Any], Any, int]] = {}


def open(
    file: File,
    mode: str = "rb",
    *,
    level: Level = "default",
    threads: int | None = None,
    reference: ReferenceLike = None,
    block_size: int | None = None,
    seekable: bool = False,
    max_size: int | None = None,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
) -> IO[Any]:
    """Open an archive to read or write its content. `mode` is r, w, x or a, then b (the default) or t.

    A file object given as `file` is left open. Written content is stored as blocks fill and at `close`,
    which is called for a file that is dropped, or still open when the program ends.
    """
    if mode[:1] not in ("r", "w", "x", "a") or mode[1:] not in ("", "b", "t"):
        raise InputError(f"invalid mode {mode!r}")
    if "t" not in mode and (encoding, errors, newline) != (None, None, None):
        raise InputError("encoding, errors and newline need text mode")
    if "t" in mode:
        io.TextIOWrapper(io.BytesIO(), encoding, errors, newline)  # fails before a file is emptied
    choose_block_size(level, block_size, seekable)
    threads = thread_count(threads)
    path, loaded = path_of(file), load_reference(reference)
    if path and mode[0] != "r" and loaded:
        check_output(path, inputs=loaded.paths)
    if path and mode[0] in "ra" and not is_stream(path) and is_collection(path):
        raise InputError(
            IS_A_COLLECTION if mode[0] == "r" else "it is a collection: add to it with cdnazip.pack"
        )
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open(mode[0] + "b")) if path else WholeFile(file)
        binary: Any
        if mode[0] == "r":
            binary = io.BufferedReader(ContentStream(stream, loaded, threads, max_size), _BUFFER_BYTES)
        else:
            writer = ArchiveWriter(stream, level, block_size, loaded, threads, seekable=seekable)
            binary = io.BufferedWriter(_RawWriter(writer), _BUFFER_BYTES)
            stack.callback(stream.flush if path else stream.drain)
        binary.raw.owned = stack.pop_all()
    binary.raw.name, binary.raw.mode = stream.name, mode[0] + "b"
    top = io.TextIOWrapper(binary, encoding, errors, newline) if "t" in mode else binary
    if mode[0] != "r":
        import_module("llvmlite.binding")  # first imported at exit, it would miss its own exit handler
        _unclosed[binary.raw] = weakref.ref(top), binary if "t" in mode else binary.raw, os.getpid()
    return top


@atexit.register
def _close_all() -> None:
    """Later, when the interpreter drops its objects, it can no longer import the model."""
    with ExitStack() as stack:  # runs them all, last first, even if one fails
        for top, below, process in list(_unclosed.values()):
            if process == os.getpid():
                stack.callback(_close_with_wrappers, top() or below)


def _close_with_wrappers(file: Any) -> None:
    """The caller may have put a buffer of their own on top, such as a `TextIOWrapper`."""
    for wrapper in gc.get_referrers(file):
        if isinstance(wrapper, io.IOBase):
            _close_with_wrappers(wrapper)
    file.close()


class _RawWriter(io.RawIOBase):
    def __init__(self, writer: ArchiveWriter) -> None:
        self._writer, self.owned = writer, ExitStack()
        self._position, self._intact = 0, True

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        if not self._intact:
            raise OSError("an earlier write failed, so the archive is incomplete")
        self._intact = False  # if a block is lost, the archive must not get an end that makes it look whole
        self._writer.add(io.BytesIO(data))
        self._intact, self._position = True, self._position + len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            _unclosed.pop(self, None)
            with self.owned:
                if self._intact:
                    self._writer.finish()
