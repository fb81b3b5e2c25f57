import gzip
import json
import math

import numpy as np
import pytest
from Bio import SeqIO

import cdnazip
from cdnazip.analysis.entropy.measure import entropies, entropy
from cdnazip.analysis.inputs import read
from cdnazip.errors import InputError
from cdnazip.sequence.alphabet import DNA

QUICK = {"windows": (2, 8, 16), "iterations": 20, "train_samples": 500, "test_samples": 2000}


def test_humhbb_has_the_published_figures(corpus_folder):
    results = entropies(corpus_folder / "humhbb.gb", ["ngram", "cv", "segments"])
    assert [each.bits_per_base for each in results] == pytest.approx(
        [1.97, 1.91, 1.92, 1.68, 1.77], abs=0.015
    )


def test_fading_beats_accumulating_and_the_paper(shared_data):
    path = shared_data / "classic/humprtb"
    fading, accumulating = (entropy(path, "online", level="exact", fade=each) for each in (True, False))
    assert fading.bits_per_base < min(1.72, accumulating.bits_per_base - 0.04)


@pytest.mark.parametrize("level", ["default", "exact"])
def test_compress_is_the_size_of_a_real_archive_and_online_a_little_less(phage, level):
    size = len(cdnazip.compress(phage.encode(), level=level))
    compressed, online = entropies(f">x\n{phage.lower()}\n", ["compress", "online"], level=level)
    assert compressed.bits_per_base == 8 * size / len(phage)
    assert 0 < size - online.bits_per_base * len(phage) / 8 < 50


@pytest.mark.parametrize("length", [1, 5, 127, 128, 600])
def test_compress_is_the_real_size_of_short_sequences_too(phage, length):
    assert (
        entropy(phage[:length].encode(), "compress").bits_per_base
        == 8 * len(cdnazip.compress(phage[:length].encode())) / length
    )


def test_every_form_of_a_sequence_gives_one_result(corpus_folder, tmp_path):
    record = SeqIO.read(corpus_folder / "humhbb.gb", "genbank")
    letters = str(record.seq)
    packed, archive = tmp_path / "x.fa.gz", tmp_path / "x.cdz"
    packed.write_bytes(
        gzip.compress(f"\ufeff>x\r\n{letters[:99]}NNR\r\n\r\n{letters[99:].replace('T', 'u')}".encode())
    )
    archive.write_bytes(cdnazip.compress(record.format("fasta").encode()))
    results = list(
        entropies([corpus_folder / "humhbb.gb", record, letters, packed, archive], "ngram", orders=[5])
    )
    assert len({(each.bases, each.bits_per_base) for each in results}) == 1
    assert [each.skipped for each in results] == [0, 0, 0, 3, 0]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("compress", {}),
        ("online", {}),
        ("online", {"level": "exact"}),
        ("segments", QUICK),
        ("ngram", {"order": 12}),
    ],
)
def test_a_given_copy_helps_and_a_stranger_does_not(phage, method, options):
    stranger = np.random.default_rng(0).integers(0, 4, 6000)
    helped, alone = (
        entropy(phage, method, given=each, **options).bits_per_base for each in (phage, stranger)
    )
    assert helped < alone - 0.5 and alone > 1.85


def test_cv_with_given_learns_nothing_from_the_sequence_itself(phage):
    twice = phage[:3000] * 2
    assert entropy(twice, "cv", **QUICK).bits_per_base < 0.2
    assert entropy(twice, "cv", given=phage[3000:], **QUICK).bits_per_base > 1.9
    assert entropy(twice, "cv", given=phage, **QUICK).bits_per_base < 1.95


def test_regions_divide_the_bases_and_are_not_counted_as_skipped(corpus_folder):
    coding, rest = (
        entropy(corpus_folder / "humhbb.gb", "ngram", regions=each) for each in ("coding", "noncoding")
    )
    assert (coding.bases, coding.skipped, rest.bases, rest.skipped) == (2239, 0, 73_308 - 2239, 0)


def test_two_stage_reads_features_as_it_would_their_spliced_bases(corpus_folder):
    record = SeqIO.read(corpus_folder / "humhbb.gb", "genbank")
    spliced = [
        each.extract(record.seq)
        for each in record.features
        if each.type == "CDS" and "pseudo" not in each.qualifiers
    ]
    assert entropy(record, "two-stage")[2:] == entropy(spliced, "two-stage")[2:]


def test_records_that_are_too_short_are_left_blank(phage, caplog):
    text, done = f">long\n{phage}\n>empty\nNNN\n>short\nACG\n", []
    results = list(entropies(text, "cv", per_record=True, progress=done.append, **QUICK))
    assert [(each.name, each.bases, each.skipped) for each in results] == [
        ("long", 6000, 0),
        ("empty", 0, 3),
        ("short", 3, 0),
    ]
    assert results[0].bits_per_base == entropy(phage, "cv", **QUICK).bits_per_base
    assert all(math.isnan(each.bits_per_base) for each in results[1:])
    assert "too few" in caplog.text and sum(done) == pytest.approx(1)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("lz", {}, "choose from compress"),
        ("compress", {"level": "exact", "windows": (4,)}, "windows has no effect"),
        ("online", {"fade": False}, "fade has no effect"),
        ("cv", {"order": 3}, "only to the method ngram"),
        ("ngram", {"order": 32}, "from 1 to 31"),
        ("two-stage", {}, "in frame"),
        ("cv", {"regions": "coding"}, "no CDS"),
        ("cv", {"folds": 7000}, "too few"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(phage, method, options, message):
    with pytest.raises(InputError, match=message):
        entropy(phage, method, **options)


@pytest.mark.parametrize("method", ["compress", "online"])
def test_level_exact_has_a_limit(method):
    with pytest.raises(InputError, match="fast, default or best"):
        entropy(np.zeros(1_000_001, np.uint8), method, level="exact")


def test_a_cluster_gives_the_local_results(phage):
    distributed = pytest.importorskip("distributed")
    request = {"sources": [phage, phage[::-1]], "methods": ["ngram", "cv"], "given": phage[:2000], **QUICK}
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=1, processes=False, protocol="tcp", dashboard_address=None
    ) as cluster:
        assert list(entropies(**request, scheduler=cluster.scheduler_address)) == list(entropies(**request))


def test_the_command_writes_json_from_standard_input(run_cdnazip, phage):
    result = run_cdnazip(
        "entropy", "-", "-m", "ngram,online", "--order", "2", "--format", "json", stdin=phage + "NN"
    )
    first, second = json.loads(result.stdout)
    assert (first["name"], first["method"], first["bases"], first["order"]) == ("stdin", "ngram", 6000, 2)
    assert second["bits_per_base"] == entropy(phage, "online").bits_per_base
    assert "skipped 2" in result.stderr


def test_the_command_refuses_protein_but_shows_what_came_before(run_cdnazip, corpus_folder, tmp_path):
    protein = tmp_path / "globin.fa"
    protein.write_text(">beta\nMVHLTPEEKSAVTALWGKVNVDEVGGEALGRLLVVYPWTQRFFESFGDLSTPDAVMGNPK\n")
    result = run_cdnazip("entropy", corpus_folder / "lambda.fa", protein, "-m", "ngram", status=1)
    assert "protein" in result.stderr and result.stdout.count("lambda.fa") == 3


def test_matches_count_every_context_once(corpus_folder):
    bases = read(corpus_folder / "lambda.fa").bases[:4000].copy()
    bases[3000:3500] = bases[:500]
    rows = cdnazip.matches(DNA.spell(bases), window=12)
    assert sum(row.expected for row in rows) == pytest.approx(3500 - 12)
    assert sum(row.observed for row in rows) == pytest.approx(3500 - 12)
    assert rows[0].percent_hit == 100 and rows[0].percent_correct > 98
    assert rows[9].observed == pytest.approx(rows[9].expected, rel=0.05)
    assert rows[9].percent_correct == pytest.approx(25, abs=1.5)


def test_short_sequences_are_not_charged_for_the_container(phage, corpus_folder):
    poly_a, piece = entropies(f">a\n{'A' * 36}\n>b\n{phage[:100]}\n", per_record=True)
    assert poly_a.method == piece.method == "online"
    assert poly_a.bits_per_base < 1 and piece.bits_per_base < 2.1
    assert entropy("A" * 36)[1:] == poly_a[1:]
    whole = read(corpus_folder / "lambda.fa").bases
    assert entropy(whole).method == "compress"
    assert entropy(whole, given=whole).method == entropy("AC" * 50_000).method == "online"
    for length in range(2000, 30_000, 3000):
        done = []
        chosen = entropy(whole[:length], progress=done.append)
        assert chosen == entropy(whole[:length], chosen.method) and sum(done) == pytest.approx(1)
        assert chosen.bits_per_base == pytest.approx(
            entropy(whole[:length], "online").bits_per_base, rel=0.0102
        )


def test_an_empty_file_among_several_is_left_blank(phage, tmp_path, caplog):
    (tmp_path / "empty.fq.gz").write_bytes(gzip.compress(b""))
    empty, full = entropies([tmp_path / "empty.fq.gz", phage])
    assert (empty.name, empty.bases) == (str(tmp_path / "empty.fq.gz"), 0) and math.isnan(empty.bits_per_base)
    assert full == entropy(phage) and "empty.fq.gz holds no sequence" in caplog.text
    with pytest.raises(InputError, match="holds no sequence"):
        entropy(tmp_path / "empty.fq.gz")


@pytest.mark.parametrize("command", ["entropy", "profile"])
def test_every_given_file_is_learned(run_cdnazip, phage, tmp_path, command):
    for name, text in {"left": phage[:3000], "right": phage[3000:], "whole": phage}.items():
        (tmp_path / name).write_text(f">{name}\n{text}\n")
    given = "--given", tmp_path / "left", "--given", tmp_path / "right"
    rows = json.loads(run_cdnazip(command, tmp_path / "whole", *given, "--format=json").stdout)
    assert np.mean([row["bits_per_base"] for row in rows]) < 0.2


def test_repeated_windows_add_up(run_cdnazip, phage):
    options = "-m", "online", "-l", "exact", "--windows", "2,4", "--windows", "8", "--format=json"
    (row,) = json.loads(run_cdnazip("entropy", "-", *options, stdin=phage[:500]).stdout)
    expected, usual = (entropy(phage[:500], "online", level="exact", windows=w) for w in ((2, 4, 8), None))
    assert row["bits_per_base"] == expected.bits_per_base != usual.bits_per_base


def test_an_annotation_from_a_pipe_serves_every_file(run_cdnazip, phage, tmp_path):
    (path := tmp_path / "x.fa").write_text(f">x\n{phage}\n")
    options = "--annotation", "/dev/stdin", "--regions=coding", "--format=json"
    result = run_cdnazip("entropy", path, path, *options, stdin="x\t.\tCDS\t1\t300\t.\t+\t0\tID=a\n")
    assert [row["bases"] for row in json.loads(result.stdout)] == [300, 300]


def test_a_mapping_gives_a_row_for_each_name(phage):
    rows = entropies({"cat": phage, "none": "NNNN", "dog": phage[:99]})
    assert [(row.name, row.bases) for row in rows] == [("cat", 6000), ("none", 0), ("dog", 99)]
