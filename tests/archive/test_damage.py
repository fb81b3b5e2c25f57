"""No flip, cut or reordering of an archive passes."""

import io
import zlib
from itertools import pairwise

import pytest

import cdnazip
from cdnazip import ArchiveError
from cdnazip.archive.container import ContainerWriter, number_bytes
from cdnazip.archive.contents import Contents
from tests.archive import samples
from tests.archive.samples import blocks_of

CONTENT = samples.fasta(samples.LAMBDA[:500])


@pytest.fixture(scope="module")
def archive():
    return cdnazip.compress(CONTENT, level="fast", block_size=150)


def pieces(archive):
    """The header, then each block."""
    reader = Contents(io.BytesIO(archive))
    return [archive[start:stop] for start, stop in pairwise([0, 6, *(reader.size for _ in reader)])]


def test_every_truncation_is_reported(archive):
    for size in range(len(archive)):
        with pytest.raises(ArchiveError, match="truncated" if size else "not a cdnazip archive"):
            cdnazip.decompress(archive[:size], threads=1)


@pytest.mark.parametrize("reference", [None, samples.LAMBDA[:2000]], ids=["alone", "reference"])
def test_every_flipped_bit_is_reported(reference):
    archive = cdnazip.compress(CONTENT, level="fast", block_size=150, reference=reference)
    for bit in range(8 * len(archive)):
        flipped = bytearray(archive)
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ArchiveError):
            cdnazip.info(flipped)
        if bit % 37 == 0:
            with pytest.raises(ArchiveError):
                cdnazip.decompress(flipped, reference=reference)


@pytest.mark.parametrize(
    "order", [(0, 1, 3, 2, 4), (0, 1, 2, 4), (0, 2, 3, 4), (0, 1, 2, 2, 3, 4), (0, 1, 2, 3, 4, 4)]
)
def test_blocks_out_of_order_are_reported(archive, order):
    blocks = pieces(archive)
    assert len(blocks) == 5
    with pytest.raises(ArchiveError, match="damaged"):
        cdnazip.decompress(b"".join(blocks[index] for index in order))


def test_blocks_of_another_archive_are_reported(archive):
    other = cdnazip.compress(samples.fasta(samples.HUMHBB[:500]), level="fast", block_size=150)
    with pytest.raises(ArchiveError, match="checksum"):
        cdnazip.decompress(b"".join(pieces(archive)[:3] + pieces(other)[3:]))


def test_the_content_has_a_checksum_of_its_own():
    ((header, block),) = blocks_of(cdnazip.compress(CONTENT, level="fast"))
    forged = io.BytesIO()
    ContainerWriter(forged, header).write(
        block._replace(payload=block.payload[:50] + b"x" + block.payload[51:])
    )
    with pytest.raises(ArchiveError, match="checksum of the original"):
        cdnazip.decompress(forged.getvalue())


def test_data_after_the_end_is_reported(archive):
    with pytest.raises(ArchiveError, match="follows its end"):
        cdnazip.decompress(archive + b"\0")


@pytest.mark.parametrize("start", [b"\x89CDZ\x03\x04", b"\x89CDZ\x01\x7c", b"\x89CDZ\x01\x06"])
def test_a_newer_archive_says_so(archive, start):
    with pytest.raises(ArchiveError, match="newer version"):
        cdnazip.decompress(start + archive[6:])


def test_an_unknown_stream_says_that_it_is_newer():
    body = b"\x89CDZ\x01\x04" + bytes([3, 0, 1]) + number_bytes(9 * 16) + b"\x01" + bytes(8) + b"x"
    with pytest.raises(ArchiveError, match="newer version"):
        cdnazip.decompress(body + zlib.crc32(body).to_bytes(4, "little"))


@pytest.mark.parametrize(
    "numbers", [(1, 2**40), (1, 0, 2**31), (2**30,), (3, 0, 10, 2, 5, 2**33), (1, 2**70)]
)
def test_a_header_that_asks_for_too_much_is_refused_at_once(numbers):
    with pytest.raises(ArchiveError, match="over the limit of"):
        cdnazip.decompress(b"\x89CDZ\x01\x04" + b"".join(map(number_bytes, numbers)))


def test_blocks_before_the_damage_are_still_written(archive):
    saved = io.BytesIO()
    with pytest.raises(ArchiveError):
        cdnazip.decompress_file(io.BytesIO(archive[:-1]), saved)
    assert len(saved.getvalue()) > 300 and CONTENT.startswith(saved.getvalue())
