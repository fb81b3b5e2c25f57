"""The .cdz container of docs/format.md: headers and blocks, and version 1's running checksum."""

import io
import zlib
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple, Protocol

from cdnazip.errors import ArchiveError
from cdnazip.levels import LEVEL_OF_RECIPE, MAX_BASES

MAGIC = b"\x89CDZ"
BLOCKS_VERSION, FRAMES_VERSION = 1, 2
MAX_REFERENCE_BASES = 60_000_000_000  # in version 2
MAX_BLOCK_BYTES = MAX_BASES
MAX_PARTS = 4096
MAX_NAME_BYTES = 255
DIGEST_BYTES = 8
STREAM_ALLOWANCE = 4096  # a stream holds at most this many bytes more than its block's content

_HAS_REFERENCE, _IS_COLLECTION = 1, 2
_LONGEST_PRIMER = MAX_BASES - 100_000_000  # leaves room for a block
_READ_BYTES = 1 << 24  # a damaged length must not allocate what the file does not hold
_TOO_NEW = "made by a newer version of cdnazip, or damaged"


class Stream(IntEnum):
    CONTENT = 0
    LAYOUT = 1
    TEXT = 2
    SPELLING = 3
    RUN_PLACES = 4
    RUN_LENGTHS = 5
    RUN_LETTERS = 6
    QUALITIES = 7
    RUNS = 8


class Codec(IntEnum):
    STORED = 0
    DEFLATE = 1
    LZMA2 = 2
    ZSTD = 3
    COLUMNS = 4
    QUALITY_MODEL = 5
    NAME_MODEL = 6
    GAP_MODEL = 7


class Part(NamedTuple):
    """A stream is its parts end to end."""

    stream: Stream
    codec: Codec
    size: int  # once decoded
    stored: bytes


class ReferenceKey(NamedTuple):
    name: str
    bases: int
    digest: bytes


class Header(NamedTuple):
    recipe: int
    reference: ReferenceKey | None
    version: int = BLOCKS_VERSION
    is_collection: bool = False


class Block(NamedTuple):
    size: int  # of its content
    digest: bytes  # of its content
    bases: int
    payload: bytes  # the coded bases
    parts: list[Part]
    last: bool


class Source(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Sink(Protocol):
    def write(self, data: bytes | memoryview, /) -> object:
        """Takes all of it, or fails."""


def primes_blocks(key: ReferenceKey) -> bool:
    """Whether the level's own model can read all of it before a block. A longer one serves only walks."""
    return key.bases <= _LONGEST_PRIMER


def damaged(cause: str) -> ArchiveError:
    return ArchiveError(f"the archive is damaged: {cause}")


def number_bytes(value: int) -> bytes:
    """LEB128."""
    if value < 128:
        return bytes((value,))
    groups = [value >> shift & 127 | 128 for shift in range(0, value.bit_length() or 1, 7)]
    groups[-1] &= 127
    return bytes(groups)


def header_bytes(header: Header) -> bytes:
    flags = _HAS_REFERENCE * bool(header.reference) + _IS_COLLECTION * header.is_collection
    stored = MAGIC + bytes([header.version]) + number_bytes(header.recipe * 4 + flags)
    if key := header.reference:
        name = key.name.encode(errors="replace")[:MAX_NAME_BYTES]
        stored += key.digest + number_bytes(key.bases) + bytes([len(name)]) + name
    return stored


def block_bytes(block: Block) -> list[bytes]:
    """All but the checksum, in pieces."""
    numbers = [len(block.parts) * 2 + block.last, block.bases, block.size - block.bases]
    if block.bases:
        numbers.append(len(block.payload))
    for part in block.parts:
        numbers += part.stream * 16 + part.codec, len(part.stored)
        if part.codec != Codec.STORED:
            numbers.append(part.size)
    table = b"".join(map(number_bytes, numbers)) + block.digest
    return [table, block.payload, *(part.stored for part in block.parts)]


class ContainerWriter:
    """Writes version 1."""

    def __init__(self, sink: Sink, header: Header) -> None:
        self._sink, self._checksum = sink, 0
        self.size = 0
        self._header = header_bytes(header)  # held back, so that an early failure writes nothing

    def write(self, block: Block) -> None:
        for piece in (self._header, *block_bytes(block)):
            self._checksum = zlib.crc32(piece, self._checksum)
            self._put(piece)
        self._put(self._checksum.to_bytes(4, "little"))
        self._header = b""

    def _put(self, piece: bytes) -> None:
        if piece:
            self._sink.write(piece)
        self.size += len(piece)


class Cursor:
    """Reads fields, and sums what it reads."""

    def __init__(self, source: Source | bytes) -> None:
        self._source = io.BytesIO(source) if isinstance(source, bytes) else source
        self.position = self.checksum = 0
        self._returned = io.BytesIO()

    def put_back(self, data: bytes) -> None:
        """The last bytes read are to be read again. The checksum loses its meaning."""
        self._returned, self.position = io.BytesIO(data + self._returned.read()), self.position - len(data)

    def up_to(self, size: int) -> bytes:
        pieces = []
        while size and (piece := self._returned.read(size) or self._source.read(min(size, _READ_BYTES))):
            pieces.append(piece)
            size, self.position = size - len(piece), self.position + len(piece)
            self.checksum = zlib.crc32(piece, self.checksum)
        return b"".join(pieces)

    def take(self, size: int) -> bytes:
        if len(data := self.up_to(size)) < size:
            raise ArchiveError("the archive is truncated or damaged: it ends too soon")
        return data

    def number(self, most: int = 2**64 - 1, what: str = "a number") -> int:
        value = 0
        for shift in range(0, 64, 7):
            (byte,) = self.take(1)
            value |= (byte & 127) << shift
            if byte < 128:
                break
        if byte >= 128 or value > most:
            raise damaged(f"{what} is over the limit of {most:,}")
        return value


def read_header(cursor: Cursor) -> Header | None:
    """None at the end of a file that has had an archive. Starts the cursor's checksum afresh."""
    first, cursor.checksum = cursor.position == 0, 0
    magic = cursor.up_to(len(MAGIC))
    if not magic and not first:
        return None
    if not magic or not MAGIC.startswith(magic):
        raise ArchiveError("not a cdnazip archive") if first else damaged("other data follows its end")
    if (version := cursor.take(1)[0]) not in (BLOCKS_VERSION, FRAMES_VERSION):
        raise ArchiveError(f"the archive was {_TOO_NEW}: its format is {version}, not 1 or 2")
    recipe, flags = divmod(cursor.number(), 4)
    header = Header(recipe, None, version, bool(flags & _IS_COLLECTION))
    if recipe not in LEVEL_OF_RECIPE or (header.is_collection and version == BLOCKS_VERSION):
        raise ArchiveError(f"the archive was {_TOO_NEW}: it uses an unknown model or option")
    if not flags & _HAS_REFERENCE:
        return header
    most = MAX_BASES if version == BLOCKS_VERSION else MAX_REFERENCE_BASES
    digest, bases = cursor.take(DIGEST_BYTES), cursor.number(most, "the reference's length")
    name = cursor.take(cursor.take(1)[0]).decode(errors="replace")
    return header._replace(reference=ReferenceKey(name, bases, digest))


def read_block(cursor: Cursor, given: int, *, has_checksum: bool) -> Block:
    """`given` is the length of the reference that primes its model."""
    part_count, last = divmod(cursor.number(2 * MAX_PARTS + 1, "a block's number of parts"), 2)
    bases = cursor.number(MAX_BASES - given, "a block's number of bases")
    size = bases + cursor.number(MAX_BLOCK_BYTES - bases, "a block's size")
    most = size + STREAM_ALLOWANCE
    payload_size = cursor.number(4 * most, "the size of the coded bases") if bases else 0
    table = []
    for _ in range(part_count):
        stream, codec = divmod(cursor.number(), 16)
        stored_size = cursor.number(4 * most, "a part's size")
        decoded_size = stored_size if codec == Codec.STORED else cursor.number(most, "a part's size")
        table.append((stream, codec, decoded_size, stored_size))
    if sum(row[2] for row in table) > 4 * most or sum(row[3] for row in table) > 8 * most:
        raise damaged("a block's streams are too large for its content")
    digest, payload = cursor.take(DIGEST_BYTES), cursor.take(payload_size)
    stored = [cursor.take(row[3]) for row in table]
    if has_checksum:
        checksum = cursor.checksum
        if int.from_bytes(cursor.take(4), "little") != checksum:
            raise damaged(f"the checksum of the block that ends at byte {cursor.position:,} is wrong")
        cursor.checksum = checksum  # a CRC run over its own value would forget all that came before
    try:
        parts = [
            Part(Stream(stream), Codec(codec), decoded_size, data)
            for (stream, codec, decoded_size, _), data in zip(table, stored, strict=True)
        ]
    except ValueError:
        raise ArchiveError("the archive was made by a newer version of cdnazip: unknown stream") from None
    return Block(size, digest, bases, payload, parts, bool(last))


def read_blocks(cursor: Cursor, header: Header) -> Iterator[Block]:
    """The rest of a version 1 archive, each block after its checksum has passed."""
    while True:
        block = read_block(cursor, header.reference.bases if header.reference else 0, has_checksum=True)
        yield block
        if block.last:
            return
