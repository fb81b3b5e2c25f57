"""Has numba lower a kernel and all that it calls into one LLVM module.

numba supplies the instructions of every expression. Variables and calls are done here. numba would keep each
variable in memory and pass each field of a tuple singly, and a model has hundreds of fields: writing that out
and optimising it away again would take most of a first run.
"""

import operator
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils, funcdesc
from numba.core import ir as numba_ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.lowering import Lower
from numba.core.registry import cpu_target

from cdnazip.kernels.compiler.inference import KernelType, Typed, resolve_call
from cdnazip.kernels.simd import unrolled

STATUS = ir.IntType(32)
_RETURNED, _RAISED = STATUS(0), STATUS(1)


class Program:
    """The module under construction. To numba it is the library of every function in it."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.module = context.codegen()._create_empty_module("kernel")
        self._functions: dict[tuple[KernelType, tuple[Any, ...]], Any] = {}
        self._libraries: dict[Any, None] = {}
        self._reload_init: set[Any] = set()

    def create_ir_module(self, name: str) -> Any:
        return self.module

    def add_linking_library(self, library: Any) -> None:
        self._libraries[library] = None

    def function(self, kernel: KernelType, arguments: tuple[Any, ...]) -> Any:
        """`status = function(&result, &exception, arguments...)`, as in numba but with tuples whole."""
        if (kernel, arguments) not in self._functions:
            typed, convention = kernel.typed(arguments), self.context.call_conv
            outputs = convention.get_function_type(typed.signature.return_type, ()).args
            prototype = ir.FunctionType(STATUS, [*outputs, *map(self.context.get_value_type, arguments)])
            function = ir.Function(self.module, prototype, self.module.get_unique_name(kernel.name))
            function.linkage = "internal"
            function.attributes.add("alwaysinline")
            self._functions[kernel, arguments] = function
            _Lowering(self, typed).fill(function)
        return self._functions[kernel, arguments]

    def linked(self) -> Any:
        """The module, parsed, with those of numba's own functions that it calls."""
        whole = llvm.parse_assembly(str(self.module))
        for library in self._libraries:
            module = llvm.parse_assembly(library.get_llvm_str())
            # They come finished, and two may each hold a copy of a third.
            for function in module.functions:
                if not function.is_declaration and function.linkage == llvm.Linkage.external:
                    function.linkage = "weak_odr"
            whole.link_in(module)
        return whole


class _Lowering(Lower):
    def __init__(self, program: Program, typed: Typed) -> None:
        description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
            typed.code,
            typed.variables,
            typed.signature.return_type,
            typed.calls,
            mangler=lambda name, *_, **__: name,
            inline=True,
            noalias=False,
            abi_tags=(),
        )
        super().__init__(program.context, program, description, typed.code)
        self._values: dict[str, Any] = {}

    def init(self) -> None:
        """numba's would look for the variables that need no memory. None does."""

    def loadvar(self, name: str) -> Any:
        return self._values[name]

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        self._values[name] = value

    def fill(self, function: Any) -> None:
        self.function, self.fnargs, self.pyapi = function, function.args[2:], None
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.call_helper = self.call_conv.init_call_helper(self.builder)
        start = self.builder.block
        graph = compute_cfg_from_blocks(self.func_ir.blocks)
        # In this order, each variable is assigned before it is used.
        labels = graph.topo_order()
        self.blkmap = {label: function.append_basic_block() for label in labels}
        self._failure = function.append_basic_block()
        ir.IRBuilder(self._failure).ret(_RAISED)
        phis = {label: self._declare_phis(label) for label in labels}
        ends = {}
        for label in labels:
            *body, terminator = self.func_ir.blocks[label].body
            self.builder.position_at_end(self.blkmap[label])
            for statement in body:
                if not _is_phi(statement):
                    self._lower_statement(statement)
            outgoing = [
                (self._values[phi.target.name], self._incoming(phi, label))
                for target in terminator.get_targets()
                for phi in phis[target]
            ]
            self._lower_statement(terminator)
            for phi, value in outgoing:
                phi.add_incoming(value, self.builder.block)
            ends[label] = self.builder.block.terminator
        self.builder.position_at_end(start)
        self.builder.branch(self.blkmap[self.firstblk])
        for header, loop in graph.loops().items():
            if self._is_unrolled(header):
                self._unroll([ends[label] for label, _ in graph.predecessors(header) if label in loop.body])

    def _is_unrolled(self, header: int) -> bool:
        """Whether the block begins a `for ... in unrolled(...)`."""
        define = self.func_ir.get_definition
        try:
            (step,) = self.func_ir.blocks[header].find_exprs("iternext")
            return define(define(define(step.value).value).func).value is unrolled
        except (ValueError, KeyError, AttributeError):  # a loop of any other form
            return False

    def _unroll(self, back_edges: list[Any]) -> None:
        """LLVM finds what is asked of a loop on its back edges, in a node that starts with itself."""
        request = self.module.add_metadata(["llvm.loop.unroll.full"])
        node = ir.MDValue(self.module, [], str(len(self.module.metadata)))
        node.operands = (node, request)
        for edge in back_edges:
            edge.set_metadata("llvm.loop", node)

    def _declare_phis(self, label: int) -> list[Any]:
        phis = list(filter(_is_phi, self.func_ir.blocks[label].body))
        self.builder.position_at_end(self.blkmap[label])
        for name in (phi.target.name for phi in phis):
            self._values[name] = self.builder.phi(self.context.get_value_type(self.typeof(name)))
        return phis

    def _incoming(self, phi: Any, label: int) -> Any:
        """What `phi` takes when control comes from block `label`."""
        source = phi.value.incoming_values[phi.value.incoming_blocks.index(label)]
        kind = self.typeof(phi.target.name)
        if source is numba_ir.UNDEFINED:
            return self.context.get_constant_null(kind)
        return self._cast_var(source, kind)

    def _lower_statement(self, statement: Any) -> None:
        self.loc = statement.loc
        if not isinstance(statement, numba_ir.Assign):
            self.lower_inst(statement)
        elif isinstance(kind := self.typeof(statement.target.name), KernelType):
            self._values[statement.target.name] = self.context.get_dummy_value()
        else:
            self._values[statement.target.name] = self.lower_assign(kind, statement)

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        if operation in (operator.pow, operator.ipow):  # these have a form for constant exponents
            return super().lower_binop(result, expression, operation)
        signature = self.fndesc.calltypes[expression]
        operands = tuple(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        callee = cpu_target.typing_context.resolve_value_type(operation)
        value = self.context.get_function(callee, resolve_call(callee, signature.args))(
            self.builder, operands
        )
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_call(self, result: Any, expression: Any) -> Any:
        callee, signature = self.typeof(expression.func.name), self.fndesc.calltypes[expression]
        if not isinstance(callee, KernelType):
            return super().lower_call(result, expression)
        builder, function = self.builder, self.library.function(callee, signature.args)
        arguments = self.fold_call_args(callee, signature, expression.args, expression.vararg, expression.kws)
        slot = cgutils.alloca_once(builder, function.args[0].type.pointee)
        status = builder.call(function, [slot, self.function.args[1], *arguments])
        onward = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("!=", status, _RETURNED), self._failure, onward).set_weights(
            [1, 99]
        )
        builder.position_at_end(onward)
        value = self.context.get_returned_value(builder, signature.return_type, builder.load(slot))
        return self.context.cast(builder, value, signature.return_type, result)


def _is_phi(statement: Any) -> bool:
    return isinstance(statement, numba_ir.Assign) and getattr(statement.value, "op", None) == "phi"
