"""A collection that is being added to. It is copied, and the copy takes its name only when it is whole."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from cdnazip.archive.collection.comparing import first_difference
from cdnazip.archive.collection.finding import Source
from cdnazip.archive.collection.reading import Collection
from cdnazip.archive.linked.past import Past
from cdnazip.archive.reference import Reference, matching_reference
from cdnazip.errors import InputError
from cdnazip.levels import LEVEL_OF_RECIPE, Level
from cdnazip.opening import CHUNK_BYTES
from cdnazip.outputs import file_identity
from cdnazip.progress import Progress

_log = logging.getLogger("cdnazip")


class OldCollection:
    """`held` names the `sources` that need no adding. `reference` is what the others must use."""

    def __init__(
        self,
        file: IO[bytes],
        collection: Collection,
        level: Level | None,
        sources: Sequence[Source],
        progress: Progress,
    ) -> None:
        self.file, self.index, self.size = file, collection.index, collection.index.contents.size
        self.reference = _check_settings(collection, level)
        self.held = _already_held(collection, sources, progress)

    def copy_to(self, sink: IO[bytes]) -> Past:
        """All before its END. Returns what a writer needs to go on from there."""
        past = self.index.contents.past
        assert past
        self.file.seek(0)
        for start in range(0, past.size, CHUNK_BYTES):
            sink.write(self.file.read(min(CHUNK_BYTES, past.size - start)))
        return past


@contextlib.contextmanager
def locked(path: Path) -> Iterator[IO[bytes]]:
    """The archive, once no rival is adding to it. A rival that finishes puts another file at the name."""
    import fcntl

    while True:
        with path.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _log.info("waiting for another process to finish adding to %s", path)
                fcntl.flock(file, fcntl.LOCK_EX)
            if file_identity(file.fileno()) == file_identity(path):
                yield file
                return


def _check_settings(old: Collection, level: Level | None) -> Reference | None:
    """Refuses options that the archive contradicts. Returns the reference that new members must use."""
    header, *others = old.index.contents.headers
    if others:
        raise InputError("it is several archives joined end to end")
    if level and level != (own := LEVEL_OF_RECIPE[header.recipe]):
        raise InputError(f"it was packed at the level {own}, and new members must be too")
    if old.reference and not header.reference:
        raise InputError("it was packed without a reference, and new members must be too")
    return matching_reference(header.reference, old.reference)


def _already_held(old: Collection, sources: Sequence[Source], progress: Progress) -> set[str]:
    """A member is never replaced, so other content under its name is refused."""
    names = set(old.namelist())
    files = [source for source in sources if source.name in names and not source.is_folder]
    if other := first_difference(old, files, progress):
        raise InputError(f"it already has a member {other.name}, with other content; rename {other.path}")
    if files:
        _log.info("%s of the files are in the archive already", f"{len(files):,}")
    folders = [source for source in sources if source.is_folder and source.name in old.index.folders]
    return {source.name for source in (*files, *folders)}
