"""What llvmlite's builder lacks."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

INDEX = ir.IntType(32)


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    picks = list(order)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(picks)), picks))


def concatenate(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, left, right, range(2 * left.type.count)) for left, right in pairs]
    return parts[0]


def call_function(builder: Any, name: str, result: Any, *values: Any) -> Any:
    prototype = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)


def split(builder: Any, vector: Any, width: int) -> list[Any]:
    return [
        shuffle(builder, vector, vector, range(at, at + width)) for at in range(0, vector.type.count, width)
    ]
