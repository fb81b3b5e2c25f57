"""From the paths that `pack` is given to the files and folders that it stores, and their names."""

# With many small files, making each Path would take longer than its system call.
# ruff: noqa: PTH114, PTH116

import fnmatch
import logging
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from cdnazip.archive.collection.names import decompressed_name, folders_above, member_name
from cdnazip.archive.linked.members import MAX_NAME_BYTES
from cdnazip.errors import InputError
from cdnazip.outputs import PARTIAL_NAMES, StrPath, has_changed

Identity = tuple[int, int]

_log = logging.getLogger("cdnazip")


class Source(NamedTuple):
    path: str
    name: str
    status: os.stat_result  # before the work, and of a link's target
    is_behind_link: bool  # whether a link to a folder leads to it
    by_content: bool = False  # whether it is decompressed, and its content stored

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    def as_it_is(self) -> "Source":
        """For a compressed file whose bytes must be stored after all, under its full name."""
        return self._replace(name=f"{self.name}.{self.path.rpartition('.')[2]}", by_content=False)

    def has_changed(self) -> bool:
        return not self.is_folder and has_changed(self.path, self.status)


def find_sources(paths: Iterable[StrPath], passed_over: Mapping[Identity | None, str]) -> list[Source]:
    """In the order given, each folder before what is in it. `passed_over` says what some files are."""
    found: dict[str, Source] = {}
    walker = _Walker()
    for path in paths:
        for source in walker.walk(os.fspath(path)):
            if role := passed_over.get(_identity(source.status)):
                _pass_over(source.path, f"it is {role}")
            elif (rival := found.setdefault(source.name, source)) is source:
                continue
            elif _identity(rival.status) != _identity(source.status) and not (
                rival.is_folder and source.is_folder
            ):
                raise InputError(f"{rival.path} and {source.path} would both be named {source.name}")
    found.pop("", None)
    taken = {*found, *folders_above(found)}
    return [_by_content(source, taken) for source in found.values()]


def check_names(files: Iterable[str], folders: Iterable[str]) -> None:
    """Refuse names that could not all be restored."""
    files, folders = set(files), set(folders)
    folders |= folders_above(files | folders)
    if clashes := files & folders:
        raise InputError(f"{min(clashes)} would be the name of both a file and a folder")
    for name in (*files, *folders):
        if 4 * len(name) > MAX_NAME_BYTES and len(os.fsencode(name)) > MAX_NAME_BYTES:
            raise InputError(
                f"the name {name[:100]}... has over {MAX_NAME_BYTES:,} bytes, which is the limit"
            )


def _by_content(source: Source, taken: set[str]) -> Source:
    if source.is_folder or not (shorter := decompressed_name(source.name)):
        return source
    if shorter in taken:
        _log.warning("%s is stored as it is, still compressed, since %s is there too", source.path, shorter)
        return source
    taken.add(shorter)
    return source._replace(name=shorter, by_content=True)


class _Walker:
    """Links are followed, since a collection of links to genomes would keep none of them."""

    def __init__(self) -> None:
        self._walked: set[tuple[str, Identity]] = set()
        self._linked_folders: set[Identity] = set()

    def walk(self, path: str) -> Iterator[Source]:
        status = os.stat(path)
        is_behind_link = stat.S_ISDIR(status.st_mode) and os.path.islink(path.rstrip("/"))
        top = Source(path, member_name(path), status, is_behind_link)
        if not (top.is_folder or stat.S_ISREG(top.status.st_mode)):
            raise InputError(f"{path} is not a regular file or a folder")
        stack = [top]
        while stack:
            yield (source := stack.pop())
            if source.is_folder and (key := (source.name, _identity(source.status))) not in self._walked:
                self._walked.add(key)
                stack += reversed(list(self._children(source)))

    def _children(self, folder: Source) -> Iterator[Source]:
        prefix = folder.name and folder.name + "/"
        for entry in sorted(os.scandir(folder.path), key=lambda entry: entry.name):
            if entry.name[0] == "." and fnmatch.fnmatchcase(entry.name, PARTIAL_NAMES):
                continue
            is_link = entry.is_symlink()
            if is_link and (reason := self._why_not_followed(entry.path, folder.path)):
                _pass_over(entry.path, reason)
            elif entry.is_file() or entry.is_dir():
                is_behind_link = folder.is_behind_link or (is_link and entry.is_dir())
                yield Source(entry.path, prefix + entry.name, entry.stat(), is_behind_link)
            else:
                _pass_over(entry.path, "it is not a regular file")

    def _why_not_followed(self, link: str, folder: str) -> str | None:
        try:
            status = os.stat(link)
        except PermissionError:
            raise
        except OSError:
            return "it is a link to nothing"
        if not stat.S_ISDIR(status.st_mode):
            return None
        target = os.path.realpath(link)
        if os.path.commonpath([target, os.path.realpath(folder)]) == target:
            return "it is a link to a folder that holds it"
        if _identity(status) in self._linked_folders:
            return "it is a link to a folder that another link has led to"
        self._linked_folders.add(_identity(status))
        return None


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def _pass_over(path: str, reason: str) -> None:
    _log.warning("%s is passed over: %s", path, reason)
