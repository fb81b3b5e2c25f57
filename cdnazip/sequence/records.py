"""Sequences in memory: one `Record`, or many end to end as `Records`.

Only letters with a code are stored. A stretch is a run of them with nothing skipped in between, and
knowing where each stretch lay is enough to give every base its original coordinate:

    letters            A C N N N G T A        length             8
    bases              0 1       2 3 0        stretch_offsets    0 2 5
                                              stretch_positions  0 5
"""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cdnazip.sequence.alphabet import DNA, Alphabet, Bases
from cdnazip.sequence.names import decode, header_names

Offsets = NDArray[np.int64]
Text = tuple[Bases, Offsets]  # pieces end to end, and where each starts and the last ends


class Span(NamedTuple):
    """Original coordinates, from 0, with the end excluded."""

    start: int
    end: int
    reverse: bool = False


class Feature(NamedTuple):
    kind: Literal["CDS", "exon"]
    name: str
    parts: tuple[Span, ...]  # the exons of one CDS or transcript, in the order in which they are read
    phase: int | None = 0  # bases before the first whole codon; None if a part lies in another record


@dataclass(frozen=True, eq=False)
class Record:
    name: str  # the header's first word
    header: str
    bases: Bases
    length: int  # in original coordinates, skipped letters included
    stretch_offsets: Offsets  # [stretch + 1], into `bases`
    stretch_positions: Offsets  # [stretch], the original coordinate of its first base
    features: tuple[Feature, ...] = ()
    alphabet: Alphabet = DNA

    @property
    def skipped(self) -> int:
        return self.length - len(self.bases)

    def positions(self, indices: ArrayLike) -> Offsets:
        """The original coordinate of each of `bases[indices]`."""
        indices = np.asarray(indices, np.int64)
        stretch = np.searchsorted(self.stretch_offsets, indices, "right") - 1
        return self.stretch_positions[stretch] + indices - self.stretch_offsets[stretch]

    def bases_before(self, positions: ArrayLike) -> Offsets:
        """How many bases lie before each original coordinate: the inverse of `positions`."""
        positions = np.asarray(positions, np.int64)
        if not len(self.bases):
            return np.zeros_like(positions)
        stretch = np.maximum(np.searchsorted(self.stretch_positions, positions, "right") - 1, 0)
        start, end = self.stretch_offsets[stretch], self.stretch_offsets[stretch + 1]
        return np.clip(start + positions - self.stretch_positions[stretch], start, end)


@dataclass(frozen=True, eq=False)
class Records:
    """Records end to end, with no Python object for each. Indexing and iterating give a `Record`."""

    source: str  # the path as it was given, "stdin" or "sequence"
    header_lines: bytes  # each header and a newline
    bases: Bases
    offsets: Offsets  # [record + 1], into `bases`
    lengths: Offsets  # [record], in original coordinates
    stretch_offsets: Offsets  # [stretch + 1], into `bases`; no stretch crosses records
    stretch_positions: Offsets  # [stretch], within its record
    features: Sequence[tuple[Feature, ...]] = ()  # [record], or empty if the source has none
    alphabet: Alphabet = DNA
    resumed: int | None = None  # if the first record began in earlier batches, its letters in those

    @cached_property
    def headers(self) -> list[str]:
        lines = decode(self.header_lines).split("\n")
        return [line.strip(string.whitespace) for line in lines[:-1]]

    @cached_property
    def names(self) -> list[str]:
        return header_names(decode(self.header_lines))

    @property
    def skipped(self) -> int:
        return int(self.lengths.sum()) - (self.resumed or 0) - len(self.bases)

    @cached_property
    def _first_stretches(self) -> Offsets:
        return np.searchsorted(self.stretch_offsets, self.offsets)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Record:
        index = range(len(self))[index]
        start, end = self.offsets[index : index + 2].tolist()
        first, last = self._first_stretches[index : index + 2].tolist()
        return Record(
            self.names[index],
            self.headers[index],
            self.bases[start:end],
            int(self.lengths[index]),
            self.stretch_offsets[first : last + 1] - start,
            self.stretch_positions[first:last],
            self.features[index] if self.features else (),
            self.alphabet,
        )

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(len(self)))


def offsets_of(lengths: ArrayLike) -> Offsets:
    """Where pieces of these lengths start when laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate(pieces: Sequence[Bases]) -> Text:
    bases = np.concatenate(pieces) if len(pieces) else np.empty(0, np.uint8)
    return bases, offsets_of([len(piece) for piece in pieces])


def take_pieces(text: Text, chosen: NDArray[np.bool_]) -> Text:
    bases, offsets = text
    sizes = np.diff(offsets)
    return bases[chosen.repeat(sizes)], offsets_of(sizes[chosen])


def cut_pieces(offsets: Offsets, longest: int) -> Offsets:
    """The offsets after each piece is cut at every `longest` bases. Empty pieces vanish."""
    cuts = -(-np.diff(offsets) // longest)
    ranks = np.arange(cuts.sum()) - offsets_of(cuts)[:-1].repeat(cuts)
    return np.append(offsets[:-1].repeat(cuts) + ranks * longest, offsets[-1])


def join(batches: Sequence[Records]) -> Records:
    if len(batches) == 1:
        return batches[0]
    annotated = any(batch.features for batch in batches)
    return Records(
        batches[0].source,
        b"".join(batch.header_lines for batch in batches),
        np.concatenate([batch.bases for batch in batches]),
        offsets_of(np.concatenate([np.diff(batch.offsets) for batch in batches])),
        np.concatenate([batch.lengths for batch in batches]),
        offsets_of(np.concatenate([np.diff(batch.stretch_offsets) for batch in batches])),
        np.concatenate([batch.stretch_positions for batch in batches]),
        [each for batch in batches for each in batch.features or [()] * len(batch)] if annotated else (),
        batches[0].alphabet,
    )
