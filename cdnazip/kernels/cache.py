"""Machine code on disk, a file for each kernel:

    | digest of the rest, 16 bytes | symbol, LF | result format, LF | object file |

What is read here gets executed, so a folder or a file counts only if nobody but this user can write to it.
Each is judged through the descriptor that is then used, so it cannot be swapped in between.
"""

import contextlib
import logging
import os
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import xxhash

from cdnazip.kernels.machine import MachineCode

_DIGEST_BYTES = 16
_NO_CACHE = OSError, RuntimeError  # platformdirs raises the second for a user with no home
_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_log = logging.getLogger("cdnazip")


def read_cached(name: str) -> MachineCode | None:
    try:
        with _own_folder() as folder, open(name, "rb", opener=partial(_open_in, folder)) as file:
            stored = file.read() if _is_private(file.fileno()) else b""
    except _NO_CACHE:
        return None
    digest, body = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if digest != xxhash.xxh3_128_digest(body):
        return None
    symbol, result_format, object_file = body.split(b"\n", 2)
    return MachineCode(symbol.decode(), result_format.decode(), object_file)


def write_cached(name: str, code: MachineCode) -> None:
    """With nowhere to write, every run compiles again: slow, but right."""
    body = f"{code.symbol}\n{code.result_format}\n".encode() + code.object_file
    unfinished = f"{name}.{os.urandom(8).hex()}"
    try:
        with _own_folder() as folder, contextlib.ExitStack() as on_failure:
            with open(unfinished, "xb", opener=partial(_open_in, folder)) as file:
                on_failure.callback(os.unlink, unfinished, dir_fd=folder)
                file.write(xxhash.xxh3_128_digest(body) + body)
            os.replace(unfinished, name, src_dir_fd=folder, dst_dir_fd=folder)
            on_failure.pop_all()
    except _NO_CACHE as error:
        _log.info("compiled code cannot be kept (%s); set CDNAZIP_CACHE to a folder of your own", error)


@contextlib.contextmanager
def _own_folder() -> Iterator[int]:
    """The cache folder or, if others own it or can write there, a folder for this user inside it."""
    import platformdirs

    path = Path(os.environ.get("CDNAZIP_CACHE") or platformdirs.user_cache_dir("cdnazip"))
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as opened:
        opened.callback(os.close, folder := os.open(path, _FOLDER))
        if not _is_private(folder):
            path /= f"user-{os.geteuid()}"
            path.mkdir(mode=0o700, exist_ok=True)
            opened.callback(os.close, folder := os.open(path, _FOLDER | os.O_NOFOLLOW))
            if not _is_private(folder):
                raise PermissionError(f"another user can write to {path}")
        yield folder


def _open_in(folder: int, name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=folder)


def _is_private(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
