"""CPU quotas, in imitations of what Linux shows a container."""

import math

import pytest

from cdnazip import cores
from cdnazip.executors import thread_count


def version_1(folder, quota):
    return {f"cpu/{folder}cpu.cfs_quota_us": f"{quota}\n", f"cpu/{folder}cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/pod/job\n", {"pod/cpu.max": "200000 100000\n", "pod/job/cpu.max": "max 100000\n"}, 2),
        ("0::/pod/a:b\n", {"pod/cpu.max": "200000 100000\n", "pod/a:b/cpu.max": "5000 10000\n"}, 0.5),
        ("0::/pod/job\n", {"pod/other/cpu.max": "100000 100000\n"}, math.inf),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/\n", version_1("", 150000), 3),
        ("2:cpu:/batch/job\n", version_1("batch/", 100000) | version_1("batch/job/", -1), 2),
        ("3:cpuset:/batch\n2:cpu:/\n", version_1("batch/", 100000) | version_1("", -1), math.inf),
    ],
)
def test_the_tightest_quota_above_the_process_holds(tmp_path, membership, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(str(tmp_path)) == quota


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cores.cpu_quota(str(tmp_path)) == math.inf


@pytest.mark.parametrize(("quota", "threads"), [(0.25, 1), (2.0, 2), (2.5, 3), (99.0, 8), (math.inf, 8)])
def test_threads_keep_within_the_quota(monkeypatch, quota, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert thread_count(None) == thread_count(64) == threads
