import csv
import json

import pytest

from cdnazip import InputError, pack
from cdnazip.analysis.classify.labelled import labels_from_table
from cdnazip.analysis.inputs import read
from cdnazip.analysis.samples import bare_name
from cdnazip.sequence.alphabet import DNA


@pytest.fixture(scope="module")
def files(tmp_path_factory, genomes):
    folder = tmp_path_factory.mktemp("files")
    (folder / "classes").mkdir()
    texts = {name: f">{name}1 kind={name}\n{DNA.spell(bases[:9000])}\n" for name, bases in genomes.items()}
    for name, text in texts.items():
        (folder / "classes" / f"{name}.fa").write_text(text)
    (folder / "classes" / "human.fa.fai").write_text("human1\t9000\n")
    (folder / "all.fa").write_text("".join(texts.values()))
    (folder / "labels.tsv").write_text("human1\thuman\nphage1\tphage\n")
    (folder / "files.csv").write_text("class,file\nphage,x.fa\nhuman,y\n")
    (folder / "unnamed").mkdir()
    for name, label in (("x.fa", "phage"), ("y.fa", "human")):
        (folder / "unnamed" / name).write_text(texts[label])
    pack(
        [folder / "classes" / name for name in ("phage.fa", "human.fa")], folder / "packed.cdz", level="fast"
    )
    pieces = (DNA.spell(bases[500:600]) for bases in genomes.values())
    (folder / "reads.fa").write_text(">=first\n{}\n>second\n{}\n>third\n{}\n".format(*pieces, "CA" * 50))
    return folder


def test_every_way_to_give_classes_agrees(run_cdnazip, files):
    run_cdnazip("train", "--classes", files / "classes", "-o", files / "saved.cdm")
    ways = [
        [f"--class={name}={files / 'classes' / name}.fa" for name in ("phage", "human")],
        ["--classes", files / "all.fa", "--labels", files / "labels.tsv"],
        ["--classes", files / "all.fa", "--label-pattern", "kind=(.*)"],
        ["--classes", files / "unnamed", "--labels", files / "files.csv"],
        ["--classes", files / "packed.cdz"],
        ["--classes", files / "packed.cdz", "--labels", files / "labels.tsv"],
        ["--model", files / "saved.cdm"],
    ]
    (output,) = {
        run_cdnazip("classify", *way, "--all", "--format=tsv", files / "reads.fa").stdout for way in ways
    }
    rows = list(csv.DictReader(output.splitlines(), delimiter="\t"))
    assert [(row["query"], row["class"]) for row in rows] == [
        ("'=first", "human"),
        ("second", "phage"),
        ("third", "unclassified"),
    ]
    assert float(rows[0]["margin"]) == pytest.approx(
        float(rows[0]["bits:phage"]) - float(rows[0]["bits:human"]), abs=0.02
    )


def test_train_never_replaces_an_input(run_cdnazip, files):
    target = files / "classes" / "human.fa"
    assert "input" in run_cdnazip("train", "--classes", files / "classes", "-fo", target, status=1).stderr
    assert target.read_text().startswith(">human1")


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ([], 2, "no classes"),
        (["--class", "x.fa"], 2, "NAME=FILE"),
        (["--model", "README.md"], 1, "not a .cdm"),
    ],
)
def test_mistakes_are_named(run_cdnazip, files, options, status, words):
    assert words in run_cdnazip("classify", *options, files / "reads.fa", status=status).stderr


@pytest.mark.parametrize("method", ["compress", "hexamer"])
def test_evaluate_by_region(run_cdnazip, corpus_folder, method):
    options = "--by-region", "--fragment=54", "--closed", "--folds=2", "--format=json", "--method", method
    result = json.loads(run_cdnazip("evaluate", "--classes", corpus_folder / "humhbb.gb", *options).stdout)
    assert result["classes"] == ["coding", "noncoding"] and result["balanced_accuracy"] > 0.75
    assert sum(map(sum, result["confusion"])) == result["queries"] > 1300


@pytest.mark.parametrize(
    "table",
    [
        "\ufeffa\tx y\r\nb\tz\r\n\r\n",
        'name,label\n"a","x y"\nb, z,,\nc,other\n',
        "class,name\nx y,a\nz,b\n",
        "id;year;Class\na;1999;x y\nb;2001;z\n",
        '>a  "x y"\nb z\n',
    ],
)
def test_label_tables_as_people_save_them(tmp_path, table):
    (tmp_path / "labels").write_bytes(table.encode())
    assert labels_from_table(read(">a\nAC\n>b more\nGT\n"), tmp_path / "labels") == ["x y", "z"]


@pytest.mark.parametrize(
    ("table", "words"), [("a,x\n", "no label"), ("a,x\na,y\nb,x\n", "both"), ("a,1,x\nb,2,y\n", "columns")]
)
def test_unclear_label_tables_are_refused(tmp_path, table, words):
    (tmp_path / "labels").write_text(table)
    with pytest.raises(InputError, match=words):
        labels_from_table(read(">a\nAC\n>b\nGT\n"), tmp_path / "labels")


def test_a_name_keeps_all_but_its_format():
    assert [bare_name(name) for name in ("d/E.coli.K12.fna.gz", "v1.2", ".fa")] == [
        "E.coli.K12",
        "v1.2",
        ".fa",
    ]
