"""Files into a writer: which track each takes, and in what order."""

import contextlib
import io
import logging
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any, NamedTuple

from cdnazip.archive.collection.finding import Source
from cdnazip.archive.linked.members import Member
from cdnazip.archive.linked.tracks import HEAD_BYTES, Track, choose_track
from cdnazip.archive.linked.writer import LinkedWriter
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor
from cdnazip.opening import decompressed_head, is_compressed, open_chunks, stream_of
from cdnazip.outputs import StrPath

_AHEAD_BYTES = 1 << 24  # of a compressed file, so much is decompressed before its turn
_log = logging.getLogger("cdnazip")


class Route(NamedTuple):
    track: Track
    mate: str | None = None  # the name of its second mate, which comes next


Planned = tuple[Source, Route]


def plan(sources: Sequence[Source]) -> list[Planned]:
    """In the archive's order. Every file is opened, so one that cannot be read stops the work at once."""
    sniffed, heads = [], {}
    for source, head in map(_head_of, sources):
        sniffed.append((source, track := choose_track(head) if head else None))
        if track == Track.READS:
            heads[source.name] = head
    first = min((track for _, track in sniffed if track is not None), default=Track.OTHER)
    mates = dict(_mates_in(heads))
    places = {name: place for place, name in enumerate(chain(*mates.items()))}
    planned = [
        (each, Route(first if track is None else track, mates.get(each.name))) for each, track in sniffed
    ]
    return sorted(planned, key=lambda each: (each[1].track, places.get(each[0].name, len(places))))


def feed(writer: LinkedWriter, planned: Sequence[Planned], threads: int) -> None:
    """Every file has been read when this returns, but the writer is still to be finished."""
    writer.list_members([Member(s.name, s.status.st_mode, s.status.st_mtime_ns) for s, _ in planned])
    waiting = deque(planned)
    with contextlib.closing(opened([source for source, _ in planned], threads)) as files:
        while waiting:
            _, route = waiting.popleft()
            writer.begin(route.track)
            with next(files) as file:
                if waiting and waiting[0][0].name == route.mate:
                    waiting.popleft()
                    with next(files) as mate:
                        writer.add_mates(file, mate)
                else:
                    writer.add(file)
                    writer.end()


def mates_among(paths: Iterable[StrPath]) -> list[tuple[str, str]]:
    """The pairs of regular files that `pack` would code together. One that cannot be read is no mate."""
    heads = {}
    for path in map(str, paths):
        with contextlib.suppress(InputError, OSError):
            if choose_track(head := _head_at(path, is_compressed(path))) == Track.READS:
                heads[path] = head
    return _mates_in(heads)


def _mates_in(heads: dict[str, bytes]) -> list[tuple[str, str]]:
    if len(heads) < 2:
        return []
    from cdnazip.archive.reads.mates import find_mates

    return find_mates(heads)


def opened(sources: Sequence[Source], threads: int) -> Generator[IO[bytes], None, None]:
    """What is stored of each, as a file for the caller to close. Other threads begin compressed ones."""
    compressed = [source for source in sources if source.by_content]
    with contextlib.ExitStack() as stack:
        ahead: Iterator[Any] = map(_begun, compressed)
        if threads > 1 and len(compressed) > 1:
            ahead = stack.enter_context(LocalExecutor(threads)).map(_begun, compressed)
        for source in sources:
            if source.by_content:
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
    try:
        return source, _head_at(source.path, source.by_content)
    except InputError as error:
        _log.warning("%s; it is stored as it is", error)
        return source.as_it_is(), _head_at(source.path, False)


def _head_at(path: str, by_content: bool) -> bytes:
    if by_content:
        return decompressed_head(path, HEAD_BYTES)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, HEAD_BYTES)
    finally:
        os.close(descriptor)
