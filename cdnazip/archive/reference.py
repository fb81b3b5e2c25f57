"""Another genome that primes the model. An archive knows it by its bases alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from cdnazip.archive.container import ReferenceKey
from cdnazip.archive.streams.cutting import Cutter
from cdnazip.archive.streams.splitting import Splitter
from cdnazip.errors import ArchiveError, InputError
from cdnazip.kernels.simd import Array
from cdnazip.levels import MAX_BASES
from cdnazip.sequence.alphabet import Bases

MAX_REFERENCE_BASES = MAX_BASES - 100_000_000  # leaves room for a block
_PIECE_BYTES = 1 << 26


class Reference(NamedTuple):
    key: ReferenceKey
    bases: Bases
    path: Path | None


def read_reference(stream: object, path: Path | None) -> Reference:
    name, splitter = path.name if path else "", Splitter()
    pieces, count, is_dna = [], 0, False
    for content in _pieces(stream):
        split = splitter.split(content)
        pieces.append(split.bases)
        count, is_dna = count + len(split.bases), is_dna or split.worthwhile
        if count > MAX_REFERENCE_BASES:
            raise InputError(
                f"the reference {name} has over {MAX_REFERENCE_BASES:,} bases, which is the limit"
            )
    if not (count and is_dna):
        raise InputError(f"the reference {path or 'given'} holds no DNA")
    bases = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
    return Reference(ReferenceKey(name, count, xxhash.xxh3_64_digest(bases.data)), bases, path)


def matching_bases(key: ReferenceKey | None, reference: Reference | None) -> Bases | None:
    """The bases that an archive with this key needs."""
    if key is None:
        return None
    needed = f"the archive needs the reference {key.name or '(unnamed)'} ({key.bases:,} bases)"
    if reference is None:
        raise ArchiveError(f"{needed}; give it with --reference")
    if (reference.key.bases, reference.key.digest) != (key.bases, key.digest):
        raise ArchiveError(f"{needed}, and {reference.path or 'the one given'} has other bases")
    return reference.bases


def _pieces(stream: object) -> Iterator[Array]:
    cutter = Cutter(_PIECE_BYTES)
    yield from cutter.read(stream)
    yield cutter.rest()
