import os

import pytest

import cdnazip
from cdnazip.analysis.inputs import read
from cdnazip.errors import InputError
from cdnazip.sequence.alphabet import DNA
from cdnazip.sequence.annotations import spliced_cds

PLAIN = ">s\n" + "GCC" * 3000


@pytest.fixture
def annotation(tmp_path):
    """Rows are a sequence, type, start, end, strand, phase and attributes, with spaces between."""

    def write(*rows):
        lines = [
            row
            if row[0] in "#>" or " " not in row
            else "{}\t.\t{}\t{}\t{}\t.\t{}\t{}\t{}".format(*row.split(" ", 6))
            for row in rows
        ]
        (tmp_path / "x.gff").write_text("\n".join(lines))
        return tmp_path / "x.gff"

    return write


def genes(source, path=None):
    return [
        [(part.start + 1, part.end) for part in feature.parts]
        for record in read(source, annotation=path)
        for feature, _ in spliced_cds(record)
    ]


def test_alternative_starts_of_one_transcript_as_in_the_specification(annotation):
    parts = {
        3: [(3301, 3902, 0), (5000, 5500, 1), (7000, 7600, 1)],
        4: [(3391, 3902, 0), (5000, 5500, 1), (7000, 7600, 1)],
    }
    rows = [f"s CDS {a} {b} + {phase} ID=cds{n};Parent=mRNA3" for n in parts for a, b, phase in parts[n]]
    assert genes(PLAIN, annotation(*rows)) == [[part[:2] for part in each] for each in parts.values()]


@pytest.mark.parametrize(
    "attributes",
    [
        ("ID=a;Parent=operon", "ID=b;Parent=operon"),
        ("Parent=operon", "Parent=operon"),
        ("ID=cds", "ID=cds"),
        ("ID=.", "ID=."),
        ('gene_id "g"; transcript_id "";', 'gene_id "h"; transcript_id "";'),
        (
            'gene_id "g"; transcript_id "unknown_transcript_1";',
            'gene_id "h"; transcript_id "unknown_transcript_1";',
        ),
    ],
)
def test_whole_genes_are_not_fused(annotation, attributes):
    path = annotation(f"s CDS 1 9 + 0 {attributes[0]}", f"s CDS 12 20 + 0 {attributes[1]}")
    assert genes(">s\nATGCCCTAAGGATGAAATGA", path) == [[(1, 9)], [(12, 20)]]


@pytest.mark.parametrize("phase", [2, 0, "."])
def test_exons_with_identifiers_of_their_own_are_one_gene(annotation, phase):
    path = annotation(f"s CDS 1 20 - {phase} ID=c2;Parent=t", "s CDS 31 40 - 0 ID=c1;Parent=t")
    assert genes(PLAIN, path) == [[(31, 40), (1, 20)]]


@pytest.mark.parametrize(
    "rows",
    [
        ("s CDS 1 9 + 0 ID=c;part=2", "s CDS 31 39 + 0 ID=c;part=1"),
        ("s CDS 31 39 + 0 ID=c;exception=trans-splicing", "s CDS 1 9 + 0 ID=c;exception=trans-splicing"),
        ("s CDS 31 39 - 0 ID=c;Parent=t", "s CDS 1 9 + 0 ID=c;Parent=t"),
    ],
)
def test_a_stated_order_is_kept(annotation, rows):
    assert genes(PLAIN, annotation(*rows)) == [[(31, 39), (1, 9)]]


def test_a_circles_origin(annotation):
    circle, expected = "s region 1 9000 + . Is_circular=true", [[(8992, 9000), (1, 9)]]
    assert genes(PLAIN, annotation(circle, "s CDS 8992 9009 + 0 ID=c")) == expected
    assert genes(PLAIN, annotation(circle, "s CDS 1 9 + 0 ID=c", "s CDS 8992 9000 + 0 ID=c")) == expected
    gtf = [
        f's {row} + 0 gene_id "g"; transcript_id "t";'
        for row in ("CDS 8992 9000", "CDS 1 6", "stop_codon 7 9")
    ]
    assert genes(PLAIN, annotation(*gtf)) == expected
    later = annotation(circle, "s CDS 8992 8997 + 0 ID=c", "s CDS 9004 9009 + 0 ID=c")
    assert genes(PLAIN, later) == [[(8992, 8997), (4, 9)]]


@pytest.mark.parametrize("topology", ["Is_circular=false", "ID=s"])
def test_a_linear_record_does_not_wrap(annotation, topology):
    with pytest.raises(InputError, match=r"8,992-9,009.*Is_circular"):
        genes(PLAIN, annotation(f"s region 1 9000 + . {topology}", "s CDS 8992 9009 + 0 ID=c"))


@pytest.mark.parametrize(
    ("rows", "parts"),
    [
        (["CDS 1 9 + 0", "stop_codon 10 12 + 0"], [(1, 12)]),
        (["stop_codon 1 3 - 0", "CDS 4 12 - 0"], [(1, 12)]),
        (["CDS 1 12 + 0", "stop_codon 10 12 + 0"], [(1, 12)]),
        (["CDS 1 9 + 0", "stop_codon 10 11 + 0", "stop_codon 21 21 + 1"], [(1, 11), (21, 21)]),
    ],
)
def test_gtf_stop_codons(annotation, rows, parts):
    assert genes(PLAIN, annotation(*(f's {row} gene_id "a;b"; transcript_id "t";' for row in rows))) == [
        parts
    ]


@pytest.mark.parametrize(
    "mark", ["ID=p;pseudo=true", "Parent=dead", 'gene_id "p"; transcript_id "p"; pseudo "true";']
)
def test_pseudogenes_are_not_coding(annotation, mark):
    path = annotation("s CDS 1 9 + 0 ID=c", f"s CDS 31 39 + 0 {mark}", "s pseudogene 31 39 + . ID=dead")
    assert len(read(PLAIN, annotation=path, regions="coding").bases) == 9


def test_features_after_a_fasta_section(annotation):
    path = annotation("s CDS 1 9 + 0 ID=c", "##FASTA", ">s", "ACGT", "##gff-version 3", "t CDS 1 3 + 0 ID=c")
    assert genes(PLAIN + "\n>t\nATGC", path) == [[(1, 9)], [(1, 3)]]


@pytest.mark.parametrize(
    ("theirs", "ours"), [("MT", "chrM"), ("2", "chr2"), ("U1.2", "U1"), ("CP01.1", "plasmid")]
)
def test_names_that_may_be_one_sequence(annotation, theirs, ours):
    rows, source = ["s CDS 1 9 + 0 ID=c", f"{theirs} CDS 1 3 + 0 ID=d"], f"{PLAIN}\n>{ours}\nATGC"
    with pytest.raises(InputError, match=f"{theirs}.*{ours}"):
        genes(source, annotation(*rows))
    assert genes(source, annotation(f"##sequence-region {ours} 1 4", *rows)) == [[(1, 9)]]


def test_an_annotation_of_more_sequences_is_ordinary(annotation, caplog):
    path = annotation("c1 CDS 1 3 + 0 ID=c", "c2 CDS 1 3 + 0 ID=d")
    assert genes(">c1\nATGC\n>c3\nATGC", path) == [[(1, 3)]]
    assert "'c2'" in caplog.text
    with pytest.raises(InputError, match="several records named 'c1'"):
        genes(">c1\nATGC\n>c1\nATGC", path)


def test_an_annotation_from_a_pipe_serves_every_source(annotation):
    reading, writing = os.pipe()
    os.write(writing, annotation("s CDS 1 90 + 0 ID=c").read_bytes())
    os.close(writing)
    options = {"regions": "coding", "max_length": 1, "shuffles": 0}
    rows = cdnazip.dictionary({"a": PLAIN, "b": PLAIN}, annotation=f"/dev/fd/{reading}", **options)
    os.close(reading)
    assert [(row.name, row.bases) for row in rows] == [("a", 90), ("b", 90)]


def test_a_pseudogene_and_the_origin_under_an_odd_locus_line():
    text = (
        "LOCUS       a_rather_long_name_for_a_small_plasmid 12 bp ds-DNA     circular     23-MAY-2020\n"
        "FEATURES             Location/Qualifiers\n     CDS             10..3\n"
        "     CDS             4..9\n                     /pseudo\nORIGIN\n        1 taaccccccatg\n//\n"
    )
    assert [DNA.spell(bases) for _, bases in spliced_cds(read(text)[0])] == ["ATGTAA"]


@pytest.mark.parametrize(("gap", "count"), [("GTCCAG", 1), ("CCCCCC", 2)])
def test_an_intron_tells_exons_from_genes_without_stop_codons(annotation, gap, count):
    path = annotation("s CDS 1 6 + 0 ID=a;Parent=t", "s CDS 13 18 + 0 ID=b;Parent=t")
    assert len(genes(f">s\nATGCCC{gap}ATGCCC", path)) == count


def test_a_flat_files_feature_past_the_end_is_reported(caplog):
    table = "FEATURES             Location/Qualifiers\n     CDS             4..12\n"
    assert len(read(f"LOCUS x 6 bp\n{table}ORIGIN\n        1 cccatg\n//\n", regions="coding").bases) == 3
    assert "past its end" in caplog.text
