"""Files as people have them come back exactly, and their oddities cost next to nothing."""

import gzip
import io
import lzma

import pytest

import cdnazip
from tests.archive import samples
from tests.archive.samples import DNA, SHARED, fasta, wrap

CLEAN = fasta()
HEADER = samples.drawn_from(bytes(set(range(256)) - {10}), 50_000) * 40


def stored(content, **options):
    archive = cdnazip.compress(content, level="fast", **options)
    assert cdnazip.decompress(archive) == content
    return cdnazip.info(archive)


def xz(data):
    return len(lzma.compress(data, preset=6))


def added_information(letters):
    return xz(bytes(new if new != old else 0 for new, old in zip(letters, DNA, strict=True)))


SAME_INFORMATION = {
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "cr": CLEAN.replace(b"\n", b"\r"),
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "lower case": fasta(DNA.lower()),
    "rna": fasta(DNA.replace(b"T", b"U")),
    "lower-case rna": fasta(DNA.replace(b"T", b"U").lower()),
    "blank after every line": b"\n\n" + CLEAN.replace(b"\n", b"\n\n"),
    "comments": b";first\n>a\n;second\n" + wrap(DNA[:6000]) + b"; third\n" + wrap(DNA[6000:]),
    "trailing spaces": CLEAN.replace(b"\n", b" \t\n"),
    "indented": CLEAN.replace(b"\n", b"\n  "),
    "mixed widths": b">a\n" + wrap(DNA[:50_000], 70) + wrap(DNA[50_000:], 13),
    "one letter a line": fasta(width=1),
    "one line": fasta(width=len(DNA)),
    "no final newline": CLEAN[:-1],
    "empty records": b">\n>a\n\n" + CLEAN + b">z",
    "n runs": fasta(b"N" * 50_000 + DNA[:777] + b"n" * 3000 + DNA[777:] + b"N" * 100),
    "gaps": fasta(wrap(DNA, 1000, b"-" * 7)),
    "many records": b"".join(
        fasta(DNA[at : at + 1000], b"contig_%d" % at) for at in range(0, len(DNA), 1000)
    ),
    "header that spills": b">a\nSequence of the people's favourite specimen, per Joe\n" + wrap(DNA),
    "bare": DNA,
    "bare wrapped": wrap(DNA.lower(), 80),
    "bare in groups": wrap(wrap(DNA, 10, b" "), 66),
    "after annotation": b"##gff-version 3\nchr\tsource\tgene\t1\t9\t.\t+\t.\tID=a\n##FASTA\n" + CLEAN,
    "embl": samples.embl(DNA),
}


@pytest.fixture(scope="module")
def clean_size():
    return stored(CLEAN).archive_size


@pytest.mark.parametrize("name", SAME_INFORMATION)
def test_layout_costs_under_two_percent(name, clean_size):
    info = stored(SAME_INFORMATION[name])
    assert info.bases >= len(DNA)
    assert info.archive_size <= 1.02 * clean_size


@pytest.mark.parametrize("name", SAME_INFORMATION)
def test_small_blocks_restore_it_too(name):
    assert stored(SAME_INFORMATION[name][-1500:], block_size=257).blocks > 5


def test_real_information_costs_what_xz_needs(clean_size):
    masked, ambiguous, ragged = (
        samples.soft_masked(DNA, 200),
        samples.replaced(DNA, 1000, b"RYKMSWN"),
        samples.ragged(DNA),
    )
    speckled = bytes(letter | flip & 32 for letter, flip in zip(DNA, samples.noise(len(DNA)), strict=True))
    for content, information in [
        (fasta(masked), xz(bytes(letter & 32 for letter in masked))),
        (fasta(speckled), xz(bytes(letter & 32 for letter in speckled))),
        (fasta(ambiguous), added_information(ambiguous)),
        (b">a\n" + ragged, xz(bytes(map(len, ragged.split())))),
        (fasta(name=HEADER), xz(HEADER)),
    ]:
        info = stored(content)
        assert info.bases >= len(DNA) - 1000
        assert info.archive_size <= 1.02 * clean_size + information


@pytest.mark.parametrize(
    "content", [DNA, DNA.lower(), DNA + b"\n", DNA.lower() + b"\n", DNA[:1], DNA * 30], ids=len
)
def test_bare_sequence_adds_at_most_32_bytes(content):
    info = stored(content, block_size=1 << 30)  # which keeps the repetitive one from being walked
    assert info.archive_size - info.streams["bases"] <= 32


@pytest.mark.parametrize(
    "content",
    [
        samples.fastq(300),
        samples.fastq(300, repeat_name=True),
        samples.fastq(300, width=50),
        samples.fastq(300).replace(b"\n", b"\r\n"),
        b"@empty\n\n+\n\n" + samples.fastq(300).replace(b"\n@run", b"\n\n@run")[:-1],
    ],
    ids=["plain", "name twice", "wrapped", "crlf", "untidy"],
)
def test_fastq_is_split_into_streams(content):
    info = stored(content)
    assert info.bases == sum(90 + each for each in samples.numbers(300, 60, "length"))
    assert info.streams["text"] < 2000 and info.streams["qualities"] < info.bases * 2.8 / 8
    assert stored(content, block_size=5000).bases == info.bases


@pytest.mark.parametrize(("name", "peer"), [("reads_real", 134_118), ("reads_lambda", 900_480)])
def test_fastq_beats_xz_and_naf(name, peer):
    path = SHARED / "genomes" / f"{name}.fq.gz"
    if not path.exists():
        pytest.skip("no shared data")
    assert stored(gzip.decompress(path.read_bytes())).archive_size < peer


def test_genbank_reaches_the_model_and_beats_xz():
    info = stored(samples.HUMHBB_GENBANK)
    assert info.bases == 73_308 and info.streams["layout"] < 100
    assert info.archive_size < xz(samples.HUMHBB_GENBANK)


@pytest.mark.parametrize(
    "content",
    [
        samples.PROTEIN,
        samples.noise(300_000),
        b"To be, or not to be\nand\n",
        b"1,2,3\n" * 1_000_000,
        b"\n" * 99,
    ],
    ids=["protein", "noise", "prose", "table", "blank"],
)
def test_anything_else_goes_to_a_general_compressor(content):
    info = stored(content)
    assert (info.bases, info.general_size) == (0, len(content))
    assert info.archive_size < min(len(content), 2 * xz(content)) + 64


def test_dna_beside_protein_keeps_the_model():
    assert stored(samples.PROTEIN + CLEAN + samples.PROTEIN).bases in range(len(DNA), len(DNA) + 100)


def test_genbank_positions_past_a_hundred_million_keep_the_model():
    lines = (b"%9d %s\n" % (99_999_001 + at, wrap(DNA[at : at + 60], 10, b" ")) for at in range(0, 6000, 60))
    assert stored(b"LOCUS       big\nORIGIN\n" + b"".join(lines) + b"//\n").bases == 6000


def test_more_than_four_gigabytes_stream_through():
    line, repeats, archive = b"N" * (2**22 - 1) + b"\n", 1025, io.BytesIO()
    with cdnazip.open(archive, "wb", level="fast", block_size=2**22) as file:
        file.write(b">long\n")
        for _ in range(repeats):
            file.write(line)
        file.write(DNA[:100])
    archive.seek(0)
    with cdnazip.open(archive) as file:
        assert file.seek(6 + repeats * len(line) - 2) > 2**32
        assert file.read() == b"N\n" + DNA[:100]


def test_empty_input():
    assert stored(b"").content_size == 0


def test_threads_do_not_change_the_bytes():
    content = samples.fastq(200) + CLEAN
    archives = {
        cdnazip.compress(content, level="fast", block_size=20_000, threads=count) for count in (1, 2, 5)
    }
    assert len(archives) == 1


def test_joined_archives_decode_as_the_joined_input():
    parts = [CLEAN, b"", samples.PROTEIN, DNA[:500]]
    joined = b"".join(cdnazip.compress(part, level="fast", block_size=40_000) for part in parts)
    assert cdnazip.decompress(joined) == b"".join(parts)


@pytest.mark.parametrize(
    "options",
    [
        {"level": "9"},
        {"threads": 0},
        {"block_size": 0},
        {"block_size": 2**31},
        {"block_size": 99, "seekable": True},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(cdnazip.InputError):
        cdnazip.compress(DNA, **options)
