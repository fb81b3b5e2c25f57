"""What an archive holds, read from its tables without decoding anything."""

from collections import Counter
from typing import NamedTuple

from cdnazip.archive.container import ContainerReader, ReferenceKey, Source, Stream
from cdnazip.archive.limits import check_size
from cdnazip.levels import LEVEL_OF_RECIPE


class RecordInfo(NamedTuple):
    name: str
    length: int  # in letters, N and gaps included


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
    records: list[RecordInfo] | None = None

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
    container, headers = ContainerReader(source), {}
    streams: Counter[str] = Counter()
    blocks = size = general_size = bases = 0
    for header, block in container:
        headers[header] = True
        blocks, size, bases = blocks + 1, size + block.size, bases + block.bases
        check_size(size, max_size)
        if block.bases:
            streams["bases"] += len(block.payload)
        for part in block.parts:
            streams[part.stream.name.lower()] += len(part.stored)
            general_size += part.size if part.stream == Stream.CONTENT else 0
    streams["container"] = container.size - streams.total()
    levels = tuple(dict.fromkeys(LEVEL_OF_RECIPE[header.recipe] for header in headers))
    references = tuple(dict.fromkeys(header.reference for header in headers if header.reference))
    return ArchiveInfo(levels, references, blocks, container.size, size, general_size, bases, dict(streams))
