"""Runs the named modules as programs. The files that they write get one time, which a collection stores."""

import os
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

_write_bytes = Path.write_bytes


def _write_dated(path: Path, content: bytes) -> int:
    size = _write_bytes(path, content)
    os.utime(path, (10**9, 10**9))
    return size


modules, sys.argv[1:] = sys.argv[1:], []
with patch.object(Path, "write_bytes", _write_dated):
    for module in modules:
        runpy.run_module(module, run_name="__main__")
