import shutil
import subprocess

import pytest

import cdnazip
from cdnazip.archive import blocks
from tests.archive import samples
from tests.archive.samples import HUMHBB, LAMBDA, fasta

FIRST = samples.soft_masked(samples.replaced(HUMHBB[:9000], 30, b"NRY-*"), 9)
GENOME = b"".join(
    [
        fasta(FIRST, b"one first\tof all", 70),
        fasta(LAMBDA[:130], b" two"),
        fasta(b"N" * 500 + LAMBDA[:4000], b"HLA:01:02", 4500),
        fasta(LAMBDA[:50], b"two again"),
        fasta(LAMBDA[50:70], b"two:1-9"),
        samples.PROTEIN[:700] + b"\n",
    ]
)
REGIONS = [
    *(
        "one",
        "two",
        "one:1-1",
        "one:60-1,300",
        "one:8990",
        "one:8990-",
        "one:-61",
        "one:8000-99999",
        "one:9001",
    ),
    *(
        "one:1k-1.2k",
        "one:1e3-1100",
        "one:0-5",
        "one:",
        "HLA:01:02",
        "HLA:01:02:490-620",
        "{two}:1-9",
        "{two:1-9}",
    ),
    *("protein1:5-99", "one:5-9", "one:5-9"),
]


def compressed(content, block_size=None):
    return cdnazip.compress(content, level="fast", block_size=block_size)


@pytest.mark.skipif(not shutil.which("samtools"), reason="no samtools")
@pytest.mark.parametrize(
    ("content", "block_size", "regions"),
    [
        (GENOME, None, REGIONS),
        (GENOME, 1000, REGIONS),
        (GENOME.replace(b"\n", b"\r\n"), 71, REGIONS),
        (samples.PROTEIN, 1000, ["protein19", "protein3:7-250"]),
        (samples.fastq(40), 700, ["run7.40", "run7.3:5-70"]),
    ],
    ids=["one block", "blocks", "crlf", "protein", "fastq"],
)
def test_it_prints_what_samtools_prints(program, content, block_size, regions):
    (program.folder / "x").write_bytes(content)
    (program.folder / "x.cdz").write_bytes(compressed(content, block_size))
    expected = subprocess.run(
        ["samtools", "faidx", program.folder / "x", *regions], capture_output=True, check=True
    )
    assert program("extract", "x.cdz", *regions).stdout == expected.stdout


def test_only_the_blocks_needed_are_decoded_and_each_once(monkeypatch):
    archive, decoded, decode = (
        compressed(fasta(LAMBDA, b"a") + fasta(HUMHBB, b"b"), 10_000),
        [],
        blocks.decode_block,
    )
    monkeypatch.setattr(
        blocks, "decode_block", lambda block, coding: decoded.append(block) or decode(block, coding)
    )
    excerpts = cdnazip.extract(archive, ["b:30001-30010", "a:1-5", "b:30101-30110", "a:6-9"])
    assert [each.sequence.encode() for each in excerpts] == [
        HUMHBB[30000:30010],
        LAMBDA[:5],
        HUMHBB[30100:30110],
        LAMBDA[5:9],
    ]
    assert len(decoded) == 2


@pytest.mark.parametrize(
    ("region", "message"),
    [("three", "no record"), ("one:x", "no record"), ("one:9-3", "ends before"), ("two:1-9", "ambiguous")],
)
def test_a_bad_region_is_refused(region, message):
    with pytest.raises(cdnazip.InputError, match=message):
        cdnazip.extract(compressed(GENOME), region)


def test_damage_after_the_region_is_reported():
    with pytest.raises(cdnazip.ArchiveError):
        cdnazip.extract(compressed(GENOME, 1000)[:-1], "one:1-5")


@pytest.mark.parametrize("block_size", [None, 16, 333])
def test_records_are_listed_without_decoding_bases(monkeypatch, block_size):
    content = b"\xef\xbb\xbf>a_name_longer_than_a_block x\n;note\nAC GT\n\nNN\n>\n>b\xff\n" + samples.wrap(
        LAMBDA[:200]
    )
    archive = compressed(content + samples.embl(LAMBDA[:130]) + samples.fastq(1) + b">end", block_size)
    monkeypatch.setattr("cdnazip.engines.seeded.SeededEngine.decode", None)
    read = ("run7.1", len(samples.fastq(1).split(b"\n")[1]))
    expected = [
        ("a_name_longer_than_a_block", 6),
        ("", 0),
        ("b\udcff", 200),
        ("X56734.1", 130),
        read,
        ("end", 0),
    ]
    assert cdnazip.info(archive, records=True).records == expected


def test_genbank_records_have_regions_too():
    (excerpt,) = cdnazip.extract(compressed(samples.HUMHBB_GENBANK, 30_000), "HUMHBB:20001-50000")
    assert excerpt.sequence.encode() == HUMHBB[20_000:50_000]


def test_seekable_makes_blocks():
    archive = cdnazip.compress(b"N" * 40_000_000, level="fast", seekable=True)
    assert cdnazip.info(archive).blocks == 2
