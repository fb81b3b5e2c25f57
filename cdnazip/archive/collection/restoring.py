"""`unpack`: a collection's members, back to files."""

# With many small files, making each Path would take longer than its system call.
# ruff: noqa: PTH101, PTH102, PTH103, PTH118

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from typing import IO, NamedTuple

from cdnazip.archive.api import ReferenceLike
from cdnazip.archive.collection.finding import Identity
from cdnazip.archive.collection.index import Entry, Index
from cdnazip.archive.collection.names import is_safe, parents_of
from cdnazip.archive.collection.reading import Collection, Patterns
from cdnazip.archive.linked.members import Member
from cdnazip.archive.sources import File, handle_of
from cdnazip.errors import ArchiveError, CdnazipError, InputError
from cdnazip.gzipping import BgzfWriter
from cdnazip.opening import is_compressed
from cdnazip.outputs import PartialFile, StrPath, already_exists, file_identity
from cdnazip.progress import Progress, ignore
from cdnazip.transfer import WholeFile

OnError = Callable[[Exception], object]

_WRITTEN_AHEAD_BYTES = 1 << 18  # with smaller members, threads would only vie for the interpreter
_STOPS_ALL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class UnpackReport(NamedTuple):
    members: int  # the files restored
    content_size: int  # of those
    failed: tuple[str, ...]  # the names of the members that were wanted, and are not restored


def unpack(
    archive: File | bytes,
    output: File = ".",
    *,
    members: Patterns = None,
    gzip: bool = False,
    force: bool = False,
    threads: int | None = None,
    reference: ReferenceLike = None,
    max_size: int | None = None,
    progress: Progress | None = None,
    on_error: OnError | None = None,
) -> UnpackReport:
    """Restore all members, or those with these names, folders or globs, under the folder `output`.

    If `output` is a binary file, it gets their contents end to end. With `gzip`, x.fa is written as
    x.fa.gz, in BGZF. Damage, or a file that is in the way, does not stop the other members: the first such
    error is raised at the end, unless `on_error` is there to be told of each. `progress` is told how many
    more bytes of the archive are done, from any thread.
    """
    errors: list[Exception] = []
    note, progress = on_error or errors.append, progress or ignore
    with Collection(archive, reference=reference, threads=threads, max_size=max_size, salvage=True) as opened:
        for damage in opened.damage:
            note(damage)
        files, folders = opened.choose(members)
        opened.check_reference()
        inputs = [handle_of(archive), *(opened.reference.paths if opened.reference else ())]
        kept = {identity for each in inputs if each is not None and (identity := file_identity(each))}
        if isinstance(output, str | os.PathLike):
            failed = _Restorer(opened, output, kept, note, force=force, gzip=gzip).run(
                files, folders, progress
            )
        elif (handle := handle_of(output)) is not None and file_identity(handle) in kept:
            raise InputError("the output file is both an input and the output")
        else:
            failed = _join(opened, files, output, gzip, progress, note)
    if errors:
        errors[0].add_note(f"{len(files) - len(failed):,} of {len(files):,} members were restored")
        raise errors[0]
    restored = [entry.size for entry in files if entry not in failed]
    return UnpackReport(len(restored), sum(restored), tuple(e.name for e in files if e in failed))


def _join(
    collection: Collection,
    files: Sequence[Entry],
    output: IO[bytes],
    gzip: bool,
    progress: Progress,
    on_error: OnError,
) -> set[Entry]:
    failed, whole = set(), WholeFile(output)
    sink = BgzfWriter(whole, collection.threads) if gzip else whole
    for entry, chunks in collection.in_turn(files, progress):
        try:
            for chunk in chunks:
                sink.write(chunk)
                del chunk  # the next block needs its memory
        except ArchiveError as error:
            failed.add(entry)
            on_error(error)
    if isinstance(sink, BgzfWriter):
        sink.finish(is_whole=not failed)
    whole.drain()
    return failed


class _Tree:
    """The folders under the destination. Nothing is written through a link, which could lead out of it."""

    def __init__(self, root: StrPath, stored: dict[str, Member]) -> None:
        self._root = "" if os.fspath(root) == "." else os.path.join(root, "")
        self._stored = stored
        self._checked: set[str] = set()
        self._made: list[Member] = []  # each before those in it
        try:
            os.makedirs(self._root or ".", exist_ok=True)
        except FileExistsError:
            raise InputError(f"{root} is not a folder") from None

    def place(self, name: str) -> str:
        """The path for a name, whose folders now exist."""
        if not is_safe(name):
            raise InputError(
                f"{name or 'a member with no name'} is not restored: it could lie outside the folder"
            )
        if name.rpartition("/")[0] not in self._checked:
            for parent in reversed(list(parents_of(name))):
                self._make(parent)
        return self._root + name

    def add_folder(self, name: str) -> None:
        self.place(name)
        self._make(name)

    def finish(self) -> None:
        """Last, since filling a folder changes its time, and its mode may forbid that."""
        for member in reversed(self._made):
            _stamp(self._root + member.name, member)

    def _make(self, name: str) -> None:
        if name in self._checked:
            return
        path, member = self._root + name, self._stored.get(name)
        try:
            os.mkdir(path, (member.mode if member else 0o777) & 0o777 | stat.S_IRWXU)
        except FileExistsError:
            if not stat.S_ISDIR(mode := os.lstat(path).st_mode):
                kind = "a link, and nothing is written through one" if stat.S_ISLNK(mode) else "not a folder"
                raise InputError(f"{path} is {kind}") from None
        else:
            self._made += [member] if member else []
        self._checked.add(name)


class _Output:
    """A member's hidden file."""

    def __init__(self, member: Member, path: str, gzip_threads: int | None) -> None:
        self._member, self.file = member, PartialFile(path, 0o600)
        self._gzip = BgzfWriter(self.file, gzip_threads) if gzip_threads else None
        self.identity: Identity | None = None  # once it is whole

    def write(self, content: memoryview, is_last: bool) -> None:
        (self._gzip or self.file).write(content)
        if is_last:
            if self._gzip:
                self._gzip.finish()
            _stamp(self.file.descriptor, self._member)
            identity = file_identity(self.file.descriptor)
            self.file.close()
            self.identity = identity


class _Restorer:
    """A member gets its name only when it is whole."""

    def __init__(
        self,
        collection: Collection,
        root: StrPath,
        inputs: Iterable[Identity],
        on_error: OnError,
        *,
        force: bool,
        gzip: bool,
    ) -> None:
        self._collection, self._on_error, self._force = collection, on_error, force
        self._tree = _Tree(root, collection.index.folders)
        # Files that not even `force` replaces, and why.
        self._kept: dict[Identity | None, str] = dict.fromkeys(inputs, "is both an input and an output")
        self._gzipped = _worth_gzipping(collection.index) if gzip else set()
        self._paths: dict[Entry, str] = {}
        self._open: dict[Entry, _Output] = {}
        self._failed: set[Entry] = set()

    def run(self, files: Sequence[Entry], folders: Sequence[str], progress: Progress) -> set[Entry]:
        """Returns the files that failed."""
        try:
            for name in folders:
                self._attempt(None, self._tree.add_folder, name)
            for entry in files:
                self._attempt(entry, self._plan, entry)
            portions = self._collection.portions(list(self._paths), progress, self._write_ahead)
            with contextlib.closing(portions):
                for entry, content, is_last in portions:
                    if entry not in self._failed:
                        self._attempt(entry, self._write, entry, content, is_last)
                    del content  # the next block needs its memory
        finally:
            for entry in list(self._open):
                self._abandon(entry)
            self._tree.finish()
        return self._failed

    def _attempt(self, entry: Entry | None, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except (CdnazipError, OSError) as error:
            if isinstance(error, OSError) and entry and entry in self._paths:  # not the partial file's name
                error = OSError(error.errno, error.strerror, self._paths[entry])
            if getattr(error, "errno", None) in _STOPS_ALL:
                raise error from None
            if entry:
                self._failed.add(entry)
                self._abandon(entry)
            self._on_error(error.with_traceback(None))

    def _plan(self, entry: Entry) -> None:
        """Before any decoding, so that none is spent on a member that has nowhere to go."""
        path = self._tree.place(entry.name) + ".gz" * (entry in self._gzipped)
        self._check_free(path)
        self._paths[entry] = path

    def _check_free(self, path: str) -> None:
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path} is a folder")
        if reason := self._kept.get((status.st_dev, status.st_ino)):
            raise InputError(f"{path} {reason}")
        if not self._force:
            raise already_exists(path)

    def _begin(self, entry: Entry) -> _Output:
        threads = self._collection.threads if entry in self._gzipped else None
        self._open[entry] = _Output(entry.member, self._paths[entry], threads)
        return self._open[entry]

    def _abandon(self, entry: Entry) -> None:
        if output := self._open.pop(entry, None):
            output.file.discard()

    def _write_ahead(self, entry: Entry, content: memoryview) -> None:
        """While it is in the decoding thread's cache. Any error is met again, and reported, in its turn."""
        if entry.size >= _WRITTEN_AHEAD_BYTES:
            try:
                self._begin(entry).write(content, True)
            except OSError:
                self._abandon(entry)

    def _write(self, entry: Entry, content: memoryview | ArchiveError, is_last: bool) -> None:
        if isinstance(content, ArchiveError):
            raise content
        output = self._open.get(entry) or self._begin(entry)
        if not output.identity:
            output.write(content, is_last)
        if is_last:
            self._check_free(
                self._paths[entry]
            )  # joined archives may repeat a name, and a disk may ignore case
            output.file.publish(overwrite=self._force)
            self._kept[output.identity] = "is the name of two members; the first is restored"
            del self._open[entry]


def _worth_gzipping(index: Index) -> set[Entry]:
    """Not what is compressed already, nor x.fa where x.fa.gz is a member too."""
    names = {entry.name for entry in index.files} | index.folders.keys()
    return {e for e in index.files if not is_compressed(e.name) and e.name + ".gz" not in names}


def _stamp(file: str | int, member: Member) -> None:
    with contextlib.suppress(PermissionError):  # FAT and some network drives keep no modes
        os.chmod(file, member.mode & 0o777)
    with contextlib.suppress(PermissionError, OverflowError):
        os.utime(file, ns=(member.mtime_ns, member.mtime_ns))
