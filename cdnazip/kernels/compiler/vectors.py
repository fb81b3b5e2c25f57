"""A numba type for LLVM's fixed-width vectors, and Python's operators on it."""

import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from cdnazip.kernels.compiler import avx2
from cdnazip.kernels.compiler.instructions import INDEX, shuffle

# AVX2 has no registers for masks, and takes lanes of all ones or all zeros in their place.
_MASK_LANE = ir.IntType(32 if avx2.is_target() else 1)


class VectorType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = (
            _MASK_LANE if vector.dtype == types.boolean else manager.lookup(vector.dtype).get_value_type()
        )
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def as_mask(builder: Any, bits: Any) -> Any:
    return builder.sext(bits, ir.VectorType(_MASK_LANE, bits.type.count))


def as_bits(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, mask.type(None)) if avx2.is_target() else mask


def widest(operands: Iterable[Any]) -> VectorType:
    return max((each for each in operands if isinstance(each, VectorType)), key=lambda each: each.width)


def broadcast(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """Repeat a scalar or a narrower vector until it is as wide as `target`."""
    if isinstance(source, VectorType):
        if source.width == target.width:
            return value
        return shuffle(builder, value, value, (index % source.width for index in range(target.width)))
    scalar = context.cast(builder, value, source, target.dtype)
    if target.dtype == types.boolean:  # LLVM would insert a single bit into each lane in turn
        mask = context.get_value_type(target)
        return builder.select(scalar, mask([-1] * target.width), mask(None))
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
            mask = as_mask(builder, compare(builder, instructions, left, right, vector.dtype))
            return avx2.opaque(builder, mask) if avx2.suits(left) else mask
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
