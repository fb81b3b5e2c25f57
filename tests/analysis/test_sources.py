"""Folders and archives as input, files as output, and results as Python wants them."""

import gzip
import io
import json

import pandas
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from matplotlib.figure import Figure
from typer.testing import CliRunner

import cdnazip
from cdnazip.cli.app import app

QUICK = "--windows=4", "--train-samples=50", "--test-samples=50", "--iterations=2"
COMMANDS = [
    ("entropy",),
    ("profile",),
    ("distance",),
    ("corpus", "run", *QUICK),
    ("matches",),
    ("dictionary", "--shuffles=0", "--max-length=2"),
    ("ngrams", "-n1", "--alphabet=dna"),
]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def folder(tmp_path, phage):
    folder = tmp_path / "set"
    (folder / "sub").mkdir(parents=True)
    (folder / "a.fa").write_text(f">x\n{phage[:3000]}\n>y\n{phage[3000:4000]}\n")
    (folder / "sub/b.fa.gz").write_bytes(gzip.compress(f">x\n{phage[2000:]}\n".encode()))
    (folder / "a.fa.fai").write_text("x\t3000\t3\t3000\t3001\n")
    (folder / ".hidden.fa").write_text(">h\nACGT\n")
    (folder / "sub/proteins.faa").write_text(
        ">p\nMVHLTPEEKSAVTALWGKVNVDEVGGEALGRLLVVYPWTQRFFESFGDLSTPDAVMGNPK\n"
    )
    return folder


def test_a_folder_is_its_sequence_files(folder, caplog):
    (folder / "sub/loop").symlink_to(folder)
    files, done = [folder / "a.fa", folder / "sub/b.fa.gz"], []
    assert list(cdnazip.entropies(folder, progress=done.append)) == list(cdnazip.entropies(files))
    assert "proteins.faa holds no DNA" in caplog.text and "fai" not in caplog.text and 0.6 < sum(done) <= 1
    assert cdnazip.entropy(folder) == cdnazip.entropy(files)._replace(name=str(folder))
    names = ["x@a.fa", "y@a.fa", "x@sub/b.fa.gz"]
    assert [row.name for row in cdnazip.entropies(folder, per_record=True)] == names
    profile = cdnazip.profile(folder)
    assert profile.names == names and (profile.bits[4000:] == cdnazip.profile(files[1]).bits).all()
    distances = cdnazip.distance(folder)
    assert distances.names == ["a", "sub/b"] and (distances.matrix == cdnazip.distance(files).matrix).all()
    assert cdnazip.entropy(files[0], given=folder).bits_per_base < 0.2


def test_a_damaged_file_in_a_folder_is_an_error_and_so_is_no_file(folder, tmp_path):
    (folder / "sub/b.fa.gz").write_bytes((folder / "sub/b.fa.gz").read_bytes()[:99])
    with pytest.raises(cdnazip.InputError, match=r"b\.fa\.gz.*damaged"):
        list(cdnazip.entropies(folder))
    (folder / "a.fa").write_text(">x\nACGT\n>y\nMVHLTPEEKSAVTALWGKV\n")
    with pytest.raises(cdnazip.InputError, match="record 'y' looks like protein"):
        list(cdnazip.entropies(folder))
    (tmp_path / "none").mkdir()
    with pytest.raises(cdnazip.InputError, match="none holds no sequence files"):
        list(cdnazip.entropies(tmp_path / "none"))


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_every_command_takes_a_folder_a_reference_and_an_output(command, folder, tmp_path, corpus_folder):
    reference, output = corpus_folder / "lambda.fa", tmp_path / "out"
    expected = run(*command, folder, "--format=tsv")
    (folder / "a.fa").write_bytes(cdnazip.compress((folder / "a.fa").read_bytes(), reference=reference))
    with pytest.raises(cdnazip.ArchiveError, match=r"a\.fa.*--reference"):
        run(*command, folder, "-o", output)
    assert not output.exists()
    full = *command, folder, "--format=tsv", "--reference", reference, "-o"
    assert run(*full, output) == "" and output.read_text() == expected
    for path, words in {output: "already exists", folder / "a.fa": "both an input"}.items():
        with pytest.raises(cdnazip.InputError, match=words):
            run(*full, path, *["-f"] * (path != output))
    output.write_text("old")
    assert run(*full, output, "-f") == "" and output.read_text() == expected


@pytest.mark.parametrize("command", [*COMMANDS[1:4], *COMMANDS[5:], ("hmm",)], ids=lambda command: command[0])
def test_no_plot_is_replaced_without_force(command, folder, tmp_path):
    (plot := tmp_path / "plot.svg").write_text("old")
    with pytest.raises(cdnazip.InputError, match="already exists"):
        run(*command, folder, "--plot", plot)
    assert plot.read_text() == "old"
    if command == ("profile",):
        run(*command, folder, "--plot", plot, "-f")
        assert "<svg" in plot.read_text()


@pytest.mark.parametrize(
    ("function", "command"),
    [
        (cdnazip.entropies, ["entropy"]),
        (cdnazip.profile, ["profile"]),
        (lambda source: cdnazip.profile(source).regions(above=1), ["profile", "--regions-above=1"]),
        (cdnazip.distance, ["distance", "--pairs"]),
        (cdnazip.matches, ["matches"]),
        (lambda source: cdnazip.dictionary(source, max_length=2), ["dictionary", "--max-length=2"]),
        (lambda source: cdnazip.ngrams(source).summary(1), ["ngrams", "-n1"]),
    ],
)
def test_a_result_is_the_commands_table_in_pandas(function, command, folder):
    frame = pandas.DataFrame(function(folder / "a.fa"))
    rows = json.loads(run(*command, folder / "a.fa", "--format=json"))
    assert list(frame.columns) == list(rows[0])
    assert frame.astype(object).where(frame.notna(), None).to_dict("records") == rows


def test_rows_of_biopython_records_carry_their_ids(phage):
    records = [SeqRecord(Seq(phage[at:]), id=f"id{at}", description="words") for at in (0, 5)]
    for per_record in (False, True):
        assert [row.name for row in cdnazip.entropies(iter(records), per_record=per_record)] == ["id0", "id5"]
    assert cdnazip.entropy(records[1]).name == cdnazip.profile(records[1]).source == "id5"
    assert cdnazip.entropy(records).name == cdnazip.entropy(io.StringIO(phage)).name == "sequence"
    assert cdnazip.ngrams(records).names == cdnazip.distance(records).names == ["id0", "id5"]


def test_a_plot_without_a_path_is_a_figure(phage):
    results = [
        cdnazip.distance([phage[:500], phage[200:700]]),
        cdnazip.dictionary(phage, max_length=2, shuffles=0),
        cdnazip.ngrams(phage[:99]),
        cdnazip.hmm([phage[:20], phage[5:25]], iterations=1),
        cdnazip.profile(phage),
    ]
    figures = [each.plot() for each in results]
    assert all(isinstance(each, Figure) and each.axes for each in figures)
    assert figures[-1]._repr_png_().startswith(b"\x89PNG")


def test_a_collection_is_read_as_the_folder_that_it_holds(folder, monkeypatch, caplog):
    monkeypatch.chdir(folder.parent)
    folder.rename(".set")
    cdnazip.pack(".set", "set.cdz")
    members = ["set.cdz/.set/a.fa", "set.cdz/.set/sub/b.fa"]
    expected = [row._replace(name=name) for row, name in zip(cdnazip.entropies(".set"), members, strict=True)]
    assert list(cdnazip.entropies("set.cdz")) == expected
    assert "set.cdz/.set/sub/proteins.faa holds no DNA" in caplog.text and "fai" not in caplog.text
    assert cdnazip.profile("set.cdz").names == ["x@.set/a.fa", "y@.set/a.fa", "x@.set/sub/b.fa"]
    assert (cdnazip.distance("set.cdz").matrix == cdnazip.distance(".set").matrix).all()
    assert cdnazip.entropy(".set/a.fa", given="set.cdz").bits_per_base < 0.2
    for command in COMMANDS:
        assert "sub/b" in run(*command, "set.cdz") or command == ("matches",)


def test_a_collection_in_a_folder_may_need_a_reference(folder, phage, tmp_path):
    (shelf := tmp_path / "shelf").mkdir()
    cdnazip.pack(folder / "a.fa", shelf / "one.cdz", reference=phage.encode())
    (row,) = cdnazip.entropies(shelf, reference=phage.encode())
    assert row.name.startswith(f"{shelf}/one.cdz/") and row[1:] == cdnazip.entropy(folder / "a.fa")[1:]
    with pytest.raises(cdnazip.ArchiveError, match=r"one\.cdz: the archive needs the reference"):
        cdnazip.entropy(shelf)
    with pytest.raises(cdnazip.InputError, match="is a collection"):
        cdnazip.entropy(io.BytesIO((shelf / "one.cdz").read_bytes()))


def test_text_given_to_compress_is_told_what_to_pass():
    with pytest.raises(TypeError, match=r'text\.encode\(\) or b"ACGT".*not str.*compress_file'):
        cdnazip.compress("ACGT")
    with pytest.raises(TypeError, match=r"not NoneType.*decompress_file"):
        cdnazip.decompress(None)


def test_an_evaluation_gives_its_figure(phage):
    result = cdnazip.evaluate([phage[:3000], phage[3000:]], ["a", "b"], fragment=200, folds=2)
    assert isinstance(result.plot(), Figure)
