"""What users of gzip, tar and samtools expect."""

import gzip
import io
import os
import pty
import shutil
import subprocess
import sys

import pytest
from Bio import bgzf

import cdnazip
from cdnazip.gzipping import BgzfWriter
from tests.archive import samples
from tests.archive.samples import LAMBDA_FASTA, ROOT

needs_samtools = pytest.mark.skipif(not shutil.which("samtools"), reason="no samtools")


def store(program, content, name="x.fa.cdz"):
    (program.folder / name).write_bytes(cdnazip.compress(content, level="fast"))


def test_with_no_command_it_is_a_silent_filter(program):
    there = program(data=LAMBDA_FASTA)
    back = program("-d", data=there.stdout)
    assert (back.stdout, there.stderr, back.stderr) == (LAMBDA_FASTA, "", "")
    assert "not a cdnazip archive" in program.fails("-d", data=b"plain")
    assert "follow their command" in program("-l", "fast", "compress", "x.fa", status=2).stderr


@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_on_a_terminal_it_shows_help(program, stream):
    master, terminal = pty.openpty()
    shown = program(status=2, **{stream: terminal}).stderr
    commands = [line.split()[0] for line in shown.partition("Commands:\n")[2].splitlines()]
    assert commands[:4] == ["compress", "decompress", "pack", "unpack"]
    os.close(master)
    os.close(terminal)


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU tar")
def test_tar_drives_it_both_ways(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "x.fa").write_bytes(LAMBDA_FASTA)
    for arguments in (["-cf", "x.tar.cdz", "x.fa"], ["-xf", "x.tar.cdz", "-C", "out"]):
        command = ["tar", "-I", f"{sys.executable} -m cdnazip -l fast", *arguments]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    assert (tmp_path / "out/x.fa").read_bytes() == LAMBDA_FASTA
    assert cdnazip.info(tmp_path / "x.tar.cdz").levels == ("fast",)


def test_cat_prints_each_and_goes_on_past_a_failure(program):
    store(program, LAMBDA_FASTA)
    done = program("cat", "x.fa.cdz", "missing", "x.fa.cdz", status=1)
    assert done.stdout == LAMBDA_FASTA * 2 and done.stderr.count("\n") == 1
    assert program.files() == ["x.fa.cdz"]


def test_a_folder_of_gz_migrates_and_comes_back(program):
    reads = gzip.compress(samples.fastq(50))
    for name, content in {"a.fq.gz": reads, "cut.fq.gz": reads[:-4], "plain.txt": b"notes"}.items():
        (program.folder / name).write_bytes(content)
    program("compress", "-l", "fast", "--rm-packed", "-r", ".", status=1)
    assert program.files() == ["a.fq.cdz", "cut.fq.gz", "plain.txt", "plain.txt.cdz"]
    program("decompress", "--gzip", "--rm", "a.fq.cdz")
    assert gzip.decompress((program.folder / "a.fq.gz").read_bytes()) == samples.fastq(50)
    program("compress", "-l", "fast", "--rm-packed", "--keep", "a.fq.gz")
    assert program.files()[:2] == ["a.fq.cdz", "a.fq.gz"]


def test_a_gz_goes_only_after_its_content_is_compared(tmp_path, monkeypatch):
    from cdnazip.archive.writer import ArchiveWriter
    from cdnazip.cli.batch import Removal, verified

    source, finish = tmp_path / "x.gz", ArchiveWriter.finish
    source.write_bytes(gzip.compress(b"old"))
    monkeypatch.setattr(
        ArchiveWriter, "finish", lambda self: (finish(self), source.write_bytes(gzip.compress(b"new")))
    )
    with pytest.raises(cdnazip.CdnazipError, match="does not match"):
        verified(cdnazip.compress_file, Removal(compressed=True), source, tmp_path / "x.cdz", level="fast")


@pytest.mark.parametrize("content", [b"", b"A" * 0xFF00, samples.noise(700_000) + LAMBDA_FASTA * 20], ids=len)
def test_bgzf_depends_on_the_content_alone(content):
    results = set()
    for threads, step in ((1, 10**9), (2, 10**9), (2, 0xFF00), (2, 999), (2, 600_001)):
        writer = BgzfWriter(sink := io.BytesIO(), threads)
        for start in range(0, len(content), step):
            writer.write(content[start : start + step])
        writer.finish()
        results.add(sink.getvalue())
    (result,) = results
    assert gzip.decompress(result) == content
    sizes = [size for *_, size in bgzf.BgzfBlocks(io.BytesIO(result))]
    assert len(sizes) == -(-len(content) // 0xFF00) + 1 and sizes[-1] == 0


@needs_samtools
def test_samtools_indexes_an_output_named_gz(program):
    store(program, samples.fasta(samples.LAMBDA * 3, b"a"))
    program("decompress", "x.fa.cdz", "-o", "x.fa.gz")
    expected = subprocess.run(
        ["samtools", "faidx", program.folder / "x.fa.gz", "a:140000-140100"], capture_output=True, check=True
    )
    program("extract", "x.fa.cdz", "a:140000-140100", "-o", "part.fa.gz")
    assert gzip.decompress((program.folder / "part.fa.gz").read_bytes()) == expected.stdout


def test_an_outputs_name_is_never_a_lie_nor_changes_what_was_gzip(program):
    store(program, zipped := gzip.compress(b"ACGT"), "x.gz.cdz")
    store(program, b"ACGT", "y.gz.cdz")
    program("decompress", "x.gz.cdz", "-o", "z.gz")
    program("decompress", "y.gz.cdz")
    assert [(program.folder / name).read_bytes() for name in ("z.gz", "y.gz")] == [zipped, b"ACGT"]
    assert "only .gz can be written" in program.fails("decompress", "y.gz.cdz", "-o", "y.xz")
    assert "y.xz" not in program.files()


@needs_samtools
@pytest.mark.parametrize(
    "options", [["-i"], ["-i", "--mark-strand", "sign", "-n", "7"], ["--mark-strand", "sign"]]
)
def test_regions_from_a_file_and_reverse_complements_are_as_in_samtools(program, options):
    letters = b"ACGTURYKMSWBDHVNXE-*."
    content = samples.fasta(letters + letters.lower(), b"codes") + samples.fasta(samples.LAMBDA[:900], b"a")
    store(program, content)
    (program.folder / "x.fa").write_bytes(content)
    (program.folder / "clean").write_bytes(b"a:5-130\ncodes\na:800-999\n")
    (program.folder / "saved").write_bytes(b"\xef\xbb\xbfa:5-130\r\n\r\ncodes \r\na:800-999")
    command = ["samtools", "faidx", *options, "-r", "clean", "x.fa", "a:1-3"]
    expected = subprocess.run(command, cwd=program.folder, capture_output=True, check=True).stdout
    assert program("extract", *options, "--region-file", "saved", "x.fa.cdz", "a:1-3").stdout == expected


def test_a_region_file_given_wrongly_is_explained(program):
    store(program, LAMBDA_FASTA)
    assert "-r is --reference" in program("extract", "x.fa.cdz", "-r", "regions", status=2).stderr
    assert "looks like BED" in program.fails("extract", "x.fa.cdz", "-R", "-", data=b"a\t0\t5\n")


def test_compress_points_mates_to_pack(program):
    reads = samples.fastq(40)
    for name, content in {"r_1.fq": reads, "r_2.fq.gz": gzip.compress(reads), "x.fa": LAMBDA_FASTA}.items():
        (program.folder / name).write_bytes(content)
    assert "mates" not in program("compress", "-l", "fast", "r_1.fq", "x.fa").stderr
    lines = program(
        "compress", "-l", "fast", "-f", "--rm", "--rm-packed", "r_1.fq", "r_2.fq.gz"
    ).stderr.splitlines()
    assert lines[-1].startswith("r_1.fq and r_2.fq.gz are mates: `cdnazip pack`")
