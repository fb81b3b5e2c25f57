"""What the decorator, the compiler and the cache share: machine code, and the processor that it is for."""

import os
from collections.abc import Hashable
from typing import Any, NamedTuple


class MachineCode(NamedTuple):
    symbol: str
    result_format: str  # a `struct` code, or "" for None
    object_file: bytes


class Layout(NamedTuple):
    """All that a kernel's machine code assumes of its arguments, which it reads as 64-bit words."""

    shape: Hashable  # their types
    constants: tuple[tuple[int, int], ...]  # the number and value of each word that was `fixed`


def processor() -> tuple[str, str]:
    """The name and features of the CPU to compile for, under numba's own environment variables."""
    import llvmlite.binding as llvm

    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


def native_target() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


def target_machine(tuning: str | None = None) -> Any:
    target, (name, features) = native_target(), processor()
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(tuning or name, features, 3, relocation, "jitdefault", jit=True)
