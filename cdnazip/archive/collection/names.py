"""Members' names: made from paths, checked before they become paths, and chosen by patterns."""

import fnmatch
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from cdnazip.errors import InputError
from cdnazip.opening import is_compressed
from cdnazip.outputs import StrPath

_ABOVE = re.compile(r"/+|(?:\.\.(?:/|\Z))+|\.\Z")
_WILDCARD = re.compile(r"[*?[]")


def member_name(path: StrPath) -> str:
    """As tar has it, without a leading / or ../. It is empty for the likes of "."."""
    name = posixpath.normpath(os.fspath(path))
    return name[above.end() :] if (above := _ABOVE.match(name)) else name


def decompressed_name(name: str) -> str | None:
    """x.fa for x.fa.gz."""
    shorter = name.rpartition(".")[0]
    return shorter if is_compressed(name) and is_safe(shorter) else None


def is_safe(name: str) -> bool:
    """Whether it names something inside the folder that it is joined to."""
    return {"", ".", ".."}.isdisjoint(name.split("/"))


def parents_of(name: str) -> Iterable[str]:
    while name := name.rpartition("/")[0]:
        yield name


def folders_above(names: Iterable[str]) -> set[str]:
    nearest = {name.rpartition("/")[0] for name in names} - {""}
    return nearest.union(*map(parents_of, nearest))


def choose_names(names: Sequence[str], patterns: Iterable[StrPath]) -> set[str]:
    """Each pattern is a name, a folder, or else a glob. One that matches nothing is refused."""
    ordered, chosen = sorted(names), set()

    def between(first: str, stop: str) -> list[str]:
        return ordered[bisect_left(ordered, first) : bisect_left(ordered, stop)]

    def at_or_under(name: str) -> list[str]:
        return between(name, name + "\0") + between(name + "/", name + "0") if name else ordered

    for pattern in (os.fspath(each) for each in patterns):
        name = member_name(pattern)
        found = at_or_under(name) if pattern else []
        if not found and (shorter := decompressed_name(name)):
            found = between(shorter, shorter + "\0")
        if not found and _WILDCARD.search(name):
            found = fnmatch.filter(ordered, name) + fnmatch.filter(ordered, name + "/*")
        if not found:
            raise no_member(pattern, ordered)
        chosen.update(found)
    return chosen


def no_member(name: str, names: Iterable[str]) -> InputError:
    near = next((each for each in names if each.endswith("/" + name)), None)
    hint = f"did you mean {near}?" if near else "`info --members` lists the names"
    return InputError(f"there is no member {name}; {hint}")
