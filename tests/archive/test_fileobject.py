import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dnaio
import pytest
from Bio import SeqIO

import cdnazip
from tests.archive import samples
from tests.archive.samples import LAMBDA, LAMBDA_FASTA


@pytest.fixture
def path(tmp_path):
    with cdnazip.open(tmp_path / "x.cdz", "wb", level="fast", block_size=10_000) as file:
        for line in LAMBDA_FASTA.splitlines(keepends=True):
            file.write(line)
        assert file.tell() == len(LAMBDA_FASTA)
    return tmp_path / "x.cdz"


def test_writing_in_pieces_makes_the_same_archive(path):
    assert path.read_bytes() == cdnazip.compress(LAMBDA_FASTA, level="fast", block_size=10_000)


def test_biopython_reads_through_it(path):
    with cdnazip.open(path, "rt") as file:
        assert bytes(SeqIO.read(file, "fasta").seq) == LAMBDA


def test_dnaio_reads_and_writes_through_it(tmp_path):
    reads = list(dnaio.open(io.BytesIO(samples.fastq(50))))
    with (
        cdnazip.open(tmp_path / "x.cdz", "wb", level="fast") as file,
        dnaio.open(file, mode="w", fileformat="fastq") as writer,
    ):
        for read in reads:
            writer.write(read)
    with cdnazip.open(tmp_path / "x.cdz") as file:
        assert list(dnaio.open(file)) == reads


def test_reading_and_seeking(path):
    with cdnazip.open(path) as file:
        assert file.readline() == LAMBDA_FASTA.splitlines(keepends=True)[0]
        for offset, whence, place in [
            (30_000, 0, 30_000),
            (5, 0, 5),
            (-20, 2, len(LAMBDA_FASTA) - 20),
            (-100, 1, len(LAMBDA_FASTA) - 110),
        ]:
            assert file.seek(offset, whence) == place
            assert file.read(10) == LAMBDA_FASTA[place : place + 10]
        file.seek(7)
        assert file.read() == LAMBDA_FASTA[7:]
    with pytest.raises(ValueError, match="closed"):
        file.read()


def test_appending_and_exclusive_creation(path):
    with cdnazip.open(path, "at", level="fast", encoding="utf-8") as file:
        file.write(">é\n")
    assert cdnazip.decompress(path.read_bytes()) == LAMBDA_FASTA + ">é\n".encode()
    with pytest.raises(FileExistsError):
        cdnazip.open(path, "x")


def test_a_file_object_is_left_open():
    archive = io.BytesIO()
    cdnazip.open(archive, "w").close()
    assert cdnazip.decompress(archive.getvalue()) == b""


def test_damage_never_looks_like_the_end(path):
    with cdnazip.open(io.BytesIO(path.read_bytes()[:-9])) as file:
        for _ in range(2):
            with pytest.raises(cdnazip.ArchiveError):
                file.read()


@pytest.mark.parametrize(
    "arguments",
    [
        {"mode": "r+"},
        {"mode": "w", "encoding": "ascii"},
        {"mode": "w", "level": "9"},
        {"mode": "wt", "encoding": "no"},
    ],
)
def test_bad_arguments_leave_the_file_alone(path, arguments):
    before = path.read_bytes()
    with pytest.raises((ValueError, LookupError)):
        cdnazip.open(path, **arguments)
    assert path.read_bytes() == before


def test_the_api_is_safe_from_several_threads():
    contents = [samples.fastq(70 + index) for index in range(8)]
    with ThreadPoolExecutor(4) as pool:
        archives = list(pool.map(lambda content: cdnazip.compress(content, level="fast"), contents))
        assert list(pool.map(cdnazip.decompress, archives)) == contents
    assert archives == [cdnazip.compress(content, level="fast") for content in contents]


def test_a_file_that_is_never_closed_keeps_its_content(tmp_path):
    script = """if True:
        import gc, io, sys, cdnazip
        def opened(name, mode):
            return cdnazip.open(f"{sys.argv[1]}/{name}", mode, level="fast", block_size=1000, threads=2)
        text, wrapped, cycle = opened("text", "wt"), io.TextIOWrapper(opened("wrapped", "wb")), []
        for file in (text, wrapped):
            file.write("ACGT" * 600)
        if sys.argv[2] == "collect":
            cycle += [cycle, opened("cycle", "wt")]
            cycle[1].write("ACGT" * 600)
            del cycle
            gc.collect()
    """
    for how, count in (("exit", 2), ("collect", 3)):
        done = subprocess.run(
            [sys.executable, "-c", script, tmp_path, how], cwd=samples.ROOT, capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")
        contents = [cdnazip.decompress(path.read_bytes()) for path in tmp_path.iterdir()]
        assert contents == [b"ACGT" * 600] * count
