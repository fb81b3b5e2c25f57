"""From a Python function to an object file that runs without numba."""

import contextlib
import gc
from collections.abc import Hashable, Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler import Flags, _make_subtarget
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack

from cdnazip.kernels.compiler import primitives
from cdnazip.kernels.compiler.lowering import STATUS, Program
from cdnazip.kernels.machine import Layout, MachineCode, target_machine

_ENTRY = "entry"
_STRUCT_CODES = {"bool": "?", "float32": "f", "float64": "d", "none": ""} | {
    f"{sign}int{bits}": code.upper() if sign else code
    for bits, code in ((8, "b"), (16, "h"), (32, "i"), (64, "q"))
    for sign in ("", "u")
}
_definitions: list[Any] = []  # numba's types hold these only weakly


def primitive_type(name: str, parameters: tuple[Hashable, ...]) -> Any:
    definition = getattr(primitives, name)
    _definitions.append(definition(*parameters) if parameters else definition)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(_definitions[-1])


def _numba_type(shape: Any) -> Any:
    kind, detail = shape
    if not isinstance(kind, type):
        scalar = numba.from_dtype(np.dtype(kind))
        return scalar if detail is None else types.Array(scalar, detail, "C")
    return types.BaseTuple.from_types([_numba_type(item) for item in detail], kind)


def compile_entry(kernel: Any, layout: Layout) -> MachineCode:
    """Compile `kernel` behind a function of one pointer, to arguments packed as `layout` says."""
    flags = Flags()
    # No runtime and no division checks: the code must refer to nothing of numba's.
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", True
    with global_compiler_lock, ConfigStack().enter(flags), _rare_garbage_collection():
        cpu_target.target_context.refresh()
        program = Program(_make_subtarget(cpu_target.target_context, flags))
        arguments = _numba_type(layout.shape)
        result = kernel._numba_type_.typed(tuple(arguments)).signature.return_type
        with program.context.push_code_library(program):
            _add_entry(program, program.function(kernel._numba_type_, tuple(arguments)), arguments, layout)
        module = program.linked()
    _optimise(module, _ENTRY)
    result_format = _STRUCT_CODES[types.unliteral(result).name]
    return MachineCode(_ENTRY, result_format, target_machine().emit_object(module))


@contextlib.contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Compiling makes millions of objects that live to its end, which the collector would keep visiting."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000, 1000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _add_entry(program: Program, function: Any, arguments: Any, layout: Layout) -> None:
    context, word = program.context, ir.IntType(64)
    packed = context.get_data_type(arguments).as_pointer()
    prototype = ir.FunctionType(STATUS, [*function.ftype.args[:2], packed])
    entry = ir.Function(program.module, prototype, _ENTRY)
    *outputs, pointer = entry.args
    for output in outputs:
        output.add_attribute("noalias")
    builder = ir.IRBuilder(entry.append_basic_block())
    copy = cgutils.alloca_once_value(builder, builder.load(pointer))
    words = builder.bitcast(copy, word.as_pointer())
    for index, constant in layout.constants:
        builder.store(word(constant), builder.gep(words, [word(index)]))
    values = cgutils.unpack_tuple(builder, context.unpack_value(builder, arguments, copy), len(arguments))
    builder.ret(builder.call(function, [*outputs, *values]))


def _optimise(module: Any, symbol: str) -> None:
    """Inline everything into `symbol`, and refuse code that needs numba's own libraries."""
    for function in module.functions:
        if not function.is_declaration and function.name != symbol:
            function.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.slp_vectorization = False
    # Tuned for a named processor, LLVM unrolls loops of two or three turns by up to 64.
    passes = llvm.create_pass_builder(target_machine("generic"), options)
    passes.getModulePassManager().run(module, passes)
    for function in module.functions:
        if function.is_declaration and function.name.lstrip("_").startswith(("numba", "NRT", "Py")):
            raise TypeError(f"a kernel needs {function.name}, which exists only while numba is loaded")
