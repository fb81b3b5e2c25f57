from importlib import import_module

import pytest
import typer
from typer.testing import CliRunner

from cdnazip.cli.repeats import StrictCommand


def invoke(name, *arguments):
    app = typer.Typer(rich_markup_mode=None)
    app.command(cls=StrictCommand)(import_module(f"cdnazip.cli.commands.{name}").command)
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("name", "option"),
    [("entropy", "--annotation"), ("classify", "--classes"), ("classify", "--model"), ("profile", "--plot")],
)
def test_an_option_of_one_value_is_refused_twice(name, option):
    result = invoke(name, "x.fa", option, "one", f"{option}=two")
    assert result.exit_code == 2 and f"{option} takes one value" in result.output


def test_lists_flags_and_threads_may_be_repeated(corpus_folder):
    options = "-m", "ngram", "--order=1", "--order=2", "--per-record", "--per-record", "-t1", "-t2"
    result = invoke("entropy", corpus_folder / "lambda.fa", *options)
    assert result.exit_code == 0 and result.output.count("ngram") == 2


def test_the_program_refuses_it(run_cdnazip):
    assert "one value" in run_cdnazip("corpus", "run", "x", "--seed=1", "--seed=2", status=2).stderr
