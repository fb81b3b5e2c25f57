"""A block that has been read and checked. `info` imports this, so the decoders are imported late."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from cdnazip.archive.container import BLOCKS_VERSION, Block, Header, Stream, primes_blocks
from cdnazip.progress import Progress

if TYPE_CHECKING:
    from cdnazip.archive.linked.members import Extents
    from cdnazip.archive.reference import Reference
    from cdnazip.kernels.simd import Array


class Piece(ABC):
    """Pieces may be decoded on several threads at once, if each is first marked `is_wanted`, in order.

    A piece that is not wanted by the time that a later one is decoded may be beyond decoding.
    """

    is_walked = False  # whether every line that does not start with ">" or ";" is stored as letters

    def __init__(self, header: Header, block: Block) -> None:
        self.header, self.block = header, block
        self.size, self.bases = block.size, block.bases
        self.extents: Extents | None = None  # in a collection
        self.is_wanted = False

    @property
    def stored_size(self) -> int:
        return len(self.block.payload) + sum(len(part.stored) for part in self.block.parts)

    @property
    def has_only_bases(self) -> bool:
        """Whether it is known to hold nothing but lines of bases."""
        return False

    @property
    @abstractmethod
    def footprint(self) -> int:
        """The bytes that its own model reads. Small pieces are decoded side by side."""

    @abstractmethod
    def decode(self, threads: int, progress: Progress) -> Array:
        """The content, checked, and followed by slack. `progress` is told of bytes of archive."""

    @abstractmethod
    def outline(self) -> Array:
        """As `decode`, but quick, since the bases and qualities are arbitrary. It needs no reference."""


class PlainPiece(Piece):
    """A block that shares nothing with the others."""

    def __init__(self, header: Header, block: Block, reference: Reference | None) -> None:
        super().__init__(header, block)
        self._reference = reference

    @property
    def has_only_bases(self) -> bool:
        return all(part.stream in (Stream.LAYOUT, Stream.SPELLING) for part in self.block.parts)

    @property
    def footprint(self) -> int:
        return self.size + primer_bases(self.header)

    def decode(self, threads: int, progress: Progress) -> Array:
        from cdnazip.archive.blocks import Coding, decode_block
        from cdnazip.archive.reference import matching_reference

        given, stored = None, self.stored_size
        if self.header.version == BLOCKS_VERSION or (self.bases and primer_bases(self.header)):
            reference = matching_reference(self.header.reference, self._reference)
            given = reference.bases if reference else None
        return decode_block(
            self.block, Coding(self.header.recipe, given, threads, lambda share: progress(share * stored))
        )

    def outline(self) -> Array:
        from cdnazip.archive.blocks import outline_block

        return outline_block(self.block)


def primer_bases(header: Header) -> int:
    """The bases of the reference that a plain block's model reads first."""
    key = header.reference
    return key.bases if key and (header.version == BLOCKS_VERSION or primes_blocks(key)) else 0
