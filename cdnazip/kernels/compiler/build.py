"""From a Python function to an object file that runs without numba."""

from collections.abc import Callable, Hashable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from cdnazip.kernels.compiler import primitives
from cdnazip.kernels.compiler.lowering import LowerOnly, link
from cdnazip.kernels.machine import Layout, MachineCode, target_machine

# No runtime, no Python wrappers and no division checks: the code must refer to nothing of numba's.
_compile = numba.njit(
    _nrt=False,
    error_model="numpy",
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    pipeline_class=LowerOnly,
)
_STRUCT_CODES = {"bool": "?", "float32": "f", "float64": "d", "none": ""} | {
    f"{sign}int{bits}": code.upper() if sign else code
    for bits, code in ((8, "b"), (16, "h"), (32, "i"), (64, "q"))
    for sign in ("", "u")
}
_dispatchers: list[Any] = []  # numba's types hold these only weakly


def kernel_type(function: Callable[..., Any]) -> Any:
    _dispatchers.append(_compile(function))
    return types.Dispatcher(_dispatchers[-1])


def primitive_type(name: str, parameters: tuple[Hashable, ...]) -> Any:
    definition = getattr(primitives, name)
    _dispatchers.append(definition(*parameters) if parameters else definition)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(_dispatchers[-1])


def _numba_type(shape: Any) -> Any:
    kind, detail = shape
    if not isinstance(kind, type):
        scalar = numba.from_dtype(np.dtype(kind))
        return scalar if detail is None else types.Array(scalar, detail, "C")
    return types.BaseTuple.from_types([_numba_type(item) for item in detail], kind)


def compile_entry(kernel: Any, layout: Layout) -> MachineCode:
    """Compile `kernel` behind a function of one pointer, to arguments packed as `layout` says."""
    arguments = _numba_type(layout.shape)

    @intrinsic
    def unpack(_: Any, pointer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            packed = context.get_data_type(arguments)
            copy = cgutils.alloca_once_value(
                builder, builder.load(builder.bitcast(values[0], packed.as_pointer()))
            )
            words = builder.bitcast(copy, ir.IntType(64).as_pointer())
            for index, word in layout.constants:
                builder.store(ir.IntType(64)(word), builder.gep(words, [ir.IntType(32)(index)]))
            return context.unpack_value(builder, arguments, copy)

        return arguments(pointer), generate

    entry = _compile(lambda pointer: kernel(*unpack(pointer)))
    entry.compile((types.voidptr,))
    (compiled,) = entry.overloads.values()
    module, symbol = link(compiled.library), compiled.fndesc.llvm_func_name
    _optimise(module, symbol)
    result = types.unliteral(compiled.signature.return_type)
    return MachineCode(symbol, _STRUCT_CODES[result.name], target_machine().emit_object(module))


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
