"""`pack`: a new collection, or more members for one."""

import contextlib
import logging
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.collection.feeding import feed, opened, plan
from cdnazip.archive.collection.finding import Identity, Source, check_names, find_sources
from cdnazip.archive.collection.index import Entry
from cdnazip.archive.collection.reading import Collection
from cdnazip.archive.linked.writer import LinkedWriter
from cdnazip.archive.reference import Reference, matching_reference
from cdnazip.archive.sources import File, handle_of, path_of
from cdnazip.errors import CdnazipError, InputError
from cdnazip.executors import thread_count
from cdnazip.levels import LEVEL_OF_RECIPE, Level, recipe_id
from cdnazip.opening import CHUNK_BYTES
from cdnazip.outputs import Access, StrPath, atomic_output, check_output, file_identity, is_stream
from cdnazip.progress import Progress
from cdnazip.transfer import WholeFile

_log = logging.getLogger("cdnazip")


class PackReport(NamedTuple):
    output: Path | None  # None for a file object
    members: int  # the files added
    content_size: int  # of those
    archive_size: int  # of the whole archive
    growth: int  # the bytes added to the archive
    references: tuple[str, ...]  # the names of those that decoding needs
    changed: tuple[str, ...]  # the paths of files that changed while they were read, and may be torn


def pack(
    paths: StrPath | Iterable[StrPath],
    output: File,
    *,
    level: Level | None = None,
    threads: int | None = None,
    reference: ReferenceLike = None,
    seekable: bool = False,
    append: bool = False,
    force: bool = False,
    verify: bool = False,
    progress: Progress | None = None,
) -> PackReport:
    """Store files and folders in one archive. x.fa.gz is unpacked, and stored as x.fa.

    `level` is "default", or with `append` the archive's own. With `verify`, the new members are decoded and
    compared with their files before the archive gets its name. `progress` is told how many more bytes of
    content are done, from any thread, and again in verifying.
    """
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    packer = Packer(several, output, load_reference(reference), append=append, force=force)
    return packer.run(level, threads, seekable, verify, progress)


class Packer:
    """`pack` in two steps, so that a caller can see the `sources` before and after."""

    def __init__(
        self,
        paths: Iterable[StrPath],
        output: File,
        reference: Reference | None,
        *,
        append: bool,
        force: bool,
    ) -> None:
        self._output, self._path, self._reference = output, path_of(output), reference
        self._is_file = self._path is not None and not is_stream(self._path)
        self._append, self._force = append, force
        references, paths = reference.paths if reference else (), list(paths)
        if self._path:
            check_output(self._path, inputs=references, overwrite=force or append)
        if append and not self._is_file:
            raise InputError("appending needs a regular file as the archive")
        identity = None if (handle := handle_of(output)) is None else file_identity(handle)
        roles: dict[Identity | None, str] = dict.fromkeys(map(file_identity, references), "the reference")
        self.sources = find_sources(paths, roles | {identity: "the archive itself"})
        if identity and self._path and not append and not _is_archive(self._path):
            with contextlib.suppress(OSError):  # with -f, a slip in the arguments would replace a genome
                check_output(
                    self._path, inputs=[*paths, *(self._path,) * _is_among(self._path, self.sources)]
                )
        if not self.sources:
            raise InputError("there is no file to pack")

    @property
    def content_size(self) -> int | None:
        """None if it is not known until the files are decompressed."""
        files = [source for source in self.sources if not source.is_folder]
        return None if any(each.by_content for each in files) else sum(each.status.st_size for each in files)

    def run(
        self,
        level: Level | None,
        threads: int | None,
        seekable: bool,
        verify: bool,
        progress: Progress | None,
    ) -> PackReport:
        recipe, threads = recipe_id(level or "default"), thread_count(threads)
        if verify and not self._is_file:
            raise InputError("verifying needs a regular file as the archive")
        with contextlib.ExitStack() as stack:
            planned, reference, past, old_file = plan(self.sources), self._reference, None, None
            self.sources = [source for source, _ in planned]
            files, folders = _names(self.sources)
            if self._append and self._path and self._path.exists():
                old_file = stack.enter_context(_locked(self._path))
                with Collection(old_file, reference=reference, threads=threads) as old:
                    reference, past = _settings_of(old, level), old.index.contents.past
                    files, folders = files + old.namelist(), folders + list(old.index.folders)
                    held = _already_held(old_file, old, self.sources, progress)
                planned = [each for each in planned if each[0].name not in held]
            check_names(files, folders)
            names, new = (reference.key.name,) if reference else (), [source for source, _ in planned]
            old_size = old_file.seek(0, os.SEEK_END) if old_file else 0
            if old_file and not new:
                os.fsync(old_file.fileno())
                return PackReport(self._path, 0, 0, old_size, 0, names, ())
            sink = stack.enter_context(self._sink(new, old_file))
            if old_file and past:
                _copy(old_file, sink, past.size)
            writer = LinkedWriter(
                sink, recipe, reference, threads, progress, is_collection=True, seekable=seekable, past=past
            )
            feed(writer, planned, threads)
            changed = tuple(source.path for source in new if source.has_changed())
            if verify:
                _verify(sink, reference, threads, [s for s in new if s.path not in set(changed)], progress)
        for path in changed:
            _log.warning("%s changed while it was being read, so its member may be neither version", path)
        count, size = sum(not source.is_folder for source in new), writer.archive_size
        return PackReport(self._path, count, writer.content_size, size, size - old_size, names, changed)

    @contextlib.contextmanager
    def _sink(self, sources: Sequence[Source], old_file: IO[bytes] | None) -> Iterator[Any]:
        if self._path is None:
            yield (sink := WholeFile(self._output))
            sink.drain()
            return
        old = os.fstat(old_file.fileno()) if old_file else None
        access = _access_for([source.status for source in sources], old)
        path = self._path.resolve() if old else self._path
        with atomic_output(
            path, overwrite=bool(old) or (self._force and not self._append), access=access, sync=True
        ) as stream:
            yield stream
        if old and access.mode != old.st_mode & 0o777:
            _log.warning(
                "%s now has the mode %o, since it holds files that are private", self._path, access.mode
            )


def _names(sources: Sequence[Source]) -> tuple[list[str], list[str]]:
    return [s.name for s in sources if not s.is_folder], [s.name for s in sources if s.is_folder]


def _is_archive(path: Path) -> bool:
    from cdnazip.archive.container import MAGIC

    with path.open("rb") as file:
        return file.read(len(MAGIC)) in (MAGIC, b"")


def _is_among(path: Path, sources: Sequence[Source]) -> bool:
    folder = path.absolute().parent.stat()
    return any(source.is_folder and os.path.samestat(source.status, folder) for source in sources)


def _access_for(sources: Sequence[os.stat_result], old: os.stat_result | None) -> Access:
    """Nobody may read the archive who could not read all that goes into it."""
    # A folder hides its files from those who may not enter it.
    kinds = {(s.st_mode << 2 if stat.S_ISDIR(s.st_mode) else s.st_mode, s.st_gid) for s in sources}
    private = [(mode, group) for mode, group in kinds if not mode & stat.S_IROTH]
    group = old.st_gid if old else min((group for _, group in private), default=None)
    allowed = 0o700 | 0o007 * (not private)
    allowed |= 0o070 * all(mode & stat.S_IRGRP and each == group for mode, each in private)
    if old:
        return Access(old.st_mode & allowed, old.st_gid, old.st_uid)
    return Access(0o666 & allowed, group if allowed & 0o070 else None, is_masked=True)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[IO[bytes]]:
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


def _settings_of(old: Collection, level: Level | None) -> Reference | None:
    """The reference that new members must use. Options that the archive contradicts are refused."""
    header, *others = old.index.contents.headers
    if others:
        raise InputError("it is several collections joined end to end, which cannot be added to")
    if level and level != (own := LEVEL_OF_RECIPE[header.recipe]):
        raise InputError(f"it was packed at the level {own}, and new members must be too")
    if old.reference and not header.reference:
        raise InputError("it was packed without a reference, and new members must be too")
    return matching_reference(header.reference, old.reference)


def _already_held(
    file: IO[bytes], old: Collection, sources: Sequence[Source], progress: Progress | None
) -> set[str]:
    """The names that need no adding. A member is never replaced, so other content under one is refused."""
    names = set(old.namelist())
    again = [source for source in sources if source.name in names and not source.is_folder]
    if again:
        file.seek(0)  # a pass of its own, since the first one's past is for the writer
        with Collection(file, reference=old.reference, threads=old.threads) as twin:
            if other := _first_difference(twin, again, progress):
                raise InputError(
                    f"it already has a member {other.name}, with other content; rename {other.path}"
                )
        _log.info("%s of the files are in the archive already", f"{len(again):,}")
    return {source.name for source in again} | {
        s.name for s in sources if s.is_folder
    } & old.index.folders.keys()


def _copy(source: IO[bytes], sink: IO[bytes], size: int) -> None:
    source.seek(0)
    for start in range(0, size, CHUNK_BYTES):
        sink.write(source.read(min(CHUNK_BYTES, size - start)))


def _verify(
    archive: IO[bytes],
    reference: Reference | None,
    threads: int,
    sources: Sequence[Source],
    progress: Progress | None,
) -> None:
    archive.seek(0)
    with Collection(archive, reference=reference, threads=threads) as written:
        if other := _first_difference(written, [s for s in sources if not s.is_folder], progress):
            raise CdnazipError(f"the archive does not match {other.path}, which may have changed meanwhile")


def _first_difference(
    collection: Collection, sources: Sequence[Source], progress: Progress | None
) -> Source | None:
    by_name = {source.name: source for source in sources}
    entries: list[Entry] = [entry for entry in collection.index.files if entry.member.name in by_name]
    ordered = [by_name[entry.member.name] for entry in entries]
    if absent := by_name.keys() - {source.name for source in ordered}:
        return by_name[min(absent)]
    with contextlib.closing(opened(ordered, collection.threads)) as files:
        for source, (entry, chunks), file in zip(ordered, collection.in_turn(entries), files, strict=True):
            with file:
                if not all(_comes_next(file, chunk) for chunk in chunks) or file.read(1):
                    return source
            if progress:
                progress(entry.size)
    return None


def _comes_next(file: IO[bytes], content: bytes | memoryview) -> bool:
    rest = memoryview(content)
    while rest and (data := file.read(min(len(rest), CHUNK_BYTES))) and data == rest[: len(data)].tobytes():
        rest = rest[len(data) :]
    return not rest
