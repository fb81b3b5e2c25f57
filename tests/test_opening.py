import bz2
import gzip
import io
import lzma
import random

import pytest
from Bio import bgzf

import cdnazip
from cdnazip import InputError, opening
from cdnazip.archive.decoding import open_decoded
from cdnazip.archive.streams.packing import _zstd

TEXT = b">a\n" + bytes(random.Random(0).choices(b"ACGT", k=150_000)) + b"\n"
SKIPPABLE_FRAME = b"\x5e\x2a\x4d\x18\x03\0\0\0abc"
MARKER_BYTES = 28


def bgzip(data):
    packed = io.BytesIO()
    packed.close = lambda: None
    with bgzf.BgzfWriter(fileobj=packed) as file:
        file.write(data)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bgz": bgzip,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": _zstd().compress,
}


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(3)


def content(file):
    with open_decoded(io.BytesIO(file) if isinstance(file, bytes) else file) as (_, chunks):
        return b"".join(chunks)


@pytest.mark.parametrize("suffix", PACKERS)
def test_every_stream_is_unpacked_wherever_the_reads_end(suffix, monkeypatch):
    pack = PACKERS[suffix]
    assert content(pack(TEXT) + pack(b"") + pack(TEXT * 8)) == TEXT * 9
    packed = pack(TEXT[:20_000]) * 2
    monkeypatch.setattr(opening, "CHUNK_BYTES", 1000)
    assert content(Trickle(packed)) == TEXT[:20_000] * 2
    for size in range(len(packed) // 2 - 12, len(packed) // 2 + 24):
        monkeypatch.setattr(opening, "_FEED_BYTES", size)
        assert content(packed) == TEXT[:20_000] * 2


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_damaged_or_cut_later_stream_is_refused(suffix):
    whole = PACKERS[suffix](TEXT[:300])
    flipped = [whole[:at] + bytes([whole[at] ^ 64]) + whole[at + 1 :] for at in range(3)]
    for second in flipped + [whole[:size] for size in range(1, len(whole))]:
        with pytest.raises(InputError, match="cannot be decompressed"):
            content(whole + second)


def test_valid_padding_and_skippable_frames():
    xz = lzma.compress(TEXT)
    assert content(xz + bytes(4) + xz + bytes(400_000)) == TEXT * 2
    assert content(gzip.compress(TEXT) + bytes(511)) == TEXT
    assert content(SKIPPABLE_FRAME + PACKERS["zst"](TEXT) + SKIPPABLE_FRAME) == TEXT
    with pytest.raises(InputError, match="zero bytes"):
        content(xz + bytes(3) + xz)


def test_bgzf_needs_its_end_marker(tmp_path):
    (tmp_path / "x.fa.gz").write_bytes(bgzip(TEXT)[:-MARKER_BYTES])
    for reader in (content, cdnazip.compress_file):
        with pytest.raises(InputError, match=r"x\.fa\.gz.*end-of-file marker"):
            reader(tmp_path / "x.fa.gz")
    assert content(bgzip(TEXT) + gzip.compress(TEXT)) == TEXT * 2


def test_a_bgz_file_is_stored_as_its_content(tmp_path):
    (tmp_path / "x.fa.bgz").write_bytes(bgzip(TEXT))
    assert cdnazip.compress_file(tmp_path / "x.fa.bgz", level="fast").output == tmp_path / "x.fa.cdz"
    assert content(tmp_path / "x.fa.cdz") == TEXT
