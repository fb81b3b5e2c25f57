"""Compiles kernels for Arm on this machine, ten times as quickly as the emulated compiler would.

Run by `usercustomize`, with the target's triple and processor as arguments. It reads pickles of a kernel and
a layout, and answers each with a pickle of the machine code.
"""

import pickle
import sys
from typing import Any
from unittest.mock import patch

import llvmlite.binding as llvm

from cdnazip.kernels import machine
from cdnazip.kernels.compiler import build, lowering

_TRIPLE, _PROCESSOR = sys.argv[1:]
_linked = lowering.Program.linked


def _arm_machine(tuning: str | None = None) -> Any:
    with (
        patch.object(llvm, "get_process_triple", lambda: _TRIPLE),
        patch.object(machine, "processor", lambda: (_PROCESSOR, "")),
    ):
        return machine.target_machine(tuning)


def _linked_for_arm(program: lowering.Program) -> Any:
    module = _linked(program)
    module.triple, module.data_layout = _TRIPLE, str(_arm_machine().target_data)
    return module


llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
with (
    patch.object(build, "target_machine", _arm_machine),
    patch.object(lowering.Program, "linked", _linked_for_arm),
):
    while sys.stdin.buffer.peek():
        pickle.dump(build.compile_entry(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.flush()
