"""Compiling once: what the cache of machine code must survive."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cdnazip.kernels import key
from cdnazip.kernels.cache import read_cached, write_cached
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.machine import MachineCode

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


def test_kernels_from_one_factory_keep_their_own_constants_and_callees():
    def scaling(factors):
        return kernel(lambda value: value * factors[1000])

    def after(first):
        return kernel(lambda value: first(value) + 1)

    factors = np.ones((2, 2001), np.int64)
    factors[:, 1000] = 2, 3  # where an array's repr shows nothing
    assert [scaling(each)(7) for each in factors] == [14, 21]
    assert [after(scaling(each))(7) for each in factors] == [15, 22]


def test_another_version_of_numba_has_other_keys(monkeypatch, tmp_path):
    import numba

    assert numba.__version__.encode() in key._numba_release()
    (tmp_path / "numba").mkdir()
    (tmp_path / "numba" / "__init__.py").write_text("raise ImportError")
    (tmp_path / "numba" / "_version.py").write_text("another")
    installed = key._toolchain.__wrapped__()
    monkeypatch.delitem(sys.modules, "numba")
    monkeypatch.syspath_prepend(tmp_path)
    assert key._toolchain.__wrapped__() != installed


CODE = MachineCode("entry", "q", b"machine\ncode")


@pytest.fixture
def folder(monkeypatch, tmp_path):
    """A cache that holds CODE as "kernel"."""
    monkeypatch.setenv("CDNAZIP_CACHE", str(tmp_path / "cache"))
    write_cached("kernel", CODE)
    assert read_cached("kernel") == CODE
    return tmp_path / "cache"


@pytest.mark.parametrize("target", [".", "kernel"])
@pytest.mark.parametrize("mode", [0o720, 0o702, 0o1777])
def test_code_that_others_can_write_is_not_loaded_but_made_again(folder, target, mode):
    (folder / target).chmod(mode)
    assert read_cached("kernel") is None
    write_cached("kernel", CODE._replace(symbol="fresh"))
    assert read_cached("kernel").symbol == "fresh"


def test_the_cache_of_another_user_is_neither_loaded_nor_written(folder, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    write_cached("other", CODE)
    assert read_cached("kernel") is None
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["kernel"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_of_another_user_is_not_loaded(folder):
    os.chown(folder / "kernel", 1, -1)
    assert read_cached("kernel") is None


def test_links_in_a_cache_are_not_followed(folder):
    (folder / "link").symlink_to("kernel")
    assert read_cached("link") is None
    elsewhere = folder.rename(folder.with_name("elsewhere"))
    folder.mkdir()
    folder.chmod(0o777)
    (folder / f"user-{os.geteuid()}").symlink_to(elsewhere)
    assert read_cached("kernel") is None
