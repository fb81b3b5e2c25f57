"""Which files a command touches: links, descriptors, folders, and a cluster's outputs."""

import os
import signal
import time

import pytest

import cdnazip

FAST = "compress", "--level", "fast"
TEXT = b">a\n" + b"ACGTTGCA" * 50 + b"\n"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "x.fa").write_bytes(TEXT)
    return tmp_path / "x.fa"


def test_a_link_at_the_output_is_replaced_and_never_followed(program, source):
    link, target = program.folder / "x.fa.cdz", program.folder / "target"
    link.symlink_to(target)
    assert "already exists" in program.fails(*FAST, "x.fa")
    target.write_bytes(b"precious")
    program(*FAST, "-f", "x.fa")
    assert target.read_bytes() == b"precious" and cdnazip.decompress(link.read_bytes()) == TEXT


def test_a_descriptor_is_appended_to(program, source):
    with (program.folder / "all.cdz").open("ab") as joined:
        program(*FAST, "-f", "x.fa", "-o", "/dev/fd/1", stdout=joined)
        named = f"/dev/fd/{joined.fileno()}"
        assert "is kept" in program(*FAST, "--rm", "x.fa", "-o", named, pass_fds=[joined.fileno()]).stderr
    assert cdnazip.decompress((program.folder / "all.cdz").read_bytes()) == TEXT * 2
    assert source.exists()


def test_a_file_named_dash_is_a_file(program, source):
    source.rename(program.folder / "-")
    assert program(*FAST, "--rm", "./-").stdout == b""
    assert program.files() == ["-.cdz"]
    assert program("decompress", "./-.cdz").stdout == b""
    assert (program.folder / "-").read_bytes() == TEXT


def test_r_takes_folders_and_no_reference(program, source):
    deep = program.folder / "tree" / "deep"
    deep.mkdir(parents=True)
    (deep / "y.fa").write_bytes(TEXT.lower())
    (deep / "outside").symlink_to(program.folder)
    assert "use -r" in program.fails(*FAST, "tree")
    assert "outside is passed over" in program(*FAST, "--rm", "-r", "x.fa", "tree", "tree/deep/y.fa").stderr
    assert cdnazip.decompress((deep / "y.fa.cdz").read_bytes()) == TEXT.lower()
    assert "no files to compress" in program(*FAST, "-r", "tree").stderr
    (deep / "notes").write_bytes(b"not an archive")
    assert program("test", "-r", ".").stderr.count("OK") == 2
    program("decompress", "--rm", "-r", ".")
    assert sorted(path.name for path in deep.iterdir()) == ["notes", "outside", "y.fa"]
    assert source.read_bytes() == TEXT


def start_on_cluster(program, cluster, *options):
    """Returns once a worker is reading its source, which is a named pipe."""
    os.mkfifo(program.folder / "slow")
    process = program.start(*FAST, "--scheduler", cluster.scheduler_address, "slow", "-o", "out", *options)
    return process, (program.folder / "slow").open("wb")


def test_a_cluster_does_not_replace_a_rivals_output(program, dask_cluster):
    process, feed = start_on_cluster(program, dask_cluster, "--rm")
    with feed:
        (program.folder / "out").write_bytes(b"rival")
        feed.write(TEXT)
    assert b"out already exists" in process.communicate()[1] and process.returncode == 1
    assert program.files() == ["out", "slow"] and (program.folder / "out").read_bytes() == b"rival"


def test_a_worker_replaces_nothing_once_the_client_is_stopped(program, dask_cluster):
    (program.folder / "out").write_bytes(b"earlier")
    process, feed = start_on_cluster(program, dask_cluster, "-f")
    with feed:
        feed.write(TEXT)
        feed.flush()  # once the client is gone, the worker may stop reading
        process.send_signal(signal.SIGTERM)
        process.communicate()
    with dask_cluster.get_client() as client:
        while any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()):
            time.sleep(0.05)
    assert program.files() == ["out", "slow"] and (program.folder / "out").read_bytes() == b"earlier"
