"""Input that is read for its sequence, and may itself be an archive: the analyses' files, and references."""

import contextlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from cdnazip.archive.container import MAGIC, Cursor, read_header
from cdnazip.errors import ArchiveError, InputError
from cdnazip.opening import CHUNK_BYTES, open_chunks, stream_of
from cdnazip.outputs import StrPath

if TYPE_CHECKING:
    from cdnazip.archive.reference import Reference

LONGEST_HEADER = 512


@contextlib.contextmanager
def open_decoded(
    file: StrPath | IO[Any], unnamed: str = "input", reference: "Reference | None" = None
) -> Iterator[tuple[str, Iterator[bytes]]]:
    """As `opening.open_chunks`, and an archive of one file is decoded. An `ArchiveError` names the file."""
    with open_chunks(file, unnamed) as (name, chunks):
        head, chunks = _peek(chunks)
        if starts_collection(head):
            raise InputError(f"{name} is a collection, which can be read here only as a regular file")
        yield name, _decoded(chunks, name, reference) if head.startswith(MAGIC) else chunks


def decoded_files(file: StrPath | IO[Any], unnamed: str) -> Iterator[IO[bytes]]:
    """A collection's members in turn, or the content of any other file."""
    with open_chunks(file, unnamed) as (name, chunks):
        head, chunks = _peek(chunks)
        if not starts_collection(head):
            yield stream_of(_decoded(chunks, name, None) if head.startswith(MAGIC) else chunks)
            return
        from cdnazip.archive.collection.reading import Collection

        with naming_damage(name), Collection(stream_of(chunks)) as collection:
            for entry, content in collection.in_turn(collection.index.files):
                yield stream_of(_naming_damage_in(content, name), entry.member.name)


def is_collection(path: Path) -> bool:
    """Only a regular file is looked at, since a pipe can be read but once."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return starts_collection(file.read(LONGEST_HEADER))


@contextlib.contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except ArchiveError as error:
        if str(error).startswith(f"{name}: "):
            raise
        raise ArchiveError(f"{name}: {error}") from error


def starts_collection(head: bytes) -> bool:
    try:
        header = read_header(Cursor(head[:LONGEST_HEADER])) if head.startswith(MAGIC) else None
    except ArchiveError:  # which decoding it will report
        return False
    return header is not None and header.is_collection


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = next(chunks, b"")
    return head, chain([head], chunks) if head else chunks


def _naming_damage_in(content: Iterator[bytes | memoryview], name: str) -> Iterator[bytes | memoryview]:
    with naming_damage(name):
        yield from content


def _decoded(archive: Iterator[bytes], name: str, reference: "Reference | None") -> Iterator[bytes]:
    from cdnazip.archive.reader import ContentStream

    with naming_damage(name), ContentStream(stream_of(archive), reference, None) as content:
        yield from iter(lambda: content.read(CHUNK_BYTES), b"")
