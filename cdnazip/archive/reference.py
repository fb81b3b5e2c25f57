"""Another genome that primes the model. An archive knows it by its bases alone."""

from collections.abc import Iterator, Sequence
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
    paths: tuple[Path, ...]  # of the files that it came from
    digests: frozenset[bytes]  # of its bases, and of those of each reference that it was joined from


def read_reference(stream: object, path: Path | None) -> Reference:
    name, splitter = path.name if path else "", Splitter()
    pieces, count, is_dna = [], 0, False
    for content in _pieces(stream):
        split = splitter.split(content)
        pieces.append(split.bases)
        count, is_dna = count + len(split.bases), is_dna or split.worthwhile
        _check_length(name, count)
    if not (count and is_dna):
        raise InputError(f"the reference {path or 'given'} holds no DNA")
    return _from_pieces(name, pieces, (path,) if path else (), frozenset())


def join_references(references: Sequence[Reference]) -> Reference:
    """Their bases end to end."""
    if len(references) == 1:
        return references[0]
    name = " + ".join(each.key.name or "(unnamed)" for each in references)
    _check_length(name, sum(each.key.bases for each in references))
    paths = tuple(path for each in references for path in each.paths)
    digests = frozenset(digest for each in references for digest in each.digests)
    return _from_pieces(name, [each.bases for each in references], paths, digests)


def _check_length(name: str, count: int) -> None:
    if count > MAX_REFERENCE_BASES:
        raise InputError(f"the reference {name} has over {MAX_REFERENCE_BASES:,} bases, which is the limit")


def _from_pieces(
    name: str, pieces: list[Bases], paths: tuple[Path, ...], digests: frozenset[bytes]
) -> Reference:
    bases = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
    key = ReferenceKey(name, len(bases), xxhash.xxh3_64_digest(bases.data))
    return Reference(key, bases, paths, digests | {key.digest})


def matching_bases(key: ReferenceKey | None, reference: Reference | None) -> Bases | None:
    """The bases that an archive with this key needs."""
    if key is None:
        return None
    needed = f"the archive needs the reference {key.name or '(unnamed)'} ({key.bases:,} bases)"
    if reference is None:
        raise ArchiveError(f"{needed}; give it with --reference")
    if (reference.key.bases, reference.key.digest) != (key.bases, key.digest):
        given = " + ".join(map(str, reference.paths)) or "the one given"
        raise ArchiveError(f"{needed}, and {given} has other bases")
    return reference.bases


def _pieces(stream: object) -> Iterator[Array]:
    cutter = Cutter(_PIECE_BYTES)
    yield from cutter.read(stream)
    yield cutter.rest()
