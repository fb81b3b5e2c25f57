import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import cdnazip
from cdnazip.analysis.inputs import read, read_batches
from cdnazip.errors import ArchiveError, InputError
from cdnazip.sequence.alphabet import DNA, PROTEIN
from cdnazip.sequence.annotations import internal_exons, spliced_cds
from cdnazip.sequence.records import join
from cdnazip.sequence.scanner import CHUNK_BYTES, Scanner

CLEAN = b">one first\nACGTAC\nGTNNAC\n>two\nGGCC\n"


def content(records):
    return [(record.name, DNA.spell(record.bases), record.length) for record in records]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \t\n\n"),
        CLEAN.lower(),
        CLEAN.replace(b"T", b"U"),
        CLEAN.replace(b"NN", b"R-"),
        CLEAN.replace(b">", b"\xef\xbb\xbf>"),
        CLEAN.replace(b">", b"; a cat > a gnat\n> "),
        CLEAN.replace(b"\n>", b">").rstrip(),
        CLEAN.replace(b"\nG", b"\n  61 G"),
        CLEAN.replace(b"first", b"\xff\0>" * CHUNK_BYTES),
        b"\n;" + b"ACGT" * CHUNK_BYTES + b"\n" + CLEAN,
        b"@one first\nACGTACGTNNAC\n+one\n@IIIIIIIIII>\n@two\nGGCC\n+\n+III",
        b"\r\n@one\r\nACGTAC\r\nGTNNAC\r\n+\r\nIIIIII\r\n@IIIII\r\n\r\n@two\r\nggcc\r\n+\r\nIIII\r\n\r\n",
    ],
    ids=lambda text: repr(text[:24]),
)
def test_layout_changes_nothing(text, tmp_path):
    (tmp_path / "x").write_bytes(text)
    assert content(read(tmp_path / "x")) == [("one", "ACGTACGTAC", 12), ("two", "GGCC", 4)]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.lists(st.sampled_from(["A", "c", "U", "N", "-", "GATTACA" * 6]), max_size=9),
        min_size=1,
        max_size=5,
    ),
    st.booleans(),
    st.integers(1, 99),
    st.integers(1, 99),
    st.integers(1, 200),
)
def test_the_scanner_equals_a_plain_reading_however_the_text_is_cut(parts, fastq, width, chunk, batch_size):
    def wrapped(line):
        return "\n".join(re.findall(f".{{1,{width}}}", line))

    letters = ["".join(each) for each in parts]
    text = "".join(
        f"@r{n}\n{wrapped(each)}\n+\n{wrapped('@' * len(each))}\n" if fastq else f">r{n}\n{wrapped(each)}\n"
        for n, each in enumerate(letters)
    ).encode()
    chunks = [text[at : at + chunk] for at in range(0, len(text), chunk)]
    records = join(list(Scanner("x", text[:1], "x", DNA, batch_size).batches(chunks)))
    plain = [re.sub("[N-]", "", each).upper().replace("U", "T") for each in letters]
    assert content(records) == [(f"r{n}", plain[n], len(each)) for n, each in enumerate(letters)]
    for record, each in zip(records, letters, strict=True):
        places = [at for at, letter in enumerate(each) if letter not in "N-"]
        assert record.positions(range(len(places))).tolist() == places
        assert record.bases_before(range(len(each) + 1)).tolist() == [
            sum(place < at for place in places) for at in range(len(each) + 1)
        ]


def test_batches_stay_small_and_lose_nothing():
    batches = list(read_batches(b">\nANC\n" * 100_000, batch_size=100_000))
    assert max(map(len, batches)) < 4000
    assert DNA.spell(join(batches).bases) == "AC" * 100_000


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "cdz"])
def test_packed_files_whole_and_cut_short(suffix, tmp_path):
    path = tmp_path / f"x.fa.{suffix}"
    with (
        cdnazip.open(path, "wb", level="fast") if suffix == "cdz" else xopen(path, "wb", threads=0) as stream
    ):
        stream.write(CLEAN)
    assert content(read(path)) == content(read(CLEAN))
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises((InputError, ArchiveError), match=path.name):
        read(path)


def test_standard_input_and_the_count_of_skipped_letters(run_cdnazip):
    done = run_cdnazip("ngrams", "-", "-n", 1, "--format", "json", stdin=CLEAN.decode())
    assert json.loads(done.stdout)[0]["ngrams"] == 14
    assert "stdin: skipped 2 letters" in done.stderr


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"", "holds no sequence"),
        (b">only a header\n", "holds no bases"),
        (b">a\nACGT\n>b\nMKVLEFQPILAAGIT\n", "'b' looks like protein or prose"),
        (b"It was the best of times > the worst of times.\n", "looks like protein or prose"),
        (b"Human beta globin\n" + b"ACGT" * 500, "first line is not DNA"),
        (b"Data\n>a\nACGT\n", "text before the first '>'"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b"@a\nACGT\n+\nIIII\n@b\nACGT\n+\nII", "read 2 is cut short"),
        (b"@a\nACGT\n+\nIIIII\n", "read 1 does not have one quality"),
        (b"@a\nACGT\n@b\nACGT\n", r"read 1 has no '\+' line"),
        (b"@a\nACGT\n+\nIIII\nACGT\n", "does not start with '@'"),
        (b"LOCUS       X 4 bp\nORIGIN\n        1 acgt\n", "cut short"),
    ],
)
def test_refusals_give_the_reason(text, reason, tmp_path):
    (tmp_path / "x").write_bytes(text)
    with pytest.raises(InputError, match=reason):
        read(tmp_path / "x")


def test_sources_in_memory():
    record = next(SeqIO.parse(io.StringIO(">r\nACGT\n"), "fasta"))
    sources = ["ACGT", "acgt", "AC\nGT", ">r\nACGT", b"ACGT", Seq("ACGU"), record, np.arange(4), read("ACGT")]
    sources += [read("ACGT")[0], io.StringIO("ACGT"), gzip.open(io.BytesIO(gzip.compress(b"ACGT")))]  # noqa: SIM115
    assert [DNA.spell(each.bases) for each in read(sources)] == ["ACGT"] * len(sources)


@pytest.mark.parametrize("name", ["genome.fa", "data", "DNA", "chr", "tuna", "at/gc", "humhbb", Path("ACGT")])
def test_a_mistyped_path_is_no_sequence(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError):
        read(name)


def test_protein():
    records = read(">p\nMKVLEFXQPil*\n", alphabet=None)
    assert (records.alphabet, PROTEIN.spell(records.bases), records.skipped) == (PROTEIN, "MKVLEFQPIL", 2)
    assert read(CLEAN, alphabet=None).alphabet == DNA
    with pytest.raises(InputError, match="looks like prose"):
        read(b">p\nYou should not count on our words, of course.\n", alphabet=None)


def test_genbank_and_embl_agree_with_biopython(corpus_folder, tmp_path):
    path = corpus_folder / "humhbb.gb"
    original = SeqIO.read(path, "genbank")
    genes = [each for each in original.features if each.type == "CDS" and "pseudo" not in each.qualifiers]
    (tmp_path / "x.embl").write_text(original.format("embl"))
    (tmp_path / "x.gb").write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    for source in path, original, tmp_path / "x.embl", tmp_path / "x.gb":
        (record,) = read(source)
        assert (record.name, DNA.spell(record.bases)) == (original.id, str(original.seq))
        assert [DNA.spell(bases) for _, bases in spliced_cds(record)] == [
            g.extract(original.seq)[: len(g) // 3 * 3] for g in genes
        ]
    coding = read(path, regions="coding")[0]
    assert coding.positions(range(len(coding.bases))).tolist() == sorted(
        {at for g in genes for at in g.location}
    )


def gff3(folder, *rows):
    lines = [
        f"{name}\t.\tCDS\t{start}\t{end}\t.\t{strand}\t{phase}\tID=g\r\n"
        for name, start, end, strand, phase in rows
    ]
    (folder / "x.gff3").write_text("\ufeff##gff-version 3\n\n" + "".join(lines) + "##FASTA\nnot features")
    return folder / "x.gff3"


def test_a_reverse_gene_with_a_phase_and_an_unknown_letter(tmp_path):
    #           123456789012345678
    sequence = ">s\nGCCATTNGTAAAGGGTAC"
    annotation = gff3(tmp_path, ("s", 2, 4, "-", 0), ("s", 7, 9, "-", 0), ("s", 13, 16, "-", 1))
    (record,) = read(sequence, annotation=annotation)
    assert [DNA.spell(bases) for _, bases in spliced_cds(record)] == ["CCCTGG"]
    assert not list(internal_exons(record))
    (record,) = read(sequence.replace("N", "C"), annotation=annotation)
    assert [DNA.spell(bases) for _, bases in internal_exons(record, 2)] == ["TTACGAA"]
    assert not list(internal_exons(record, 7))
    assert DNA.spell(read(sequence, annotation=annotation, regions="coding").bases) == "CCAGTGGGT"
    assert DNA.spell(read(sequence, annotation=annotation, regions="noncoding").bases) == "GTTAAAAC"


def test_a_gene_across_the_origin(tmp_path):
    (record,) = read(">s\nTAACCCATG", annotation=gff3(tmp_path, ("s", 7, 12, "+", 0)))
    assert [DNA.spell(bases) for _, bases in spliced_cds(record)] == ["ATGTAA"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (("chr1", 1, 3, "+", 0), "it names 'chr1'"),
        (("s", 9, 11, "+", 0), "has 4"),
        (("s", 3, 1, "+", 0), "line 3"),
    ],
)
def test_an_annotation_that_does_not_fit(row, reason, tmp_path):
    with pytest.raises(InputError, match=reason):
        read(">s\nACGT", annotation=gff3(tmp_path, row))


def test_regions_need_features():
    with pytest.raises(InputError, match="no CDS features"):
        read("ACGT", regions="noncoding")


def test_underscores_are_gaps_as_consensus_callers_write_them():
    records = read(b">a\nACGTNN___AAGCTAAAAGACTGT_NN\n")
    assert (len(records.bases), records.skipped) == (19, 8)


@pytest.mark.parametrize(
    "start", [b"BAM\1\0\0\0\0", b"@HD\tVN:1.6\nread\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII\n"]
)
def test_alignments_are_refused_by_name(tmp_path, start):
    (tmp_path / "reads").write_bytes(start)
    with pytest.raises(InputError, match="samtools fastq"):
        read(tmp_path / "reads")
