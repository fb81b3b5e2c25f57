"""Loaded by every Python that `check` starts on Arm. It notes golden files, and has kernels cross-compiled.

Under ARM_COMPARE, each kernel is also compiled on Arm, as a user's would be, and must be the same.
"""

import os
import pickle
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_COMPILER = "cdnazip.kernels.compiler.build"


def _note_golden_file(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and "/golden/" in str(arguments[0]):
        with Path(os.environ["ARM_WORK"], "opened").open("a") as opened:
            print(arguments[0], file=opened)


@cache
def _cross_compiler() -> Any:
    import llvmlite.binding as llvm

    work, target = os.environ["ARM_WORK"], (llvm.get_process_triple(), os.environ["NUMBA_CPU_NAME"])
    command = [os.environ["ARM_NATIVE_PYTHON"], f"{work}/arm/scripts/arm/cross_compiler.py", *target]
    environment = {"PYTHONPATH": f"{work}/arm", "NUMBA_CPU_NAME": "generic"}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _compile_on_arm(kernel: Any, layout: Any) -> Any:
    stand_in = sys.modules.pop(_COMPILER)
    try:
        return import_module(_COMPILER).compile_entry(kernel, layout)
    finally:
        sys.modules[_COMPILER] = stand_in


def _contents(code: Any) -> list[bytes]:
    """Instructions and constants. Names of symbols hold serial numbers, which differ."""
    import llvmlite.binding as llvm

    sections = llvm.ObjectFileRef.from_data(code.object_file).sections()
    return [each.data() for each in sections if (each.name() or b"").startswith((b".text", b".rodata"))]


def _compile_entry(kernel: Any, layout: Any) -> Any:
    if "<" in kernel.function.__qualname__:  # made by a function, so it does not pickle
        return _compile_on_arm(kernel, layout)
    compiler = _cross_compiler()
    pickle.dump((kernel, layout), compiler.stdin)
    compiler.stdin.flush()
    code = pickle.load(compiler.stdout)
    if "ARM_COMPARE" in os.environ:
        contents, name = _contents(code), kernel.function.__name__
        if not any(contents) or contents != _contents(_compile_on_arm(kernel, layout)):
            raise AssertionError(f"{name} is not the same when compiled on Arm")
        print(f"{name}: the same {sum(map(len, contents)):,} bytes", file=sys.stderr)
    return code


sys.addaudithook(_note_golden_file)
sys.modules[_COMPILER] = SimpleNamespace(compile_entry=_compile_entry)  # type: ignore[assignment]
