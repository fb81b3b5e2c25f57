"""What an archive holds, read from its tables without decoding anything."""

from itertools import chain, islice
from typing import NamedTuple

from cdnazip.archive.container import ReferenceKey, Source, Stream
from cdnazip.archive.contents import Contents
from cdnazip.archive.pieces import Piece
from cdnazip.levels import LEVEL_OF_RECIPE


class RecordInfo(NamedTuple):
    name: str
    length: int  # in letters, N and gaps included


class MemberInfo(NamedTuple):
    name: str
    size: int
    mode: int  # the permissions
    mtime_ns: int
    cost: int  # roughly the bytes that it added to the archive, given the members before it

    @property
    def mtime(self) -> float:
        return self.mtime_ns / 1e9


class Excerpt(NamedTuple):
    region: str  # as it was asked for
    sequence: str  # letters as the file has them; shorter than asked if the record ends first


class ArchiveInfo(NamedTuple):
    """`levels` and `references` have several entries only for archives joined end to end."""

    levels: tuple[str, ...]
    references: tuple[ReferenceKey, ...]
    blocks: int
    archive_size: int
    content_size: int
    general_size: int  # the bytes of content that were not DNA, and went to a general-purpose compressor
    bases: int
    streams: dict[str, int]  # stored bytes, which add up to `archive_size`
    records: list[RecordInfo] | None = None  # in a collection, each is named NAME@MEMBER
    members: list[MemberInfo] | None = None  # the files of a collection

    @property
    def bits_per_base(self) -> float | None:
        """The bases' own cost, without names, layout, annotation or qualities."""
        return bits_per_base(self.streams.get("bases", 0), self.bases)

    @property
    def ratio(self) -> float:
        """How many times larger the content is than the whole archive."""
        return self.content_size / self.archive_size


def bits_per_base(base_bytes: int, bases: int) -> float | None:
    return 8 * base_bytes / bases if bases else None


def summarise(source: Source, max_size: int | None = None) -> ArchiveInfo:
    contents, members = Contents(source, max_size=max_size, decoded=False), None
    general_sizes: list[int] = []  # of each block

    def note(piece: Piece) -> Piece:
        general_sizes.append(sum(part.size for part in piece.block.parts if part.stream == Stream.CONTENT))
        return piece

    pieces = map(note, contents)
    first = list(islice(pieces, 1))
    if contents.headers[0].is_collection:
        from cdnazip.archive.collection.index import Index

        members = [entry.info for entry in Index(contents, chain(first, pieces)).files]
    for _ in pieces:
        pass
    streams = {**contents.streams, "container": contents.size - contents.streams.total()}
    levels = tuple(dict.fromkeys(LEVEL_OF_RECIPE[header.recipe] for header in contents.headers))
    sizes = contents.size, contents.content_size, sum(general_sizes)
    return ArchiveInfo(
        levels, references_of(contents), len(general_sizes), *sizes, contents.bases, streams, members=members
    )


def references_of(contents: Contents) -> tuple[ReferenceKey, ...]:
    return tuple(dict.fromkeys(header.reference for header in contents.headers if header.reference))
