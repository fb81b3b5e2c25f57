"""The archive's records and the analyses' are the same, and so is what neither takes for sequence."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cdnazip
from cdnazip.analysis.inputs import read
from cdnazip.errors import InputError
from cdnazip.sequence.alphabet import DNA
from tests.archive import samples
from tests.archive.samples import LAMBDA, fasta


def genbank(locus, more=b""):
    rows = b"".join(b"%9d %b\n" % (at + 1, LAMBDA[at : at + 60].lower()) for at in (0, 60))
    table = b"FEATURES             Location/Qualifiers\n     source          1..120\n"
    return b"LOCUS       %b\nDEFINITION  test.\n%b%bORIGIN\n%b//\n" % (locus, more, table, rows)


def agreed_names(text, block_size=None):
    records, archive = read(text), cdnazip.compress(text, level="fast", block_size=block_size)
    assert cdnazip.info(archive, records=True).records == [(each.name, each.length) for each in records]
    excerpts = cdnazip.extract(archive, [f"{{{name}}}" for name in records.names])
    assert [re.sub("[^ACGT]", "", each.sequence.upper()) for each in excerpts] == [
        DNA.spell(each.bases) for each in records
    ]
    return records.names


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([b">", b"> ", b" >", b"\xef\xbb\xbf>"]),
            st.sampled_from([b"cat", b"gattaca_", b"a|b:", "é\u00a0".encode()]),
            st.sampled_from([b"", b" a cat > a gnat", b"\tx"]),
            st.sampled_from([b"", b"; a note\n", b"# a > note\n", b"\n", b"NNRY\n", b"  61 acgt acgt\n"]),
            st.integers(1, 200),
            st.sampled_from([b"\n", b"", b"\n\n"]),
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([None, 64, 150]),
)
def test_fasta_however_it_was_saved_or_joined(records, newline, block_size):
    text = b"".join(
        b"%b%b%d%b\n%b%b%b" % (mark, name, n, rest, extra, samples.wrap(LAMBDA[:size]).strip(), end)
        for n, (mark, name, rest, extra, size, end) in enumerate(records)
    )
    assert len(agreed_names(text.replace(b"\n", newline), block_size)) == len(records)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (samples.HUMHBB_GENBANK, ["U01317.1"]),
        (genbank(b"x 120 bp DNA", b"ACCESSION   AB1 AB2\n"), ["AB1"]),
        (genbank(b"x 120 bp DNA", b"ACCESSION   .\nVERSION     .\n"), ["x"]),
        (
            genbank(b"NODE_1_cov_15.072501120 bp   DNA linear", b"ACCESSION   \nVERSION\n"),
            ["NODE_1_cov_15.072501"],
        ),
        (genbank(b"contig000001120 bp   DNA linear\n14-OCT-2024"), ["contig000001"]),
        (
            genbank(b"x 120 bp").strip() + genbank(b"y 120 bp") + samples.embl(LAMBDA[:99]),
            ["x", "y", "X56734.1"],
        ),
        (samples.fastq(2), ["run7.1", "run7.2"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_entries_and_reads(text, names):
    assert agreed_names(text) == agreed_names(text.replace(b"\n", b"\r\n"), 1000) == names


def test_an_entry_answers_to_all_its_names():
    archive = cdnazip.compress(samples.HUMHBB_GENBANK, level="fast")
    excerpts = cdnazip.extract(archive, ["HUMHBB:1-9", "U01317:1-9", "U01317.1:1-9"])
    assert {each.sequence.encode() for each in excerpts} == {samples.HUMHBB[:9]}


@pytest.mark.parametrize(
    "first", [b"ID   H1; SV 1; standard; DNA; HUM; 4 BP.", b"ID   H1; SV 1; linear; DNA; STD; HUM; 4 BP."]
)
def test_embl_dialects(first):
    note = b'FT                   /note="a\nFT                   \nFT                   b"\n'
    table = b"FH   Key             Location/Qualifiers\nFT   source          1..4\n" + note
    assert agreed_names(
        first + b"\n" + table + b"SQ   Sequence 4 BP;\n     acgt" + b" " * 70 + b"4\n//\n"
    ) == ["H1.1"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"\n" + fasta(LAMBDA[:6000], b"a", 60) + b"Error: try again later\n", "not DNA, at line 103"),
        (fasta(LAMBDA[:6000], b"a", 60) + b"contig2\nACGT\n", "not DNA, at line 102"),
        (fasta(LAMBDA[:6000], b"a", 60) + b"@r\nACGT\n+\nAAAA\n", "FASTQ header.*line 102"),
        (genbank(b"x 120 bp") + b">a\nACGT\n", "line 9 has sequence outside"),
        (b">r\nT" + b"0123" * 9, "colour space"),
        (b"@r\nT" + b"0123" * 9 + b"\n+\n" + b"I" * 37, "colour space"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_that_is_not_sequence_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        read(text)


def test_extract_stops_at_words_among_the_bases():
    archive = cdnazip.compress(
        fasta(LAMBDA[:600], b"a") + b"Error: try again later\n" + samples.PROTEIN, level="fast"
    )
    assert cdnazip.extract(archive, ["a:591-600", "protein1"])[0].sequence.encode() == LAMBDA[590:600]
    with pytest.raises(InputError, match="not sequence, after 600"):
        cdnazip.extract(archive, "a:591-601")


def test_extract_warns(caplog):
    archive = cdnazip.compress(b">a\nACGT\n>b\nGG\n>b\nCC\n", level="fast")
    cdnazip.extract(archive, ["a", "a:2", "a:2-4"])
    assert not caplog.text
    assert [each.sequence for each in cdnazip.extract(archive, ["a:2-5", "b"])] == ["CGT", "GG"]
    assert caplog.messages == [
        "a:2-5 is truncated: its record ends at 4",
        "2 records are named b; b is from the first",
    ]


def test_a_read_whose_header_was_lost_is_not_added_to_the_one_before(caplog):
    archive = cdnazip.compress(samples.fastq(1).strip() + samples.fastq(1), level="fast")
    assert cdnazip.info(archive, records=True).records == [("run7.1", read(samples.fastq(1))[0].length)]
    assert "no header" in caplog.text


def test_a_mapping_gives_its_values_under_its_keys():
    sources = {"cat": "ACGT" * 9, "tag": ">r\n" + "GGCCA" * 10}
    assert [(each.name, len(each.bases)) for each in read(sources)] == [("cat", 36), ("r", 50)]
    assert [(row.name, row.bases) for row in cdnazip.entropies(sources, "ngram", orders=[1])] == [
        ("cat", 36),
        ("tag", 50),
    ]
