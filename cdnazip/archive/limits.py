"""An optional limit on what an archive decodes to, since a few bytes can claim gigabytes."""

import contextlib
from collections.abc import Iterator
from typing import Any

from cdnazip.archive.container import Block, ContainerReader, Header
from cdnazip.errors import ArchiveError, InputError


def check_size(size: int, max_size: int | None) -> None:
    if max_size is not None and max_size < 0:
        raise InputError(f"max_size must not be negative, and is {max_size}")
    if max_size is not None and size > max_size:
        raise ArchiveError(f"the archive holds at least {size:,} bytes, and --max-size is {max_size:,}")


class LimitedContainer(ContainerReader):
    """Refuses a file at once. A pipe cannot be read twice, and is refused at the block that goes over."""

    def __init__(self, source: Any, max_size: int | None) -> None:
        super().__init__(source)
        self._max_size = max_size
        if max_size is not None:
            check_size(_claimed_size(source, max_size) if source.seekable() else 0, max_size)

    def __iter__(self) -> Iterator[tuple[Header, Block]]:
        size = 0
        for header, block in super().__iter__():
            size += block.size
            check_size(size, self._max_size)
            yield header, block


def _claimed_size(source: Any, enough: int) -> int:
    start, size = source.tell(), 0
    with contextlib.suppress(ArchiveError):  # decoding reports damage, once it has saved what precedes it
        for _, block in ContainerReader(source):
            if (size := size + block.size) > enough:
                break
    source.seek(start)
    return size
