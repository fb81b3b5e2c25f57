"""Has numba read a kernel's bytecode and infer its types.

numba's own pipeline is made for any Python. Its passes for closures, generators, array expressions and
reference counts find nothing to do in a kernel, and take longer than the few that are called here.
"""

import inspect
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from numba import types
from numba.core import analysis, errors, ir_utils, ssa, typeinfer, typing
from numba.core.compiler import run_frontend
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.rewrites import rewrite_registry
from numba.extending import models, register_model


class Typed(NamedTuple):
    """A kernel in numba's intermediate form, for one list of argument types."""

    code: Any  # every variable is assigned once
    variables: dict[str, Any]  # their types
    calls: dict[Any, Any]  # the signature of each expression
    signature: Any


class KernelType(types.Callable, types.Dummy):
    """The type of one kernel, as its callers see it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._outcomes: dict[tuple[Any, ...], Typed | TypingError] = {}
        super().__init__(f"kernel {function.__qualname__}")

    @property
    def key(self) -> Any:
        return self.function

    def typed(self, arguments: tuple[Any, ...]) -> Typed:
        if arguments not in self._outcomes:
            try:
                self._outcomes[arguments] = _infer(self.function, arguments)
            except TypingError as error:
                self._outcomes[arguments] = error
        outcome = self._outcomes[arguments]
        if isinstance(outcome, TypingError):
            raise outcome
        return outcome

    def get_call_type(self, context: Any, positional: Any, keywords: Any) -> Any:
        """One version serves for all constant arguments, unless their values decide a type."""
        parameters = inspect.signature(self.function)
        bound = parameters.bind(*positional, **keywords).arguments
        exact = tuple(
            bound[name] if name in bound else context.resolve_value_type_prefer_literal(parameter.default)
            for name, parameter in parameters.parameters.items()
        )
        general = tuple(each.literal_type if isinstance(each, types.Literal) else each for each in exact)
        try:
            typed = self.typed(general)
        except TypingError:
            typed = self.typed(exact)
        return typed.signature.replace(pysig=parameters)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self


register_model(KernelType)(models.OpaqueModel)


@cache
def resolve_call(callee: Any, positional: tuple[Any, ...], keywords: tuple[Any, ...] = ()) -> Any:
    """numba would try every overload of `+` again at each use, and in each sweep over the function."""
    return cpu_target.typing_context.resolve_function_type(callee, positional, dict(keywords))


class _Inferer(typeinfer.TypeInferer):
    def resolve_call(self, callee: Any, positional: Any, keywords: Any) -> Any:
        return resolve_call(callee, tuple(positional), tuple(keywords.items()))


def _infer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Typed:
    code = run_frontend(function)
    analysis.rewrite_semantic_constants(code, arguments)
    analysis.dead_branch_prune(code, arguments)
    code._definitions = ir_utils.build_definitions(code.blocks)
    rewrite_registry.apply(
        "before-inference", SimpleNamespace(func_ir=code, typemap=None, calltypes=None, args=arguments)
    )
    code = ssa.reconstruct_ssa(code)
    code._definitions = ir_utils.build_definitions(code.blocks)

    context = cpu_target.typing_context
    inferer = _Inferer(context, code, errors.WarningsFixer(errors.NumbaWarning))  # type: ignore[attr-defined]
    with context.callstack.register(cpu_target.target_context.target, inferer, code.func_id, arguments):
        for index, (name, kind) in enumerate(zip(code.arg_names, arguments, strict=True)):
            inferer.seed_argument(name, index, kind)
        inferer.build_constraint()
        inferer.propagate()
        variables, result, calls = inferer.unify()
    return Typed(code, variables, calls, typing.signature(result, *arguments))
