"""Which side streams get a model, and how hard the libraries try on the rest."""

import contextlib
import io
import random
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

import cdnazip
from cdnazip.archive import blocks
from cdnazip.archive.container import Codec, ContainerWriter, Stream
from cdnazip.archive.streams.packing import (
    Effort,
    efforts_within,
    pack,
    pack_bulk,
    pack_headers,
    pack_names,
    unpack,
)
from cdnazip.engines import mixing
from cdnazip.engines.gaps import engine as gaps_engine
from cdnazip.engines.names import engine as names_engine
from cdnazip.errors import CdnazipError
from tests.archive import samples
from tests.archive.golden import alignment
from tests.archive.samples import blocks_of
from tests.engines.test_known_answer import FLUSH_OPERANDS, FLUSH_RESULTS, arithmetic


def codecs(archive):
    return {part.codec for _, block in blocks_of(archive) for part in block.parts}


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("options", [{"level": "fast"}, {"level": "best"}, {"block_size": 50_000}])
def test_an_alignment_gets_both_models(ending, options):
    content = alignment().replace(b"\n", ending)
    archive = cdnazip.compress(content, **options)
    assert codecs(archive) >= {Codec.NAME_MODEL, Codec.GAP_MODEL}
    assert cdnazip.decompress(archive) == content
    assert [record.length for record in cdnazip.info(archive, records=True).records] == [400] * 300


def test_a_draft_genome_loads_neither_model(tmp_path):
    contigs = (
        b">NODE_%d\n%s\n" % (n, samples.LAMBDA[n : n + 1500] + b"NN" + b"ACGT" * 9) for n in range(200)
    )
    (path := tmp_path / "draft.fa").write_bytes(b"".join(contigs))
    program = (
        "import cdnazip, sys; cdnazip.decompress(cdnazip.compress(open(sys.argv[1], 'rb').read()));"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True).stdout
    assert "engines.seeded" in loaded
    assert "engines.names" not in loaded and "engines.gaps" not in loaded


@pytest.mark.parametrize("effort", Effort)
def test_names_are_never_larger_than_a_library_makes_them(effort):
    numbers = random.Random(0).choices(range(10**6), k=300)
    once = b"".join(b">r%d\n" % number for number in numbers)
    for content in (once, b">first\n" + once * 20):
        text = np.frombuffer(content, np.uint8)
        codec, stored = pack_names(text, effort, lambda _: None)
        assert codec == Codec.NAME_MODEL or content != once
        assert len(stored) <= len(pack(text, effort, lambda _: None)[1])
        assert unpack(codec, stored, len(text)).tobytes() == content


def test_damage_under_a_right_checksum_never_gives_wrong_bytes():
    content, chance = alignment(70), random.Random(0)
    ((header, block),) = blocks_of(cdnazip.compress(content, level="fast"))
    assert {part.codec for part in block.parts} >= {Codec.NAME_MODEL, Codec.GAP_MODEL}
    for _ in range(300):
        parts = list(block.parts)
        part = parts[at := chance.randrange(len(parts))]
        if part.stream == Stream.LAYOUT:
            part = part._replace(
                codec=Codec.STORED, stored=unpack(part.codec, part.stored, part.size).tobytes()
            )
        stored = bytearray(part.stored)
        stored[chance.randrange(len(stored))] = chance.randrange(256)
        faults = [{"stored": bytes(stored)}] * 3 + [{"size": chance.randrange(2 * part.size)}]
        faults += [{"stream": chance.choice(list(Stream))}, {"codec": chance.choice(list(Codec))}]
        parts[at], archive = part._replace(**chance.choice(faults)), io.BytesIO()
        ContainerWriter(archive, header).write(
            block._replace(parts=parts + parts[-1:] * (chance.random() < 0.1))
        )
        with contextlib.suppress(cdnazip.ArchiveError):
            assert cdnazip.decompress(archive.getvalue()) == content


def test_efforts_cover_the_stream_within_the_time():
    for size in (1, 63, *range(1000, 400_000, 777)):
        efforts = efforts_within(1e6, size)
        assert sum(count for _, count in efforts) == size and all(count > 0 for _, count in efforts)
        assert sum(effort.value * count for effort, count in efforts) <= max(1.02e6, 3 * size)


def test_the_size_of_other_content_has_no_cliff(monkeypatch):
    monkeypatch.setitem(blocks._PROSE_NS, "default", Effort.HEAVY.value * 150_000)
    chance = random.Random(0)
    table = b"".join(b"%d\t%d\tgene\t%.3f\n" % (n, n * 37, chance.random()) for n in range(20_000))
    shares = [len(cdnazip.compress(table[:size])) / size for size in range(140_000, 170_000, 3000)]
    assert all(after < 1.03 * before for before, after in pairwise(shares))
    assert len(pack(np.frombuffer(table[:155_000], np.uint8), Effort.MEDIUM, lambda _: None)[1]) > (
        1.1 * shares[5] * 155_000
    )


def test_flush_to_zero_changes_no_archive():
    usual = cdnazip.compress(alignment())
    with arithmetic(FLUSH_RESULTS | FLUSH_OPERANDS):
        assert cdnazip.compress(alignment()) == usual


@pytest.mark.parametrize("engine", [names_engine, gaps_engine])
def test_a_model_that_computes_something_else_writes_nothing(engine, monkeypatch):
    stretch, *others = mixing._tables()
    monkeypatch.setattr(mixing, "_tables", lambda: (stretch // 2, *others))
    for each in (names_engine, gaps_engine):
        monkeypatch.setattr(each._KNOWN_ANSWER, "_passed", set() if each is engine else {False})
    with pytest.raises(CdnazipError, match="self-test"):
        cdnazip.compress(alignment())


def test_two_efforts_do_not_store_a_repeat_twice():
    assert len(cdnazip.compress(samples.noise(20_000) * 50, level="fast")) < 21_000


def test_bulk_finds_repeats_from_many_megabytes_back():
    data = np.frombuffer(samples.noise(5_000_000) * 2, np.uint8)
    for effort in (Effort.LIGHT, Effort.MEDIUM):
        codec, stored = pack_bulk(data, effort, lambda _: None)
        assert len(stored) < 5_100_000 and np.array_equal(unpack(codec, stored, len(data)), data)


def test_what_is_compressed_already_is_spared_the_slowest_codec(monkeypatch):
    monkeypatch.delattr("lzma.LZMACompressor")
    content = samples.noise(1 << 20)
    assert cdnazip.decompress(cdnazip.compress(content)) == content


def test_headers_of_words_get_the_model_where_there_is_time():
    chance = random.Random(0)
    words = [bytes(chance.choices(b"aeiostnrl", k=30)) for _ in range(300)]
    lines = b"".join(b">g%05d %s %s\n" % (n, words[n % 300], words[n * 7 % 299]) for n in range(2000))
    text = np.frombuffer(lines, np.uint8)
    hurried, patient = (pack_headers(text, 0, nanoseconds) for nanoseconds in (0, 1e9))
    assert (hurried[0], patient[0]) == (Codec.ZSTD, Codec.NAME_MODEL) and len(patient[1]) < len(hurried[1])
