import os
import subprocess
import sys
from pathlib import Path

import pytest

from cdnazip.analysis.inputs import read
from cdnazip.sequence.alphabet import DNA

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def corpus_folder():
    return ROOT / "corpus"


@pytest.fixture(scope="session")
def phage(corpus_folder):
    """The first 6,000 letters of lambda."""
    return DNA.spell(read(corpus_folder / "lambda.fa").bases[:6000])


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture(scope="session")
def run_cdnazip():
    """Runs the program, and checks its exit status."""

    def run(*arguments, status=0, stdin=None):
        command = [sys.executable, "-m", "cdnazip", *map(str, arguments)]
        done = subprocess.run(command, cwd=ROOT, input=stdin or "", capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    """Two worker processes on loopback, each restarted if it dies. Connect to its `scheduler_address`."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # the scheduler serves /health here even with no dashboard
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as cluster:
        yield cluster


class Program:
    """The command line, run in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-m", "cdnazip", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=environment, **pipes | options)

    def __call__(self, *arguments, status=0, data=None, **options):
        if data is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*arguments, **options)
        output, errors = process.communicate(data)
        errors = (errors or b"").decode()
        assert process.returncode == status, errors
        assert "Traceback" not in errors
        return subprocess.CompletedProcess(arguments, status, output, errors)

    def fails(self, *arguments, **options):
        """The one line that it fails with."""
        (line,) = self(*arguments, status=1, **options).stderr.splitlines()
        assert line.startswith("cdnazip: ")
        return line

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())


@pytest.fixture
def program(tmp_path):
    return Program(tmp_path)
