"""From an object file to a function in this process."""

from typing import Any

from cdnazip.kernels.machine import MachineCode, native_target


def link(code: MachineCode) -> tuple[int, Any]:
    """The function's address, and an object that must be kept for as long as it is used."""
    import llvmlite.binding as llvm

    # An engine is made with a module and a processor to compile it for. Even an empty one would take a
    # millisecond, so it is taken out again.
    nothing = llvm.parse_assembly("")
    engine = llvm.create_mcjit_compiler(nothing, native_target().create_target_machine(jit=True))
    engine.remove_module(nothing)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    return engine.get_function_address(code.symbol), engine
