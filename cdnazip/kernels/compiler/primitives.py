"""The LLVM instructions behind each name in `simd.py`, which documents them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cdnazip.kernels.compiler import avx2
from cdnazip.kernels.compiler.instructions import INDEX, call_function, concatenate, shuffle, split
from cdnazip.kernels.compiler.vectors import VectorType, as_bits, broadcast, compare, widest
from cdnazip.kernels.machine import processor

_WORD = ir.IntType(64)
_AVX2_FORMS = {"ctpop": avx2.popcount, "ctlz": avx2.leading_zeros}


def _suffix(kind: Any) -> str:
    """How LLVM spells a type in the name of an intrinsic."""
    if isinstance(kind, VectorType):
        return f"v{kind.width}{_suffix(kind.dtype)}"
    return f"{'f' if isinstance(kind, types.Float) else 'i'}{kind.bitwidth}"


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    """The address of flat element `index`, checked for the whole of `target` if bounds checks are on."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        extent = -(-context.get_abi_sizeof(target) * 8 // kind.dtype.bitwidth)
        for end in (index, builder.add(index, _WORD(extent - 1))):
            cgutils.do_boundscheck(context, builder, end, view.nitems)
    return builder.bitcast(builder.gep(view.data, [index]), target.as_pointer())


def _elements(builder: Any, vector: Any) -> list[Any]:
    """A vector's elements. Going through memory beats extracting them one by one."""
    slot = cgutils.alloca_once(builder, vector.type)
    builder.store(vector, slot)
    # An empty assembly statement that may change the slot keeps LLVM from turning loads into extracts.
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r,~{memory}", [slot], True)
    first = builder.bitcast(slot, vector.type.element.as_pointer())
    return [builder.load(builder.gep(first, [INDEX(lane)])) for lane in range(vector.type.count)]


def _indices(builder: Any, vector: Any) -> list[Any]:
    return [builder.zext(index, _WORD) for index in _elements(builder, vector)]


def _transpose_blocks(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose each 4 x 4 block of four vectors, in the shuffles that every processor has."""
    width = rows[0].type.count

    def mix(left: Any, right: Any, picks: tuple[int, ...]) -> Any:
        return shuffle(builder, left, right, (block + pick for block in range(0, width, 4) for pick in picks))

    low = [mix(rows[i], rows[i + 1], (0, width, 1, width + 1)) for i in (0, 2)]
    high = [mix(rows[i], rows[i + 1], (2, width + 2, 3, width + 3)) for i in (0, 2)]
    halves = (0, 1, width, width + 1), (2, 3, width + 2, width + 3)
    return [mix(pair[0], pair[1], picks) for pair in (low, high) for picks in halves]


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    vector = VectorType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, values[0], values[1], context.get_value_type(vector)), align=1
        )

    return vector(array, types.intp, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    if vector.dtype != array.dtype:
        return None

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        builder.store(
            values[2], _pointer(context, builder, array, values[0], values[1], values[2].type), align=1
        )

    return types.none(array, types.intp, vector), generate


@intrinsic
def element(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.load(
            _pointer(context, builder, array, values[0], values[1], context.get_value_type(array.dtype))
        )

    return array.dtype(array, types.intp), generate


@intrinsic
def gather(_: Any, array: Any, indices: Any, dtype: Any) -> Any:
    vector = VectorType(dtype.instance_type, indices.width)

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), None)
        for lane, index in enumerate(_indices(builder, values[1])):
            source = _pointer(context, builder, array, values[0], index, result.type.element)
            result = builder.insert_element(result, builder.load(source, align=1), INDEX(lane))
        return result

    return vector(array, indices, dtype), generate


@intrinsic
def scatter(_: Any, array: Any, indices: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        stored = values[2].type.element
        for index, value in zip(_indices(builder, values[1]), _elements(builder, values[2]), strict=True):
            target = _pointer(context, builder, array, values[0], index, stored)
            builder.store(value, target, align=1)

    return types.none(array, indices, vector), generate


@intrinsic
def gather_quads(_: Any, array: Any, indices: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        quad = ir.VectorType(context.get_value_type(array.dtype), 4)
        rows = [
            builder.load(
                _pointer(context, builder, array, values[0], builder.add(index, values[2]), quad), align=1
            )
            for index in _indices(builder, values[1])
        ]
        blocks = [concatenate(builder, rows[first::4]) for first in range(4)]
        return concatenate(builder, _transpose_blocks(builder, blocks))

    return VectorType(array.dtype, 4 * indices.width)(array, indices, types.intp), generate


@intrinsic
def add_quads(_: Any, array: Any, indices: Any, offset: Any, amounts: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        blocks = _transpose_blocks(builder, split(builder, values[3], indices.width))
        for lane, index in enumerate(_indices(builder, values[1])):
            block, start = blocks[lane % 4], lane // 4 * 4
            row = shuffle(builder, block, block, range(start, start + 4))
            target = _pointer(context, builder, array, values[0], builder.add(index, values[2]), row.type)
            builder.store(builder.fadd(builder.load(target, align=1), row), target, align=1)

    return types.none(array, indices, types.intp, amounts), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    several = isinstance(index, VectorType)

    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        for each in _indices(builder, values[1]) if several else values[1:]:
            address = builder.bitcast(builder.gep(data, [each]), cgutils.voidptr_t)
            for_reading, every_level, data_cache = INDEX(0), INDEX(3), INDEX(1)
            call_function(
                builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, every_level, data_cache
            )

    return types.none(array, index if several else types.intp), generate


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    vector = VectorType(
        value.dtype if isinstance(value, VectorType) else types.unliteral(value), width.literal_value
    )
    return vector(value, width), lambda context, builder, call, values: broadcast(
        context, builder, values[0], value, vector
    )


@intrinsic(prefer_literal=True)
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    vector = VectorType(widest((chosen, otherwise)).dtype, widest((mask, chosen, otherwise)).width)

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        first, second = (broadcast(context, builder, values[i], call.args[i], vector) for i in (1, 2))
        if avx2.suits(first):
            wide = broadcast(context, builder, values[0], mask, VectorType(types.boolean, vector.width))
            if getattr(otherwise, "literal_value", None) == 0:
                return builder.bitcast(builder.and_(builder.bitcast(first, wide.type), wide), first.type)
            return avx2.select(builder, wide, first, second)
        # LLVM widens a mask slowly, so a narrow one is applied to each part in turn.
        pairs = zip(split(builder, first, mask.width), split(builder, second, mask.width), strict=True)
        return concatenate(builder, [builder.select(as_bits(builder, values[0]), *pair) for pair in pairs])

    return vector(mask, chosen, otherwise), generate


def _combine(builder: Any, how: str, left: Any, right: Any, dtype: Any) -> Any:
    if how == "+":
        return builder.fadd(left, right) if isinstance(dtype, types.Float) else builder.add(left, right)
    return builder.select(compare(builder, how, left, right, dtype), left, right)


def extreme(how: str) -> Any:
    @intrinsic
    def choose(_: Any, left: Any, right: Any) -> Any:
        vector = widest((left, right))

        def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
            first, second = (
                broadcast(context, builder, *each, vector) for each in zip(values, call.args, strict=True)
            )
            return _combine(builder, how, first, second, vector.dtype)

        return vector(left, right), generate

    return choose


def fold(how: str, width: int) -> Any:
    @intrinsic
    def halve(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
            (value,) = values
            while (half := value.type.count // 2) >= width:
                low, high = (shuffle(builder, value, value, range(at, at + half)) for at in (0, half))
                value = _combine(builder, how, low, high, vector.dtype)
            return builder.extract_element(value, INDEX(0)) if width == 1 else value

        return (vector.dtype if width == 1 else VectorType(vector.dtype, width))(vector), generate

    return halve


def permutation(*order: int) -> Any:
    @intrinsic
    def pick(_: Any, first: Any, second: Any) -> Any:
        result = VectorType(first.dtype, len(order))
        return result(first, second), lambda context, builder, call, values: shuffle(
            builder, values[0], values[1], order
        )

    return pick


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    result = VectorType(first.dtype, 2 * first.width)
    return result(first, second), lambda context, builder, call, values: concatenate(builder, list(values))


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        value = builder.extract_element(*values)
        return as_bits(builder, value) if vector.dtype == types.boolean else value

    return vector.dtype(vector, types.intp), generate


@intrinsic
def mask_bits(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(as_bits(builder, values[0]), ir.IntType(mask.width)), _WORD)

    return types.int64(mask), generate


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    source, target = vector.dtype, dtype.instance_type
    result = VectorType(target, vector.width)

    def instruction(builder: Any) -> Callable[..., Any]:
        wider = target.bitwidth > getattr(source, "bitwidth", 1)
        if isinstance(source, types.Float):
            return (
                (builder.fpext if wider else builder.fptrunc)
                if isinstance(target, types.Float)
                else builder.fptosi
            )
        if isinstance(target, types.Float):
            return (
                builder.sitofp
                if getattr(source, "signed", False) or source.bitwidth >= 32
                else builder.uitofp
            )
        return (
            (builder.sext if getattr(source, "signed", False) else builder.zext) if wider else builder.trunc
        )

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        value = as_bits(builder, values[0]) if source == types.boolean else values[0]
        return instruction(builder)(value, context.get_value_type(result))

    return result(vector, dtype), generate


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    target = dtype.instance_type
    result = VectorType(target, vector.width * vector.dtype.bitwidth // target.bitwidth)

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), generate


def unary(name: str, *flags: bool) -> Any:
    @intrinsic
    def apply(_: Any, value: Any) -> Any:
        kind = types.unliteral(value)

        def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
            if name in _AVX2_FORMS and avx2.suits(values[0]):
                return _AVX2_FORMS[name](builder, values[0])
            constants = [ir.IntType(1)(flag) for flag in flags]
            return call_function(
                builder, f"llvm.{name}.{_suffix(kind)}", values[0].type, values[0], *constants
            )

        return kind(kind), generate

    return apply


@intrinsic
def load_acquire(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.load_atomic(
            _pointer(context, builder, array, values[0], values[1], _WORD), "acquire", 8
        )

    return types.int64(array, types.intp), generate


@intrinsic
def store_release(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        builder.store_atomic(
            values[2], _pointer(context, builder, array, values[0], values[1], _WORD), "release", 8
        )

    return types.none(array, types.intp, types.int64), generate


@intrinsic
def compare_and_swap(_: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, values[0], values[1], _WORD)
        return builder.extract_value(builder.cmpxchg(pointer, *values[2:], "acq_rel", "acquire"), 1)

    return types.boolean(array, types.intp, types.int64, types.int64), generate


@intrinsic
def unpack_row(_: Any, table: Any, row: Any, example: Any) -> Any:
    def merge(builder: Any, loaded: Any, known: Any) -> Any:
        """Take from the example whatever the compiler knows there: its `fixed` values."""
        if isinstance(loaded.type, ir.Aggregate):
            for index in range(len(loaded.type.elements)):
                part = merge(
                    builder, builder.extract_value(loaded, index), builder.extract_value(known, index)
                )
                loaded = builder.insert_value(loaded, part, index)
        elif isinstance(loaded.type, ir.IntType | ir.DoubleType):
            is_known = call_function(
                builder, f"llvm.is.constant.{loaded.type.intrinsic_name}", ir.IntType(1), known
            )
            loaded = builder.select(is_known, known, loaded)
        return loaded

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        data = context.make_array(table)(context, builder, values[0]).data
        rows = builder.bitcast(data, context.get_data_type(example).as_pointer())
        return merge(
            builder, context.unpack_value(builder, example, builder.gep(rows, [values[1]])), values[2]
        )

    return example(table, types.intp, example), generate


@intrinsic
def unrolled(_: Any, steps: Any) -> Any:
    """`lowering` looks for this."""
    return steps(steps), lambda context, builder, call, values: values[0]


@intrinsic
def has_wide_registers(_: Any) -> Any:
    return types.boolean(), lambda *_: ir.IntType(1)("+avx512f" in processor()[1].split(","))


@intrinsic
def sleep(_: Any, microseconds: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        call_function(builder, "usleep", INDEX, *values)

    return types.none(types.uint32), generate


@intrinsic
def yield_core(_: Any) -> Any:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> None:
        call_function(builder, "sched_yield", INDEX)

    return types.none(), generate
