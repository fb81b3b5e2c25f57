import itertools
import os
import signal
import socket
import sys
import threading

import numpy as np
import pytest

from cdnazip import executors
from cdnazip.analysis.inputs import read
from cdnazip.analysis.words import word_table
from cdnazip.errors import CdnazipError, InputError
from cdnazip.executors import ClusterExecutor, LocalExecutor, open_executor


@pytest.fixture(params=["local", "cluster"])
def executor(request):
    address = (
        request.getfixturevalue("dask_cluster").scheduler_address if request.param == "cluster" else None
    )
    with open_executor(address, workers=2) as opened:
        yield opened


def test_results_keep_the_order_of_the_items():
    second_done = threading.Event()

    def task(item):
        second_done.set() if item else second_done.wait(10)
        return item

    with LocalExecutor(2) as executor:
        assert list(executor.map(task, [0, 1])) == [0, 1]


def test_items_are_drawn_only_as_results_are_taken(executor):
    items = itertools.count()
    results = executor.map(abs, items, in_flight=3)
    assert [next(results), next(results)] == [0, 1]
    assert next(items) == 4


def test_kernels_give_the_same_anywhere(executor):
    bases = np.random.default_rng(0).integers(0, 4, 100_000, np.uint8)
    tables = executor.map(lambda length, text: word_table(text, length), range(1, 6), executor.share(bases))
    assert [each.tolist() for each in tables] == [word_table(bases, n).tolist() for n in range(1, 6)]


def test_arguments_that_look_like_dask_tasks_arrive_as_they_are(executor):
    items = [(len, "abc"), {"a": (1, [2])}]
    assert list(executor.map(lambda *given: given, items, (abs, -1))) == [(each, (abs, -1)) for each in items]


def test_an_error_comes_in_its_turn(executor):
    results = executor.map(read, ["ACGT", "NNNN", "ACGT"])
    assert len(next(results).bases) == 4
    with pytest.raises(InputError, match="no bases"):
        next(results)


def test_a_killed_worker_loses_nothing(dask_cluster, tmp_path):
    def task(item, shared):
        if item == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return int(shared[item])

    shared = np.arange(1_000_000) ** 2
    with open_executor(dask_cluster.scheduler_address) as executor:
        assert list(executor.map(task, range(12), executor.share(shared))) == [n**2 for n in range(12)]
    assert (tmp_path / "killed").exists()


def test_a_worker_of_another_version_is_refused(dask_cluster, monkeypatch):
    monkeypatch.setattr("cdnazip.executors.__version__", "0.0")
    with (
        open_executor(dask_cluster.scheduler_address) as executor,
        pytest.raises(CdnazipError, match="this is 0"),
    ):
        list(executor.map(abs, [1]))


def test_a_silent_scheduler_is_named():
    pytest.importorskip("distributed")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(CdnazipError, match=f"no Dask scheduler answers at {address}"):
            ClusterExecutor(address, timeout=0.2)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CdnazipError, match=r"dask\[distributed\]"):
        open_executor("unused")


def test_threads_beyond_the_cores_are_not_started():
    assert executors.thread_count(100_000) == executors.available_cores()


@pytest.fixture
def small_cluster(tmp_path):
    """One worker, in this process."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path),
    ) as cluster:
        yield cluster


def test_losing_the_last_worker_ends_the_wait(small_cluster, monkeypatch):
    with open_executor(small_cluster.scheduler_address) as executor:
        monkeypatch.setattr(executors, "_WORKER_SECONDS", 0.2)
        monkeypatch.setattr(executors, "_POLL_SECONDS", 0.1)
        small_cluster.scale(0)
        with pytest.raises(CdnazipError, match="has no workers"):
            list(executor.map(abs, itertools.count()))


def test_a_scheduler_without_cdnazip_is_named(small_cluster, monkeypatch):
    monkeypatch.setitem(sys.modules, "cdnazip.executors", None)
    with pytest.raises(CdnazipError, match="not installed for the Dask scheduler"):
        open_executor(small_cluster.scheduler_address)
