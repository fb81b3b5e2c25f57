"""Output files that appear only when they are complete, and never in place of an input."""

# With many small files, making each Path would take longer than its system call.
# ruff: noqa: PTH105, PTH108, PTH116, PTH118, PTH120

import contextlib
import io
import os
import stat
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cdnazip.errors import InputError
from cdnazip.transfer import WholeFile

StrPath = str | os.PathLike[str]

PARTIAL_NAMES = ".cdnazip-*.part"

_MOST_LINKS = 40  # in a row, as Linux allows
_unfinished: set[StrPath] = set()
_creation = threading.RLock()


class AlreadyExistsError(InputError):
    """An output's name is taken."""


class Access(NamedTuple):
    """Who may use an output. An owner or group that is None is left as a new file has it."""

    mode: int
    group: int | None = None
    owner: int | None = None
    is_masked: bool = False  # whether the umask narrows the mode


def file_identity(path: StrPath | int) -> tuple[int, int] | None:
    """What all names and descriptors of one regular file share; None for anything else."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def has_changed(path: StrPath, then: os.stat_result) -> bool:
    """Whether the file has been written to, replaced or removed."""
    try:
        now = os.stat(path)
    except OSError:
        return True
    return (now.st_ino, now.st_size, now.st_mtime_ns) != (then.st_ino, then.st_size, then.st_mtime_ns)


def descriptor_of(path: StrPath) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    path = Path(path)
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: StrPath) -> bool:
    """Whether `path` is a descriptor, a device or a named pipe, which cannot be replaced or removed."""
    return descriptor_of(path) is not None or (Path(path).exists() and not Path(path).is_file())


def check_output(path: StrPath, *, inputs: Iterable[StrPath] = (), overwrite: bool = True) -> None:
    """Refuse `path` if it is a folder, one of `inputs`, or an existing file that may not be replaced."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder")
    identity = file_identity(path)
    if identity and any(file_identity(each) == identity for each in inputs):
        raise InputError(f"{path} is both an input and the output")
    if not overwrite and os.path.lexists(path) and not is_stream(path):
        raise already_exists(path)


def already_exists(path: StrPath) -> InputError:
    return AlreadyExistsError(f"{path} already exists; use -f (force=True) to replace it")


class PartialFile:
    """A hidden file beside `path`, until `publish` gives it that name or `discard` removes it."""

    def __init__(self, path: str, mode: int) -> None:
        self._path, self._partial = path, _partial_in(os.path.dirname(path))
        with _creation:
            _unfinished.add(self._partial)
            try:
                self._file = io.FileIO(
                    self._partial, "x+", opener=lambda name, flags: os.open(name, flags, mode)
                )
            except OSError:
                _unfinished.discard(self._partial)
                raise
        self.descriptor = self._file.fileno()

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self.descriptor, rest) :]

    def close(self) -> None:
        """A network drive may report a full disk only now."""
        self._file.close()

    def publish(self, *, overwrite: bool, sync: bool = False) -> None:
        if sync:
            os.fsync(self.descriptor)
        self.close()
        publish(self._partial, self._path, overwrite=overwrite, sync=sync)
        _unfinished.discard(self._partial)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self.close()
        _discard(self._partial)


@contextlib.contextmanager
def atomic_output(
    path: StrPath,
    *,
    inputs: Iterable[StrPath] = (),
    overwrite: bool = True,
    like: os.stat_result | None = None,
    access: Access | None = None,
    sync: bool = False,
) -> Iterator[BinaryIO]:
    """Write beside `path`, and rename to it if the block ends without an error.

    The file takes the mode and times of `like`, or has this `access`. With `sync` it and its name are on
    the disk when the block ends. A link at `path` is replaced, and its target left alone. A stream is
    written directly.
    """
    check_output(path, inputs=inputs, overwrite=overwrite)
    if is_stream(path):
        # Opening a descriptor's name anew would empty the file behind it, and forget that it appends.
        descriptor = descriptor_of(path)
        with (
            io.FileIO(path if descriptor is None else descriptor, "w", closefd=descriptor is None) as raw,
            io.BufferedWriter(WholeFile(raw)) as direct,
        ):
            yield direct
        return
    target = Path(path).absolute()
    access = Access(like.st_mode & 0o777, like.st_gid) if like else access or Access(0o666, is_masked=True)
    try:
        if access.is_masked and access.group is not None:
            access = access._replace(mode=access.mode & _unmasked_beside(target), is_masked=False)
        partial = PartialFile(str(target), access.mode if access.is_masked else 0o600)
        try:
            with os.fdopen(partial.descriptor, "r+b", closefd=False) as stream:
                yield stream
            if not access.is_masked:
                _grant(access, partial.descriptor)
            if like is not None:
                with contextlib.suppress(PermissionError):
                    os.utime(partial.descriptor, ns=(like.st_atime_ns, like.st_mtime_ns))
            partial.publish(overwrite=overwrite, sync=sync)
        finally:
            partial.discard()
    except OSError as error:
        if error.errno and (error.filename is None or Path(str(error.filename)).match(PARTIAL_NAMES)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


def publish(finished: StrPath, path: StrPath, *, overwrite: bool, sync: bool) -> None:
    """Give a finished file its name. Without `overwrite`, only one of two rivals for a name gets it."""
    if overwrite:
        os.replace(finished, path)
    else:
        try:
            os.link(finished, path)
        except OSError:  # the name is taken, or the file system has no hard links
            check_output(path, overwrite=False)
            os.replace(finished, path)
        else:
            os.unlink(finished)
    if sync:
        _sync_folder(Path(path).parent)


@contextlib.contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """A folder for other processes to write in. It goes with the block, so a late writer leaves nothing."""
    folder = Path(_partial_in(parent))
    try:
        with _creation:
            _unfinished.add(folder)
            folder.mkdir()
        with contextlib.suppress(PermissionError):  # the writers may be other users
            folder.chmod(stat.S_IMODE(parent.stat().st_mode) | stat.S_IRWXU)
        yield folder
    finally:
        _discard(folder)


@contextlib.contextmanager
def unfinished_outputs_removed() -> Iterator[None]:
    """For a signal handler that ends the process inside the block: no thread can start another file."""
    with _creation:
        for partial in list(_unfinished):
            _discard(partial)
        yield


def _partial_in(folder: StrPath) -> str:
    return os.path.join(folder, PARTIAL_NAMES.replace("*", os.urandom(6).hex()))


def _discard(name: StrPath) -> None:
    partial = Path(name)
    with contextlib.suppress(OSError):
        if partial.is_dir():
            import shutil

            shutil.rmtree(partial.rename(_partial_in(partial.parent)))  # renamed, it gets no more files
        else:
            partial.unlink()
    _unfinished.discard(name)


def _unmasked_beside(path: Path) -> int:
    """The mode of a new file there. The umask itself cannot be read without changing it for all threads."""
    probe = PartialFile(str(path), 0o666)
    try:
        return os.fstat(probe.descriptor).st_mode
    finally:
        probe.discard()


def _grant(access: Access, descriptor: int) -> None:
    mode = access.mode
    if access.owner is not None:
        with contextlib.suppress(OSError):  # only root may give a file away
            os.fchown(descriptor, access.owner, -1)
    try:
        os.fchown(descriptor, -1, -1 if access.group is None else access.group)
    except OSError:
        mode &= ~0o070 | (mode & 0o007) << 3  # another group gets no more than everybody
    with contextlib.suppress(PermissionError):  # FAT and some network drives keep no modes
        os.fchmod(descriptor, mode)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
