"""Whether a collection's members are the same as their files."""

import contextlib
from collections.abc import Sequence
from typing import IO

from cdnazip.archive.collection.feeding import opened
from cdnazip.archive.collection.finding import Source
from cdnazip.archive.collection.reading import Collection
from cdnazip.opening import CHUNK_BYTES
from cdnazip.progress import Progress


def first_difference(collection: Collection, sources: Sequence[Source], progress: Progress) -> Source | None:
    """The first file that is missing or has other content. `progress` is told of bytes of content."""
    by_name = {source.name: source for source in sources if not source.is_folder}
    entries = [entry for entry in collection.index.files if entry.name in by_name]
    if absent := by_name.keys() - {entry.name for entry in entries}:
        return by_name[min(absent)]
    ordered = [by_name[entry.name] for entry in entries]
    with contextlib.closing(opened(ordered, collection.threads)) as files:
        for source, (entry, chunks), file in zip(ordered, collection.in_turn(entries), files, strict=True):
            with file:
                if not all(_comes_next(file, chunk) for chunk in chunks) or file.read(1):
                    return source
            progress(entry.size)
    return None


def _comes_next(file: IO[bytes], content: bytes | memoryview) -> bool:
    rest = memoryview(content)
    while rest and (data := file.read(min(len(rest), CHUNK_BYTES))) and data == rest[: len(data)].tobytes():
        rest = rest[len(data) :]
    return not rest
