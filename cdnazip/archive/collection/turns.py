"""Members one at a time, from an archive in which the blocks of two may alternate."""

from collections.abc import Generator, Iterator
from typing import IO, NamedTuple

from cdnazip.archive.collection.index import Entry
from cdnazip.errors import ArchiveError
from cdnazip.opening import CHUNK_BYTES


class Portion(NamedTuple):
    """More of a member, or why it is lost. Either way, nothing of it follows one that `is_last`."""

    entry: Entry
    content: memoryview | ArchiveError
    is_last: bool


class Turns:
    """What comes of a member before its turn waits in a temporary file.

    `portions` need only have the members that are whole and not empty.
    """

    def __init__(self, portions: Generator[Portion, None, None]) -> None:
        self._portions = portions
        self._spools: dict[Entry, IO[bytes]] = {}
        self._ends: dict[Entry, ArchiveError | None] = {}  # of those whose last portion has come
        self._left: set[Entry] = set()

    def chunks(self, entry: Entry) -> Iterator[bytes | memoryview]:
        if not entry.is_whole:
            raise entry.loss()
        if spool := self._spools.get(entry):
            spool.seek(0)
            yield from iter(lambda: spool.read(CHUNK_BYTES), b"")
        while entry.size and entry not in self._ends:
            owner, content, is_last = next(self._portions)
            if isinstance(content, ArchiveError):
                self._ends[owner] = content
                continue
            if is_last:
                self._ends[owner] = None
            if owner is entry:
                yield content
            elif owner not in self._left:
                self._spool_of(owner).write(content)
            del content  # the next block needs its memory
        if error := self._ends.get(entry):
            raise error

    def leave(self, entry: Entry) -> None:
        """Its turn is over, whether or not all of it was read."""
        self._left.add(entry)
        if spool := self._spools.pop(entry, None):
            spool.close()

    def close(self) -> None:
        self._portions.close()
        for entry in list(self._spools):
            self.leave(entry)

    def _spool_of(self, entry: Entry) -> IO[bytes]:
        import tempfile

        if entry not in self._spools:
            self._spools[entry] = tempfile.TemporaryFile()  # noqa: SIM115 (`leave` closes it)
        return self._spools[entry]
