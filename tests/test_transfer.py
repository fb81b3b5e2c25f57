"""No byte is lost to a non-blocking or unbuffered file."""

import io
import os
import random
import resource
import select
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cdnazip
from cdnazip.opening import open_chunks
from tests.archive.samples import LAMBDA_FASTA

NOISE = random.Random(0).randbytes(300_000)  # several pipes full, even when compressed


def through_slow_pipe(write):
    """What arrives from `write(descriptor)`, when the pipe is non-blocking and is often full."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)

    def take():
        with io.FileIO(reading) as pipe:
            return b"".join(iter(lambda: time.sleep(0.01) or pipe.read(1 << 16), b""))

    with ThreadPoolExecutor(1) as pool:
        taken = pool.submit(take)
        try:
            write(writing)
        finally:
            os.close(writing)
        return taken.result()


def from_pausing_pipe(data, read):
    """`read(descriptor)`, when the pipe is non-blocking and runs dry before each piece of `data`."""
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(read, reading)
        for piece in (data[:2], data[2:3000], data[3000:]):
            os.write(writing, piece)
            while select.select([reading], [], [], 0)[0] and not result.done():
                time.sleep(0.01)
            time.sleep(0.03)
        os.close(writing)
    os.close(reading)
    return result.result()


def test_commands_wait_for_a_full_pipe(program):
    archive = through_slow_pipe(lambda pipe: program("compress", "-l", "fast", data=NOISE, stdout=pipe))
    assert through_slow_pipe(lambda pipe: program("decompress", data=archive, stdout=pipe)) == NOISE
    arguments = "extract", "-", *["a"] * 5
    archive = cdnazip.compress(b">a\n" + LAMBDA_FASTA.partition(b"\n")[2], level="fast")
    printed = through_slow_pipe(lambda pipe: program(*arguments, data=archive, stdout=pipe))
    assert printed == program(*arguments, data=archive).stdout


def test_commands_wait_for_an_empty_pipe(program):
    archive = cdnazip.compress(LAMBDA_FASTA, level="fast")
    assert from_pausing_pipe(archive, lambda pipe: program("decompress", stdin=pipe)).stdout == LAMBDA_FASTA
    measured = from_pausing_pipe(LAMBDA_FASTA, lambda pipe: program("entropy", "-", stdin=pipe))
    assert b"48,502" in measured.stdout


@pytest.mark.parametrize("buffering", [0, -1])
def test_the_api_waits_for_file_objects(buffering):
    def compress(pipe):
        with open(pipe, "wb", buffering, closefd=False) as file:
            cdnazip.compress_file(io.BytesIO(NOISE), file, level="fast")
            with cdnazip.open(file, "wb", level="fast") as archive:
                archive.write(NOISE)

    def decompress(pipe):
        with open(pipe, "rb", buffering, closefd=False) as file:
            return cdnazip.open(file).read()

    assert cdnazip.decompress(through_slow_pipe(compress)) == NOISE * 2
    assert from_pausing_pipe(cdnazip.compress(LAMBDA_FASTA, level="fast"), decompress) == LAMBDA_FASTA


def test_a_pause_in_a_text_file_is_not_its_end():
    def read(pipe):
        with open(pipe, closefd=False) as file, open_chunks(file) as (_, chunks):
            return b"".join(chunks)

    assert from_pausing_pipe(LAMBDA_FASTA, read) == LAMBDA_FASTA


def test_unbuffered_output_to_a_full_disk_fails(program, monkeypatch):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    archive = cdnazip.compress(b">a\n" + b"ACGT" * 1000, level="fast")
    program("extract", "-", "a", data=archive)  # the kernels are cached while there is room
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with (program.folder / "out").open("wb") as out:
        assert "too large" in program.fails("extract", "-", "a", data=archive, stdout=out, preexec_fn=fill)
