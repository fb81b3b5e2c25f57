import bz2
import gzip
import json
import lzma
import os
import pty
import resource
import signal
import subprocess
import sys
import time

import pytest
from xopen import xopen

import cdnazip
from cdnazip.archive import writer
from cdnazip.cli import batch
from tests.archive import samples
from tests.archive.samples import LAMBDA_FASTA, ROOT

FAST = "compress", "--level", "fast"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "x.fa").write_bytes(LAMBDA_FASTA)
    return tmp_path / "x.fa"


@pytest.fixture
def archive(source):
    return cdnazip.compress_file(source, level="fast").output


def test_there_and_back_with_mode_and_time(program, source):
    source.chmod(0o640)
    os.utime(source, ns=(10**18, 10**18 + 123))
    assert "bits/base" in program(*FAST, "x.fa").stderr
    assert program.files() == ["x.fa", "x.fa.cdz"]
    source.unlink()
    assert program("decompress", "-q", "--rm", "x.fa.cdz").stderr == ""
    assert program.files() == ["x.fa"] and source.read_bytes() == LAMBDA_FASTA
    assert (source.stat().st_mode & 0o777, source.stat().st_mtime_ns) == (0o640, 10**18 + 123)


def test_pipes_and_process_substitution(program):
    zipped = gzip.compress(LAMBDA_FASTA)  # standard input is taken as it is
    assert program("decompress", "-", data=program(*FAST, data=zipped).stdout).stdout == zipped
    archive = program(
        *FAST, "--block-size", "10k", "/dev/stdin", "-o", "/dev/stdout", data=LAMBDA_FASTA
    ).stdout
    assert cdnazip.info(archive).blocks == 5
    assert program("decompress", "-c", "/dev/stdin", data=archive).stdout == LAMBDA_FASTA
    assert program.files() == []


def test_an_existing_output_needs_force(program, source):
    (program.folder / "x.fa.cdz").write_bytes(b"earlier")
    assert "already exists" in program.fails(*FAST, "x.fa")
    assert (program.folder / "x.fa.cdz").read_bytes() == b"earlier"
    program(*FAST, "-f", "x.fa")
    assert "OK" in program("test", "x.fa.cdz").stderr


def test_clashes_are_refused_before_any_work_even_with_force(program, source):
    (program.folder / "x.fa.gz").write_bytes(gzip.compress(b"other"))
    (program.folder / "a.fa").hardlink_to(source)
    assert "both be written" in program.fails(*FAST, "-f", "a.fa", "x.fa", "x.fa.gz")
    assert "both an input" in program.fails(*FAST, "-f", "x.fa", "-o", "a.fa")
    with source.open("rb") as reading, source.open("ab") as appending:
        assert "both an input" in program.fails(*FAST, "-f", "-o", "x.fa", stdin=reading)
        assert "both an input" in program.fails(*FAST, "-c", "x.fa", stdout=appending)
    with pytest.raises(cdnazip.InputError, match="both an input"):
        cdnazip.compress_file(source, source, force=True)
    assert program.files() == ["a.fa", "x.fa", "x.fa.gz"] and source.read_bytes() == LAMBDA_FASTA


def test_one_failure_does_not_stop_the_rest(program, source):
    (program.folder / "folder").mkdir()
    (program.folder / "y.fa").write_bytes(b"ACGT")
    errors = program(*FAST, "-q", "missing\x1b[31m", "x.fa", "folder", "y.fa", status=1).stderr.splitlines()
    assert errors[0] == "cdnazip: missing\\x1b[31m: No such file or directory" and len(errors) == 2
    assert program.files() == ["folder", "x.fa", "x.fa.cdz", "y.fa", "y.fa.cdz"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("compress", "-c", "--rm", "x"),
        ("compress", "-o", "z", "x", "y"),
        ("compress", "--block-size", "3G"),
        ("test",),
        ("zip",),
    ],
)
def test_usage_errors_exit_2(program, arguments):
    assert "Error" in program(*arguments, status=2).stderr


def test_a_bad_archive_gives_one_line_and_no_output(program, archive, source):
    archive.write_bytes(archive.read_bytes()[:-1])
    for command in (["test"], ["info"], ["decompress", "-f", "--rm"]):
        assert "x.fa.cdz: the archive is truncated" in program.fails(*command, "x.fa.cdz")
    assert "not a cdnazip archive" in program.fails("decompress", "x.fa", "-o", "y")
    assert program.files() == ["x.fa", "x.fa.cdz"] and source.read_bytes() == LAMBDA_FASTA


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compressed_files_are_stored_by_content_and_must_be_whole(tmp_path, suffix):
    zipped = tmp_path / f"x.fa.{suffix}"
    with xopen(zipped, "wb", threads=0) as file:
        file.write(LAMBDA_FASTA)
    whole = zipped.read_bytes()
    for broken in (
        b"",
        whole[:5],
        whole[:-1],
        whole[:3000],
        whole + whole[:3000],
        whole + whole[1:] * 20,
        LAMBDA_FASTA,
    ):
        zipped.write_bytes(broken)
        with pytest.raises(cdnazip.InputError, match="cannot be decompressed"):
            cdnazip.compress_file(zipped, level="fast")
    zipped.write_bytes(whole * 2)
    assert cdnazip.compress_file(zipped, level="fast").output == tmp_path / "x.fa.cdz"
    assert cdnazip.decompress_file(tmp_path / "x.fa.cdz").output.read_bytes() == LAMBDA_FASTA * 2


def test_rm_removes_only_what_can_be_restored(program, source):
    (program.folder / "y.bz2").write_bytes(bz2.compress(b"ACGT"))
    (program.folder / "z.xz").write_bytes(lzma.compress(b"ACGT"))
    assert "not a regular file" in program(*FAST, "--rm", "x.fa", "-o", os.devnull).stderr
    errors = program(*FAST, "--rm", "-q", *program.files()).stderr
    assert errors.count("--rm-packed removes") == 2
    assert program.files() == ["x.fa.cdz", "y.bz2", "y.cdz", "z.cdz", "z.xz"]


def test_rm_decodes_and_compares_first(source, monkeypatch):
    finish = writer.ArchiveWriter.finish
    monkeypatch.setattr(
        writer.ArchiveWriter, "finish", lambda self: (finish(self), source.write_bytes(LAMBDA_FASTA.lower()))
    )
    with pytest.raises(cdnazip.CdnazipError, match="does not match its source"):
        batch.verified(
            cdnazip.compress_file, batch.Removal(True), source, source.with_name("x.cdz"), level="fast"
        )
    assert list(source.parent.iterdir()) == [source]


def test_rm_spares_a_source_that_changed(source, archive):
    job = batch.Job(source, archive, source.stat())
    source.write_bytes(b"newer")
    with pytest.raises(cdnazip.CdnazipError, match="changed"):
        batch.remove_source(job, (), batch.Removal(True))
    assert source.exists()


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGXCPU, signal.SIGUSR1, signal.SIGUSR2]
)
def test_a_signal_leaves_no_partial_file(program, number):
    def prepare():
        signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    (program.folder / "out").write_bytes(b"earlier")
    with program.start(
        *FAST,
        "-f",
        "-o",
        "out",
        stdin=subprocess.PIPE,
        preexec_fn=prepare,
    ) as process:
        while len(program.files()) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait() == -number and process.stderr.read() == b""
    assert program.files() == ["out"] and (program.folder / "out").read_bytes() == b"earlier"


def test_a_full_disk_leaves_no_partial_file(program, archive, source):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "x.fa: File too large" in program.fails("decompress", "-f", "--rm", "x.fa.cdz", preexec_fn=fill)
    assert program.files() == ["x.fa", "x.fa.cdz"] and source.read_bytes() == LAMBDA_FASTA


@pytest.mark.parametrize("command", [("decompress", "-c"), ("info",)])
def test_a_closed_pipe_ends_it_quietly(program, archive, command):
    reading, writing = os.pipe()
    os.close(reading)
    assert program(*command, "x.fa.cdz", "x.fa.cdz", stdout=writing, status=1).stderr == ""
    os.close(writing)


def test_compressed_bytes_stay_off_a_terminal(program, source):
    master, terminal = pty.openpty()
    assert "terminal" in program.fails(*FAST, "-c", "x.fa", stdout=terminal)
    assert "terminal" in program.fails("decompress", stdin=terminal)
    os.close(master)
    os.close(terminal)


def test_long_work_shows_a_bar_on_a_terminal(program, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    master, terminal = pty.openpty()
    with program.start(
        *FAST, "-t", "1", "--block-size", "4k", "-o", "[red]", stdin=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        while not program.files():
            time.sleep(0.01)
        time.sleep(0.8)
        process.communicate(LAMBDA_FASTA)
    shown = b""
    while b"bits/base" not in shown:
        shown += os.read(master, 65536)
    os.close(master)
    assert b"\x1b[?25l" in shown and b"in [red]" in shown


def test_info(program, archive):
    (program.folder / "p.cdz").write_bytes(cdnazip.compress(b">=a\x1b\n" + samples.PROTEIN))
    assert b"general-purpose compressor" in program("info", "p.cdz").stdout
    (row,) = json.loads(program("info", "--format", "json", "x.fa.cdz").stdout)
    assert (row["level"], row["bases"]) == ("fast", 48_502)
    assert row["bits_per_base"] == 8 * row["stored_bases"] / 48_502
    assert row["ratio"] == len(LAMBDA_FASTA) / archive.stat().st_size
    assert sum(size for name, size in row.items() if name.startswith("stored_")) == archive.stat().st_size
    rows = program("info", "--records", "--format", "tsv", "p.cdz").stdout.splitlines()
    assert rows[1:3] == [b"p.cdz\t'=a\\x1b\t0", b"p.cdz\tprotein0\t300"]


@pytest.mark.parametrize(
    "arguments", [["--help"], ["--version"], ["info", "x.fa.cdz"], ["compress", "--help"]]
)
def test_quick_commands_import_nothing_heavy(archive, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cdnazip", *arguments]
    result = subprocess.run(
        command, cwd=archive.parent, env={"PYTHONPATH": str(ROOT)}, capture_output=True, check=True
    )
    imported = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert "typer" in imported and not imported & {"numba", "numpy", "llvmlite", "rich"}


def test_a_cluster_makes_the_same_archives_though_a_worker_dies(program):
    distributed = pytest.importorskip("distributed")
    contents = {f"{index:02}.fq": samples.fastq(20 + index) for index in range(12)}
    for name, content in contents.items():
        (program.folder / name).write_bytes(content)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(
        **options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
    ) as cluster:
        with program.start(*FAST, "--rm", "--scheduler", cluster.scheduler_address, *contents) as process:
            assert b"bits/base" in process.stderr.readline()
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            errors = process.communicate()[1]
        assert process.returncode == 0, errors
    assert program.files() == [f"{name}.cdz" for name in contents]
    for name, content in contents.items():
        assert (program.folder / f"{name}.cdz").read_bytes() == cdnazip.compress(content, level="fast")
