"""`pack`: a new collection, or more members for one."""

import contextlib
import logging
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.collection.appending import OldCollection, locked
from cdnazip.archive.collection.comparing import first_difference
from cdnazip.archive.collection.feeding import feed, plan
from cdnazip.archive.collection.finding import Identity, Source, check_names, find_sources
from cdnazip.archive.collection.index import Index
from cdnazip.archive.collection.reading import Collection
from cdnazip.archive.container import MAGIC
from cdnazip.archive.linked.writer import LinkedWriter
from cdnazip.archive.reference import Reference
from cdnazip.archive.sources import File, handle_of, path_of
from cdnazip.errors import CdnazipError, InputError
from cdnazip.executors import thread_count
from cdnazip.levels import Level, recipe_id
from cdnazip.outputs import (
    Access,
    AlreadyExistsError,
    StrPath,
    atomic_output,
    check_output,
    file_identity,
    is_stream,
)
from cdnazip.progress import Progress, ignore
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
    """Store files and folders in one archive. Of x.fa.gz the content is stored, as x.fa.

    `level` is "default", or with `append` the archive's own. With `verify`, the new members are decoded and
    compared with their files before the archive gets its name. `progress` is told how many more bytes of
    content are done, from any thread, and again in verifying.
    """
    if hasattr(paths, "readline"):
        raise TypeError("pack takes paths, since a member needs a name; for an open file, use compress_file")
    several = map(os.fsdecode, [paths] if isinstance(paths, str | bytes | os.PathLike) else paths)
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
        roles: dict[Identity | None, str] = dict.fromkeys(map(file_identity, references), "the reference")
        own = None if (handle := handle_of(output)) is None else file_identity(handle)
        replaced = self._path if own and self._is_file and not append else None
        if not replaced or _is_archive(replaced):
            roles[own] = "the archive itself"
        self.sources = find_sources(paths, roles)
        if replaced:  # with -f, a slip in the arguments must not cost a genome or an older collection
            check_output(replaced, inputs=[*paths, *(source.path for source in self.sources)])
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
        settings = level, thread_count(threads), seekable, verify, progress or ignore
        try:
            return self._run(*settings)
        except AlreadyExistsError:
            if not (self._append and self._path and self._path.exists()):
                raise
        return self._run(*settings)  # a rival append began the archive meanwhile

    def _run(
        self, level: Level | None, threads: int, seekable: bool, verify: bool, progress: Progress
    ) -> PackReport:
        recipe = recipe_id(level or "default")
        if verify and not self._is_file:
            raise InputError("verifying needs a regular file as the archive")
        planned = plan(self.sources)
        self.sources = [source for source, _ in planned]
        with contextlib.ExitStack() as stack:
            old = self._open_old(stack, level, threads, progress)
            check_names(*_names(self.sources, old.index if old else None))
            reference = old.reference if old else self._reference
            needed, old_size = (reference.key.name,) if reference else (), old.size if old else 0
            planned = [each for each in planned if not (old and each[0].name in old.held)]
            new = [source for source, _ in planned]
            if old and not new:
                os.fsync(old.file.fileno())
                return PackReport(self._path, 0, 0, old_size, 0, needed, ())
            sink = stack.enter_context(self._sink(new, old.file if old else None))
            past = old.copy_to(sink) if old else None
            writer = LinkedWriter(
                sink, recipe, reference, threads, progress, is_collection=True, seekable=seekable, past=past
            )
            feed(writer, planned, threads)
            changed = {source.path: None for source in new if source.has_changed()}
            writer.finish()
            if verify:
                _verify(
                    sink, reference, threads, [each for each in new if each.path not in changed], progress
                )
        for path in changed:
            _log.warning("%s changed while it was being read, so its member may be neither version", path)
        count, size = sum(not source.is_folder for source in new), writer.archive_size
        return PackReport(
            self._path, count, writer.content_size, size, size - old_size, needed, tuple(changed)
        )

    def _open_old(
        self, stack: contextlib.ExitStack, level: Level | None, threads: int, progress: Progress
    ) -> OldCollection | None:
        if not (self._append and self._path and self._path.exists()):
            return None
        file = stack.enter_context(locked(self._path))
        try:
            with Collection(file, reference=self._reference, threads=threads) as collection:
                return OldCollection(file, collection, level, self.sources, progress)
        except InputError as error:
            raise InputError(f"cannot add to {self._path}: {error}") from error

    @contextlib.contextmanager
    def _sink(self, sources: Sequence[Source], old_file: IO[bytes] | None) -> Iterator[Any]:
        if self._path is None:
            yield (sink := WholeFile(self._output))
            sink.drain()
            return
        old = os.fstat(old_file.fileno()) if old_file else None
        access = _access_for(sources, old)
        path = self._path.resolve() if old else self._path
        with atomic_output(
            path, overwrite=bool(old) or (self._force and not self._append), access=access, sync=True
        ) as stream:
            yield stream
        if old and access.mode != old.st_mode & 0o777:
            _log.warning(
                "%s now has the mode %o, since it holds files that are private", self._path, access.mode
            )


def _names(sources: Sequence[Source], old: Index | None) -> tuple[list[str], list[str]]:
    """Of all the files and all the folders."""
    files, folders = ([entry.name for entry in old.files], list(old.folders)) if old else ([], [])
    for source in sources:
        (folders if source.is_folder else files).append(source.name)
    return files, folders


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) in (MAGIC, b"")


def _access_for(sources: Sequence[Source], old: os.stat_result | None) -> Access:
    """Nobody may read the archive who could not read all that goes into it."""
    private = {each for each in map(_readers, sources) if not each.everybody}
    group = old.st_gid if old else min((each.group for each in private), default=None)
    allowed = stat.S_IRWXU
    if all(each.group_too and each.group == group for each in private):
        allowed |= stat.S_IRWXG
    if not private:
        allowed |= stat.S_IRWXO
    if old:
        return Access(old.st_mode & allowed, old.st_gid, old.st_uid)
    return Access(0o666 & allowed, group if allowed & stat.S_IRWXG else None, is_masked=True)


class _Readers(NamedTuple):
    everybody: bool
    group_too: bool
    group: int


def _readers(source: Source) -> _Readers:
    """A folder hides its files from those who may not enter it."""
    others, group = (stat.S_IXOTH, stat.S_IXGRP) if source.is_folder else (stat.S_IROTH, stat.S_IRGRP)
    mode = source.status.st_mode
    return _Readers(bool(mode & others), bool(mode & group), source.status.st_gid)


def _verify(
    archive: IO[bytes],
    reference: Reference | None,
    threads: int,
    sources: Sequence[Source],
    progress: Progress,
) -> None:
    archive.seek(0)
    with Collection(archive, reference=reference, threads=threads) as written:
        if other := first_difference(written, sources, progress):
            raise CdnazipError(f"the archive does not match {other.path}, which may have changed meanwhile")
