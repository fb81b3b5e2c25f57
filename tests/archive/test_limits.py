import io
import resource

import pytest

import cdnazip
from cdnazip.archive import blocks
from tests.archive.samples import HUMHBB_GENBANK, LAMBDA_FASTA

SIZE = len(LAMBDA_FASTA)
NAME = LAMBDA_FASTA[1:].split()[0].decode()
READERS = [
    cdnazip.decompress,
    lambda data, **limit: cdnazip.decompress_file(io.BytesIO(data), io.BytesIO(), **limit).content_size,
    lambda data, **limit: cdnazip.info(data, records=True, **limit),
    lambda data, **limit: cdnazip.extract(data, NAME + ":1-5", **limit),
    lambda data, **limit: cdnazip.open(io.BytesIO(data), **limit).read(1),
]


@pytest.fixture(scope="module")
def archive():
    return cdnazip.compress(LAMBDA_FASTA, level="fast", block_size=4000)


@pytest.mark.parametrize("read", READERS)
def test_the_size_is_checked_before_any_work(archive, read, monkeypatch):
    assert read(archive, max_size=SIZE) == read(archive)
    monkeypatch.setattr(blocks, "unpack_streams", None)  # the first step of decoding, and of outlining
    with pytest.raises(cdnazip.ArchiveError, match=f"at least {SIZE:,} bytes"):
        read(archive, max_size=SIZE - 1)


@pytest.mark.parametrize(
    "command", [["decompress", "-o", "x"], ["test", "-"], ["info", "-"], ["extract", "-", NAME]]
)
def test_the_limit_holds_for_a_pipe_of_joined_archives(program, archive, command):
    assert "--max-size is 60,000" in program.fails(*command, "--max-size", "60k", data=archive * 2)
    assert program.files() == []


def test_a_huge_thread_count_does_not_hold_back_more_blocks():
    def written_before_close(threads):
        sink = io.BytesIO()
        with cdnazip.open(sink, "wb", level="fast", block_size=100, threads=threads) as file:
            file.write(LAMBDA_FASTA * 2)
            file.flush()
            return sink.tell()

    assert written_before_close(100_000) == written_before_close(None) > 0


@pytest.mark.parametrize("megabytes", [48, 170])  # too little for numpy, and for LLVM
def test_too_little_memory_is_named(program, megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)

    assert program.fails("compress", data=LAMBDA_FASTA, preexec_fn=limit).endswith(": not enough memory")


def test_bits_per_base_leaves_out_the_annotation(program):
    done = program("compress", "-l", "fast", data=HUMHBB_GENBANK)
    info = cdnazip.info(done.stdout)
    assert 1.6 < info.bits_per_base < 1.9
    assert (
        f"ratio {len(HUMHBB_GENBANK) / len(done.stdout):.2f}, {info.bits_per_base:.4f} bits/base"
        in done.stderr
    )
    assert program("decompress", data=done.stdout).stderr.split(",")[-1] == done.stderr.split(",")[-1]
