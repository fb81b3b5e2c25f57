"""Compiling once: what the cache of machine code must survive."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cdnazip.kernels.jit import kernel

ROOT = Path(__file__).parents[2]
MAIN = """
import sys
from cdnazip.kernels.jit import fixed, kernel
from callee import scale

@kernel
def entry(value, offset):
    return scale(value) + offset

print(entry(7, fixed(int(sys.argv[1]))), "numba" in sys.modules)
"""
CALLEE = (
    "from cdnazip.kernels.jit import kernel\nFACTOR = {}\n"
    "@kernel\ndef scale(value):\n    return value * FACTOR\n"
)


@pytest.fixture
def start(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "callee.py").write_text(CALLEE.format(2))

    def start(offset=0, cache=tmp_path / "cache"):
        environment = os.environ | {"CDNAZIP_CACHE": str(cache), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-B", tmp_path / "main.py", str(offset)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def result(process):
    return process.communicate()[0].strip()


def test_first_runs_at_once_leave_a_cache_that_spares_numba(start, tmp_path):
    assert {result(each).split()[0] for each in [start() for _ in range(8)]} == {"14"}
    assert result(start()) == "14 False"
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_nothing_stale_or_damaged_is_used(start, tmp_path):
    assert result(start()) == "14 True"
    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_bytes(cached.read_bytes()[:-9])
    assert result(start()) == "14 True"
    assert result(start(offset=1)) == "15 True"
    (tmp_path / "callee.py").write_text(CALLEE.format(3))
    assert result(start()) == "21 True"


def test_it_runs_with_nowhere_to_write(start, tmp_path):
    assert result(start(cache=tmp_path / "main.py" / "cache")) == "14 True"


def test_it_runs_for_a_user_with_no_home(monkeypatch, tmp_path):
    def no_such_user(uid):
        raise KeyError(uid)

    for name in ("HOME", "XDG_CACHE_HOME", "CDNAZIP_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", no_such_user)
    monkeypatch.chdir(tmp_path)
    assert kernel(lambda value: value + 1)(2) == 3
    assert list(tmp_path.iterdir()) == []
