import csv
import io
import json

import numpy as np
import pytest

from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.cli.tables import Column, write_rows
from cdnazip.errors import InputError

COLUMNS = [Column("name"), Column("bases", ","), Column("bits", ".2f")]


def written(rows, format):
    stream = io.StringIO()
    write_rows(COLUMNS, rows, format, stream)
    return stream.getvalue()


def test_the_three_formats():
    rows = [("a", 12345, 1.234), ("{long}", np.int64(7), float("nan"))]
    assert written(rows, "table") == "name     bases  bits\na       12,345  1.23\n{long}       7     -\n"
    assert written(rows, "tsv") == "name\tbases\tbits\na\t12345\t1.23\n{long}\t7\t\n"
    assert json.loads(written(rows, "json")) == [
        {"name": "a", "bases": 12345, "bits": 1.234},
        {"name": "{long}", "bases": 7, "bits": None},
    ]


def test_no_rows():
    assert json.loads(written([], "json")) == []
    assert written([], "tsv") == "name\tbases\tbits\n"
    assert written([], "table") == "name  bases  bits\n"


def test_text_stays_text():
    names = ["=1+1", " @SUM(A1)", '"open', '"', "a\tb\nc", "\x1b[31m[bold]", "-", "é"]
    rows = [(name, -1, None) for name in names]
    cells = list(csv.reader(io.StringIO(written(rows, "tsv")), delimiter="\t"))[1:]
    escaped = ["'=1+1", "' @SUM(A1)", "'\"open", "'\"", r"a\tb\nc", r"\x1b[31m[bold]", "-", "é"]
    assert cells == [[name, "-1", ""] for name in escaped]
    assert [row["name"] for row in json.loads(written(rows, "json"))] == names
    assert r"\x1b[31m[bold]" in written(rows, "table")


@pytest.mark.parametrize("format", ["table", "tsv", "json"])
def test_rows_are_written_before_the_last_exists(format):
    stream = io.StringIO()

    def rows():
        yield from (("read", number, 0.5) for number in range(5000))
        assert stream.getvalue().count("read") >= 2000

    write_rows(COLUMNS, rows(), format, stream)
    assert stream.getvalue().count("read") == 5000
    if format == "json":
        assert len(json.loads(stream.getvalue())) == 5000


def test_labels_are_not_mathematics_and_are_not_hidden(tmp_path):
    with figure_saved(tmp_path / "plot.svg") as figure:
        axes = figure.subplots()
        axes.plot([1, 2], label=plain("_a $\\nonsense{$ \0 基"))
        assert len(axes.legend().get_texts()) == 1
    assert "nonsense" in (tmp_path / "plot.svg").read_text()


def test_a_plot_replaces_no_input(tmp_path):
    for name, reason in [("genome.fa", r"must end in \.png"), ("genome.png", "both an input")]:
        (tmp_path / name).write_text("ACGT")
        with pytest.raises(InputError, match=reason), figure_saved(tmp_path / name, inputs=[tmp_path / name]):
            pass
        assert (tmp_path / name).read_text() == "ACGT"
