"""The name of a kernel in the cache: a digest of all that decides its machine code, so none is ever stale."""

import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from cdnazip.kernels.machine import Layout, processor


def cache_key(kernel: Any, layout: Layout) -> str:
    digest = xxhash.xxh3_128_hexdigest(f"{_describe((kernel, layout), {})}{_toolchain()}".encode())
    return f"{kernel.function.__name__}-{digest}"


def _describe(value: Any, seen: dict[object, int]) -> object:
    """Plain data that changes whenever `value`, or a kernel or constant that it can reach, changes."""
    if type(value) is int:  # the commonest by far
        return value
    if isinstance(function := getattr(value, "function", None), FunctionType):  # a kernel
        if value in seen:
            return [seen[value]]
        seen[value] = len(seen)
        code, cells = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
        closure = dict(zip(code.co_freevars, cells, strict=True))
        return _describe_code(code, function.__globals__, closure, seen), _describe(
            function.__defaults__, seen
        )
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(item, seen) for item in value]
    if hasattr(value, "__name__"):
        return value.__name__, getattr(value, "_fields", ())
    return repr(value)


def _describe_code(
    code: CodeType, namespace: dict[str, Any], closure: dict[str, Any], seen: dict[object, int]
) -> list[object]:
    parts: list[object] = [code.co_code, code.co_names, code.co_argcount]
    parts += [
        _describe_code(c, namespace, closure, seen) if isinstance(c, CodeType) else c for c in code.co_consts
    ]
    reached = [namespace[name] for name in code.co_names if name in namespace]
    reached += [closure[name] for name in code.co_freevars if name in closure]
    for value in reached:
        if isinstance(value, ModuleType) and value.__name__.startswith("cdnazip"):
            parts += [_describe(vars(value)[name], seen) for name in code.co_names if name in vars(value)]
        else:
            parts.append(_describe(value, seen))
    return parts


def _numba_release() -> bytes:
    """The file that states numba's version. Importing numba or `importlib.metadata` would slow every run."""
    spec = find_spec("numba")
    return Path(spec.origin).with_name("_version.py").read_bytes() if spec and spec.origin else b""


@cache
def _toolchain() -> str:
    """All but the kernel itself that decides its machine code."""
    import llvmlite
    import llvmlite.binding as llvm

    here = Path(__file__).parent
    paths = [here / "jit.py", here / "machine.py", *sorted(here.glob("compiler/*.py"))]
    sources = xxhash.xxh3_128_hexdigest(b"".join(map(Path.read_bytes, paths)) + _numba_release())
    versions = sys.version_info[:2], np.__version__, llvmlite.__version__
    return f"{sources}{versions}{llvm.get_process_triple()}{processor()}{os.environ.get('NUMBA_BOUNDSCHECK')}"
