"""Has numba type and lower each kernel, and stop there.

Left to itself, numba optimises and assembles every function again inside each of its callers. Doing
that once, for the whole program, halves the wait at a first run.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unfinished(JITCodeLibrary):
    """A function's LLVM text, and the libraries that it calls."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.texts: list[str] = []
        self.callees: list[Any] = []

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(str(module))

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)


class LowerOnly(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__name__)
        result = super().compile_extra(function)
        # Callers find a function by its entry point, which here need only be a unique built-in.
        result = result._replace(entry_point=[].clear)
        result.target_context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


def link(library: Any) -> Any:
    """One module of `library` and all that it calls."""
    libraries, modules = [library], []
    for each in libraries:
        if isinstance(each, _Unfinished):
            libraries += [callee for callee in dict.fromkeys(each.callees) if callee not in libraries]
            modules += [llvm.parse_assembly(text) for text in each.texts]
        else:
            # numba's own functions come finished, and two may each hold a copy of a third.
            modules.append(llvm.parse_assembly(each.get_llvm_str()))
            for function in modules[-1].functions:
                if not function.is_declaration and function.linkage == llvm.Linkage.external:
                    function.linkage = "weak_odr"
    whole, *others = modules
    for other in others:
        whole.link_in(other)
    return whole
