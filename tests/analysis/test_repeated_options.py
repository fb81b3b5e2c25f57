import pytest
from typer.testing import CliRunner

from cdnazip.cli.app import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("entropy", "--annotation"),
        ("classify", "--classes"),
        ("classify", "--model"),
        ("profile", "--plot"),
        ("compress", "--output"),
        ("corpus run", "--seed"),
    ],
)
def test_an_option_of_one_value_is_refused_twice(command, option):
    result = invoke(*command.split(), "x.fa", option, "1", f"{option}=2")
    assert result.exit_code == 2 and f"{option} takes one value" in result.output


def test_lists_flags_and_threads_may_be_repeated(corpus_folder):
    options = "-m", "ngram", "--order=1", "--order=2", "--per-record", "--per-record", "-t1", "-t2"
    result = invoke("entropy", corpus_folder / "lambda.fa", *options)
    assert result.exit_code == 0 and result.output.count("ngram") == 2
