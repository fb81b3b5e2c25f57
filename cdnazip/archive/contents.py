"""Reads one or more archives of either version, end to end, as pieces. Nothing is decoded but names."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cdnazip.archive.container import (
    BLOCKS_VERSION,
    Cursor,
    Header,
    damaged,
    read_block,
    read_blocks,
    read_header,
)
from cdnazip.archive.linked.frames import Frame, Kind, read_frames
from cdnazip.archive.pieces import Piece, PlainPiece, primer_bases
from cdnazip.errors import ArchiveError, InputError

if TYPE_CHECKING:
    from cdnazip.archive.linked.members import Member
    from cdnazip.archive.linked.past import Past
    from cdnazip.archive.reads.past import ReadsPast
    from cdnazip.archive.reference import Reference


class Contents:
    """Iterate once. The attributes tell of what has been read so far.

    Content of over `max_size` bytes is refused, since a few bytes can claim gigabytes: in a file at once,
    and in a pipe at the block that goes over. With `salvage`, damage is added to `damage` instead of being
    raised, and the reading goes on where it can. Unless pieces are to be `decoded`, less is kept of them.
    """

    def __init__(
        self,
        source: Any,
        reference: Reference | None = None,
        max_size: int | None = None,
        *,
        salvage: bool = False,
        decoded: bool = True,
    ) -> None:
        if max_size is not None and max_size < 0:
            raise InputError(f"max_size must not be negative, and is {max_size}")
        self._reference, self._max_size, self._salvage = reference, max_size, salvage
        self._cursor, self._decoded = Cursor(source), decoded
        self._text_bases = self._read_bytes = 0
        self.headers: list[Header] = []
        self.members: dict[int, Member] = {}  # by their numbers, which run on through joined archives
        self.past: Past | None = None  # of the last version 2 archive
        self._reads: ReadsPast | None = None
        self.damage: list[ArchiveError] = []
        self.streams: Counter[str] = Counter()  # stored bytes
        self.content_size = self.bases = self._members_before = 0
        if max_size is not None and source.seekable():
            self._check_size(_claimed_size(source, max_size))

    @property
    def size(self) -> int:
        """The bytes of archive."""
        return self._cursor.position

    def __iter__(self) -> Iterator[Piece]:
        for piece in self._pieces():
            self.content_size, self.bases = self.content_size + piece.size, self.bases + piece.bases
            self._check_size(self.claimed_size)
            if piece.block.payload:
                self.streams["bases"] += len(piece.block.payload)
            for part in piece.block.parts:
                self.streams[part.stream.name.lower()] += len(part.stored)
            yield piece

    @property
    def claimed_size(self) -> int:
        """The content has at least as many bytes as there are new bases, and as its reads need."""
        return max(self.content_size, self._text_bases, self._read_bytes)

    def _check_size(self, size: int) -> None:
        if self._max_size is not None and size > self._max_size:
            raise ArchiveError(
                f"the archive holds at least {size:,} bytes, and --max-size is {self._max_size:,}"
            )

    def _note(self, error: ArchiveError) -> None:
        if not (self._salvage and self.headers):
            raise error
        self.damage.append(error)

    def _pieces(self) -> Iterator[Piece]:
        try:
            start = 0
            while header := read_header(self._cursor):
                self.headers.append(header)
                if header.version == BLOCKS_VERSION:
                    for block in read_blocks(self._cursor, header):
                        yield PlainPiece(header, block, self._reference)
                else:
                    yield from self._framed_pieces(header, start)
                start = self.size
        except ArchiveError as error:
            self._note(error)

    def _framed_pieces(self, header: Header, start: int) -> Iterator[Piece]:
        from cdnazip.archive.linked.past import Past

        past = self.past = Past(header, self._reference)
        self._reads = None
        for frame in read_frames(self._cursor, start):
            try:
                if isinstance(frame, ArchiveError):
                    raise frame
                piece = self._read_frame(past, frame)
            except ArchiveError as error:
                self._note(error)
            else:
                if piece:
                    yield piece
        self._members_before += past.member_count

    def _read_frame(self, past: Past, frame: Frame) -> Piece | None:
        from cdnazip.archive.linked.members import read_extents, read_members
        from cdnazip.archive.linked.past import WalkedPiece
        from cdnazip.archive.linked.text import read_text_frame

        cursor, header = Cursor(frame.body), past.header
        if frame.kind == Kind.END:
            past.size = frame.offset
        elif frame.kind == Kind.TEXT:
            text = read_text_frame(frame.body)
            past.text.add(text)
            self.streams["bases"] += len(text.payload)
            self._text_bases += text.bases
        elif frame.kind == Kind.BASES:
            self._read_bases(past, frame)
        elif frame.kind == Kind.MEMBERS:
            members = read_members(cursor)
            if not header.is_collection or min(members, default=-1) < past.member_count:
                raise damaged("a list of members is out of place")
            self.members |= {self._members_before + number: each for number, each in members.items()}
            past.member_count = max(members) + 1
            self.streams["members"] += len(frame.body)
        else:
            block = read_block(
                cursor, primer_bases(header) if frame.kind == Kind.PLAIN else 0, has_checksum=False
            )
            piece: Piece
            if frame.kind == Kind.READS:
                piece = self._reads_of(past).piece(block, cursor)
            elif frame.kind == Kind.WALKS:
                piece = WalkedPiece(past, block, cursor)
            else:
                piece = PlainPiece(header, block, self._reference)
            if header.is_collection:
                self.streams["members"] += len(frame.body) - cursor.position
                extents = read_extents(cursor, block.size)
                piece.extents = extents._replace(first=self._members_before + extents.first)
            return piece
        return None

    def _read_bases(self, past: Past, frame: Frame) -> None:
        from cdnazip.archive.reads.bases import read_bases_frame

        bases = read_bases_frame(frame.body)
        self._reads_of(past).add(bases)
        past.chunk_count = bases.first + len(bases.chunks)
        self.streams["bases"] += bases.base_bytes
        self.streams["layout"] += sum(len(chunk.lengths) for chunk in bases.chunks)
        self._text_bases += bases.text
        self._read_bytes += sum(max(2 * chunk.letters, chunk.reads // 2) for chunk in bases.chunks)

    def _reads_of(self, past: Past) -> ReadsPast:
        from cdnazip.archive.reads.past import ReadsPast

        self._reads = self._reads or ReadsPast(past.header, self._reference, decodes=self._decoded)
        return self._reads


def _claimed_size(source: Any, enough: int) -> int:
    start, contents = source.tell(), Contents(source, salvage=True, decoded=False)
    with contextlib.suppress(ArchiveError):  # decoding reports damage, once it has saved what precedes it
        for _ in contents:
            if contents.claimed_size > enough:
                break
    source.seek(start)
    return contents.claimed_size
