"""Removing the files that a collection has been verified to hold."""

# With many small files, making each Path would take longer than its system call.
# ruff: noqa: PTH106, PTH108, PTH114, PTH116

import contextlib
import logging
import os
from collections.abc import Sequence

from cdnazip.archive.collection.finding import Source
from cdnazip.archive.reference import BasesReader, Reference
from cdnazip.archive.sources import ONLY_CONTENT_IS_STORED, open_as_is, open_content
from cdnazip.errors import CdnazipError
from cdnazip.opening import is_compressed

_log = logging.getLogger("cdnazip")


def remove_sources(
    sources: Sequence[Source], reference: Reference | None, *, plain: bool, compressed: bool
) -> list[Exception]:
    """`plain` takes what can be restored byte for byte, and the folders that this empties. `compressed`
    takes the likes of x.gz. A file stays if removing it could lose something. Returns what went wrong.
    """
    errors: list[Exception] = []
    kept: dict[str, list[str]] = {}  # paths, by the reason
    files = [s for s in sources if not s.is_folder and (plain or (compressed and is_compressed(s.path)))]
    for source in sorted(files, key=lambda each: not os.path.islink(each.path)):  # a link before its target
        if not os.path.lexists(source.path):  # it was given under two names
            continue
        try:
            if reason := _reason_to_keep(source, reference, compressed):
                kept.setdefault(reason, []).append(source.path)
            elif source.has_changed():
                raise CdnazipError(
                    f"{source.path} is not removed, because it changed while it was being read"
                )
            else:
                os.unlink(source.path)
        except (CdnazipError, OSError) as error:
            errors.append(error)
    for reason, (first, *others) in kept.items():
        _log.warning("%s is kept%s: %s", first, f", as are {len(others):,} more" if others else "", reason)
    if plain:
        _remove_empty_folders(sources)
    return errors


def _reason_to_keep(source: Source, reference: Reference | None, compressed: bool) -> str | None:
    if source.is_behind_link:
        return "it is in a folder that a link leads to"
    if source.by_content and not compressed:
        return ONLY_CONTENT_IS_STORED
    if reference and _digest_of_bases(source) in reference.digests:
        return "it has the same bases as the reference, which the archive needs"
    return None


def _digest_of_bases(source: Source) -> bytes:
    reader = BasesReader()
    with (open_content if source.by_content else open_as_is)(source.path) as file:
        for _ in reader.read_all(file):
            pass
    return reader.digest.digest()


def _remove_empty_folders(sources: Sequence[Source]) -> None:
    here = os.stat(".")
    folders = [
        s for s in sources if s.is_folder and not (s.is_behind_link or os.path.samestat(s.status, here))
    ]
    for source in sorted(folders, key=lambda each: each.name, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(source.path)
