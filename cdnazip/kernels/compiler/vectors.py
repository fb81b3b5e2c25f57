"""A numba type for LLVM's fixed-width vectors, and Python's operators on it."""

import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

INDEX = ir.IntType(32)


class VectorType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    picks = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(picks)), picks))


def widest(operands: Iterable[Any]) -> VectorType:
    return max((each for each in operands if isinstance(each, VectorType)), key=lambda each: each.width)


def broadcast(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """Repeat a scalar or a narrower vector until it is as wide as `target`."""
    if isinstance(source, VectorType):
        if source.width == target.width:
            return value
        return shuffle(builder, value, value, (index % source.width for index in range(target.width)))
    scalar = context.cast(builder, value, source, target.dtype)
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, INDEX(0))
    return shuffle(builder, single, single, [0] * target.width)


def compare(builder: Any, symbol: str, left: Any, right: Any, dtype: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(symbol, left, right)
    signed = getattr(dtype, "signed", False)
    return (builder.icmp_signed if signed else builder.icmp_unsigned)(symbol, left, right)


def _define(function: Any, instructions: str | tuple[str | None, str | None, str | None]) -> None:
    """`instructions` is a comparison's symbol, or the names for floats, signed and unsigned integers."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, operands: Any, keywords: Any) -> Any:
            if len({each.dtype for each in operands if isinstance(each, VectorType)}) != 1:
                return None
            vector = widest(operands)
            mask = VectorType(types.boolean, vector.width)
            return signature(mask if isinstance(instructions, str) else vector, *operands)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        vector = widest(call.args)
        left, right = (
            broadcast(context, builder, *pair, vector) for pair in zip(values, call.args, strict=True)
        )
        if isinstance(instructions, str):
            return compare(builder, instructions, left, right, vector.dtype)
        kind = 0 if isinstance(vector.dtype, types.Float) else 1 if getattr(vector.dtype, "signed", 0) else 2
        name = instructions[kind]
        if name is None:
            raise TypeError(f"{function.__name__} is not defined on {vector}")
        return getattr(builder, name)(left, right)

    for scalar in (types.Number, types.Boolean):
        lower_builtin(function, VectorType, scalar)(lower)
        lower_builtin(function, scalar, VectorType)(lower)
    lower_builtin(function, VectorType, VectorType)(lower)


for _name, _instructions in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", None, None),
    "and": (None, "and_", "and_"),
    "or": (None, "or_", "or_"),
    "xor": (None, "xor", "xor"),
    "lshift": (None, "shl", "shl"),
    "rshift": (None, "ashr", "lshr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _instructions)
    _define(getattr(operator, f"__i{_name}__"), _instructions)
for _name, _symbol in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), _symbol)
