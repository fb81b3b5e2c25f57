"""Files into a writer: which track each takes, and in what order."""

import contextlib
import io
import logging
import os
from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from typing import IO, Any

from cdnazip.archive.collection.finding import Source
from cdnazip.archive.linked.members import Member
from cdnazip.archive.linked.tracks import HEAD_BYTES, Track, choose_track
from cdnazip.archive.linked.writer import LinkedWriter
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor
from cdnazip.opening import open_chunks, stream_of, unpacked_head

Planned = tuple[Source, Track]

_AHEAD_BYTES = 1 << 24  # of a packed file, so much is unpacked before its turn
_log = logging.getLogger("cdnazip")


def plan(sources: Sequence[Source]) -> list[Planned]:
    """In the archive's order. Every file is opened, so one that cannot be read stops the work at once."""
    sniffed = [(source, choose_track(head) if head else None) for source, head in map(_head_of, sources)]
    first = min((track for _, track in sniffed if track is not None), default=Track.OTHER)
    planned = [(source, first if track is None else track) for source, track in sniffed]
    return sorted(planned, key=lambda each: each[1])


def feed(writer: LinkedWriter, planned: Sequence[Planned], threads: int) -> None:
    writer.list_members([Member(s.name, s.status.st_mode, s.status.st_mtime_ns) for s, _ in planned])
    with contextlib.closing(opened([source for source, _ in planned], threads)) as files:
        for (_, track), file in zip(planned, files, strict=True):
            writer.begin(track)
            with file:
                writer.add(file)
            writer.end()
    writer.finish()


def opened(sources: Sequence[Source], threads: int) -> Generator[IO[bytes], None, None]:
    """What is stored of each, as a file for the caller to close. Packed ones are begun on other threads."""
    packed = [source for source in sources if source.is_packed]
    with contextlib.ExitStack() as stack:
        ahead: Iterator[Any] = map(_begun, packed)
        if threads > 1 and len(packed) > 1:
            ahead = stack.enter_context(LocalExecutor(threads)).map(_begun, packed)
        for source in sources:
            if source.is_packed:
                yield next(ahead)
            else:
                yield io.BytesIO() if source.is_folder else io.FileIO(source.path)


def _begun(source: Source) -> IO[bytes]:
    def chunks() -> Iterator[bytes]:
        with open_chunks(source.path) as (_, each):
            yield from each

    rest, first, size = chunks(), [], 0
    while size < _AHEAD_BYTES and (chunk := next(rest, None)):
        first.append(chunk)
        size += len(chunk)
    return stream_of(chain(first, rest))


def _head_of(source: Source) -> tuple[Source, bytes]:
    if source.is_folder:
        return source, b""
    if source.is_packed:
        try:
            return source, unpacked_head(source.path, HEAD_BYTES)
        except InputError as error:
            _log.warning("%s; it is stored as it is", error)
            source = source._replace(name=f"{source.name}.{source.path.rpartition('.')[2]}", is_packed=False)
    descriptor = os.open(source.path, os.O_RDONLY)
    try:
        return source, os.read(descriptor, HEAD_BYTES)
    finally:
        os.close(descriptor)
