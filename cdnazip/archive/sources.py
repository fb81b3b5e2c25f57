"""The names of archives and of compressed files, and opening either kind of input."""

import contextlib
import io
import os
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from cdnazip.archive.container import Cursor
from cdnazip.archive.decoding import LONGEST_HEADER, starts_collection
from cdnazip.errors import InputError
from cdnazip.opening import CHUNK_BYTES, GZIP_SUFFIXES, is_compressed, open_chunks, stream_of
from cdnazip.outputs import StrPath
from cdnazip.transfer import WholeFile

File = StrPath | IO[bytes]

SUFFIX = ".cdz"

ONLY_CONTENT_IS_STORED = "only its content can be restored, not its bytes; --rm-packed removes such files"

_SPOOL_BYTES = 1 << 26


def path_of(file: object) -> Path | None:
    return Path(file) if isinstance(file, str | os.PathLike) else None


def handle_of(file: Any) -> Path | int | None:
    """What `outputs.file_identity` takes."""
    with contextlib.suppress(AttributeError, OSError):
        return path_of(file) or file.fileno()
    return None


def archive_name(source: Path) -> Path:
    """x.fa and x.fa.gz both become x.fa.cdz."""
    return Path(f"{source.with_suffix('') if is_compressed(source) else source}{SUFFIX}")


def content_name(archive: Path) -> Path:
    if archive.suffix != SUFFIX:
        raise InputError(f"{archive} does not end in {SUFFIX}; name the output with -o, or use -c")
    return archive.with_suffix("")


def gzipped_name(archive: Path) -> Path:
    name = content_name(archive)
    return name if name.suffix in GZIP_SUFFIXES else Path(f"{name}.gz")


@contextlib.contextmanager
def open_as_is(file: File | bytes) -> Iterator[Any]:
    """A file object stays open."""
    if path := path_of(file):
        with path.open("rb") as stream:
            yield stream
    elif isinstance(file, bytes | bytearray | memoryview):
        yield io.BytesIO(file)
    else:
        yield file if isinstance(file, io.BytesIO) else WholeFile(file)


@contextlib.contextmanager
def open_archive(file: File | bytes) -> Iterator[tuple[Any, bool]]:
    """As `open_as_is`, and whether it starts as a collection."""
    with open_as_is(file) as stream:
        head = Cursor(stream).up_to(LONGEST_HEADER)
        if stream.seekable():
            stream.seek(stream.tell() - len(head))
        else:
            stream = stream_of(chain([head], iter(partial(stream.read, CHUNK_BYTES), b"")))
        yield stream, starts_collection(head)


@contextlib.contextmanager
def open_seekable(file: File | bytes) -> Iterator[Any]:
    """As `open_as_is`, but a pipe is first copied, to a temporary file if it is long."""
    with open_as_is(file) as stream:
        if stream.seekable():
            yield stream
            return
        import shutil
        import tempfile

        with tempfile.SpooledTemporaryFile(_SPOOL_BYTES) as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy


@contextlib.contextmanager
def open_content(file: File | bytes) -> Iterator[Any]:
    """What an archive stores: as `open_as_is`, but a path such as x.gz is decompressed."""
    if (path := path_of(file)) and is_compressed(path):
        with open_chunks(path) as (_, chunks):
            yield stream_of(chunks)
    else:
        with open_as_is(file) as stream:
            yield stream
