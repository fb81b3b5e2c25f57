"""Other genomes, whose bases need not be stored again. An archive knows them by their bases alone."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from cdnazip.archive.container import MAX_REFERENCE_BASES, ReferenceKey
from cdnazip.archive.streams.cutting import Cutter
from cdnazip.archive.streams.splitting import Split, Splitter
from cdnazip.errors import ArchiveError, InputError
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.packed import MARGIN, WORD, PackedText

_PIECE_BYTES = 1 << 26


class MissingReferenceError(ArchiveError):
    """An archive needs one, and none was given."""


class Reference:
    def __init__(
        self, key: ReferenceKey, text: PackedText, paths: tuple[Path, ...], digests: frozenset[bytes]
    ) -> None:
        """`text` starts with its bases. `digests` are of those, and of each that it was joined from."""
        self.key, self.text, self.paths, self.digests = key, text, paths, digests
        self._beginnings: dict[int, Reference] = {}

    @cached_property
    def bases(self) -> Bases:
        return self.text.bases(MARGIN, MARGIN + self.key.bases)

    def stretches(self, count: int | None = None) -> Iterator[Bases]:
        """Its first `count` bases or all, a few million at a time."""
        stop = MARGIN + (self.key.bases if count is None else count)
        return (self.text.bases(at, min(at + _PIECE_BYTES, stop)) for at in range(MARGIN, stop, _PIECE_BYTES))

    def beginning(self, count: int) -> "Reference":
        if count >= self.key.bases:
            return self
        if count not in self._beginnings:
            key = self.key._replace(bases=count, digest=_digest(self.stretches(count)))
            self._beginnings[count] = Reference(key, self.text, self.paths, self.digests | {key.digest})
        return self._beginnings[count]


class BasesReader:
    """Finds the bases of one file as a reference has them, and their digest."""

    def __init__(self) -> None:
        self._cutter, self._splitter, self.digest = Cutter(_PIECE_BYTES), Splitter(), xxhash.xxh3_64()

    def read(self, stream: Any) -> Iterator[Split]:
        """More of the file."""
        return map(self._split, self._cutter.read(stream))

    def finish(self) -> Split:
        return self._split(self._cutter.rest())

    def read_all(self, stream: Any) -> Iterator[Split]:
        yield from self.read(stream)
        yield self.finish()

    def _split(self, content: Any) -> Split:
        split = self._splitter.split(content)
        self.digest.update(split.bases.data)
        return split


def read_reference(files: Iterable[Any], path: Path | None) -> Reference:
    """From one binary file, or a collection's members in turn."""
    name, text, is_dna, digests = path.name if path else "", PackedText(), False, []
    for file in files:
        reader = BasesReader()
        for split in reader.read_all(file):
            _check_length(name, len(text) + len(split.bases))
            text.append(split.bases)
            is_dna |= split.worthwhile
        digests.append(reader.digest.digest())
    if not (len(text) and is_dna):
        raise InputError(f"the reference {path or 'given'} holds no DNA")
    return _finished(name, text, (path,) if path else (), digests[0] if len(digests) == 1 else None)


def join_references(references: Sequence[Reference]) -> Reference:
    """Their bases end to end."""
    if len(references) == 1:
        return references[0]
    name, text = " + ".join(each.key.name or "(unnamed)" for each in references), PackedText()
    _check_length(name, count := sum(each.key.bases for each in references))
    text.reserve(count)
    for each in references:
        for bases in each.stretches():
            text.append(bases)
    joined = _finished(name, text, tuple(path for each in references for path in each.paths), None)
    joined.digests = joined.digests.union(*(each.digests for each in references))
    return joined


def _check_length(name: str, count: int) -> None:
    if count > MAX_REFERENCE_BASES:
        raise InputError(f"the reference {name} has over {MAX_REFERENCE_BASES:,} bases, which is the limit")


def _digest(stretches: Iterable[Bases]) -> bytes:
    digest = xxhash.xxh3_64()
    for bases in stretches:
        digest.update(bases.data)
    return digest.digest()


def _finished(name: str, text: PackedText, paths: tuple[Path, ...], digest: bytes | None) -> Reference:
    reference = Reference(ReferenceKey(name, len(text), b""), text, paths, frozenset())
    reference.key = reference.key._replace(digest=digest or _digest(reference.stretches()))
    reference.digests = frozenset({reference.key.digest})
    return reference


def matching_reference(key: ReferenceKey | None, reference: Reference | None) -> Reference | None:
    """What an archive with this key needs. It is the start of the one given, which may have grown since."""
    if key is None:
        return None
    needed = f"the archive needs the reference {key.name or '(unnamed)'} ({key.bases:,} bases)"
    if reference is None:
        raise MissingReferenceError(f"{needed}; give it with --reference")
    found = reference.beginning(key.bases)
    if (found.key.bases, found.key.digest) != (key.bases, key.digest):
        given = " + ".join(map(str, reference.paths)) or "the one given"
        raise ArchiveError(f"{needed}, and {given} has other bases")
    return found


def starting_text(reference: Reference | None) -> PackedText:
    """A text of the reference's bases that may be added to."""
    if reference is None:
        return PackedText()
    text = copy.copy(reference.text)
    text.end = MARGIN + reference.key.bases
    text.words = text.words[: text.end // WORD + 1]
    text.reserve(0)  # which copies them
    text.words[text.end // WORD] &= (1 << 2 * (text.end % WORD)) - 1
    return text
