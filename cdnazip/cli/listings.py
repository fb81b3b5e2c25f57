"""Files that list paths or regions."""

import codecs
import os
from pathlib import Path

from cdnazip.errors import InputError
from cdnazip.opening import open_chunks


def lines_of(file: Path) -> list[str]:
    """Those that are not blank. They may instead end in NULs, as `find -print0` has them."""
    with open_chunks(file) as (name, chunks):
        listing = b"".join(chunks)
    if listing.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{name} is in UTF-16; save it as UTF-8")
    if b"\0" in listing:
        return [os.fsdecode(line) for line in listing.split(b"\0") if line]
    return [os.fsdecode(line) for line in listing.removeprefix(codecs.BOM_UTF8).splitlines() if line.strip()]
