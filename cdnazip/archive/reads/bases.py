"""The BASES frame: new text, and the lengths and walks of the reads of the next few READS frames."""

from enum import IntFlag
from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import Cursor, damaged, number_bytes
from cdnazip.archive.reads.gathering import Pairing
from cdnazip.kernels.simd import Array
from cdnazip.levels import MAX_BASES
from cdnazip.sequence.packed import MARGIN, PackedText

MOST_BLOCK_BYTES = 1 << 29
_MOST_CHUNKS = 1 << 20


class Flags(IntFlag):
    OPENS_RUN = 1  # nothing before it is needed
    KEEPS_NO_TEXT = 2  # with OPENS_RUN: the run walks on the reference alone
    REFERENCE_PRIMES = 4


class Chunk(NamedTuple):
    """The bases of one block."""

    pairing: Pairing
    reads: int
    letters: int
    text: int  # how many of the frame's new bases it takes
    lengths: bytes
    walks: bytes


class BasesFrame(NamedTuple):
    first: int  # the number of its first chunk in the archive
    flags: Flags
    primer: int  # so many bases at the end of the run's own text prime the model of the new text
    chunks: list[Chunk]
    payload: bytes  # the new text

    @property
    def text(self) -> int:
        return sum(chunk.text for chunk in self.chunks)

    @property
    def base_bytes(self) -> int:
        return len(self.payload) + sum(len(chunk.walks) for chunk in self.chunks)

    def body(self) -> list[bytes]:
        numbers = [self.first, int(self.flags), self.primer, len(self.chunks)]
        for chunk in self.chunks:
            numbers += *chunk[:4], len(chunk.lengths), len(chunk.walks)
        stored = (each for chunk in self.chunks for each in (chunk.lengths, chunk.walks))
        return [b"".join(map(number_bytes, numbers)), *stored, self.payload]


def read_bases_frame(body: bytes) -> BasesFrame:
    cursor = Cursor(body)
    first, flags = cursor.number(1 << 40), Flags(cursor.number(sum(Flags), "a frame's flags"))
    primer, count = cursor.number(MAX_BASES, "a primer"), cursor.number(_MOST_CHUNKS, "a number of blocks")
    limits = max(Pairing), MOST_BLOCK_BYTES, MOST_BLOCK_BYTES // 2, MAX_BASES, len(body), len(body)
    rows = [[cursor.number(most, "a size of some reads") for most in limits] for _ in range(count)]
    chunks = [
        Chunk(Pairing(pairing), reads, letters, text, cursor.take(lengths), cursor.take(walks))
        for pairing, reads, letters, text, lengths, walks in rows
    ]
    return BasesFrame(first, flags, primer, chunks, body[cursor.position :])


def primer_of(text: PackedText, given: int, end: int, flags: Flags, primer: int, bases: int) -> Array | None:
    """What the model reads before `bases` new ones. Up to `end`, the text has `given` of a reference."""
    reference = given if flags & Flags.REFERENCE_PRIMES else 0
    if primer > end - MARGIN - given or reference + primer + bases > MAX_BASES:
        raise damaged("the primer of its reads does not fit their text")
    if not (reference and primer):
        start, count = (MARGIN, reference) if reference else (end - primer, primer)
        return text.bases(start, start + count) if count else None
    return np.concatenate([text.bases(MARGIN, MARGIN + reference), text.bases(end - primer, end)])
