"""Better instructions than LLVM finds by itself, for processors that have AVX2 but not AVX-512.

Each function takes and gives vectors of whole registers, and changes no bit of any result.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from cdnazip.kernels.compiler.instructions import call_function, concatenate, split
from cdnazip.kernels.machine import processor

_BYTES, _SHORTS, _WORDS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
_LANES = _WORDS.count
_FLOATS = ir.VectorType(ir.FloatType(), _LANES)
_ONES_IN_NIBBLE = _BYTES([number.bit_count() for number in range(16)] * 2)


def is_target() -> bool:
    features = processor()[1].split(",")
    return "+avx2" in features and "+avx512f" not in features


def suits(vector: Any) -> bool:
    """Whether this LLVM value is registers of 32-bit lanes, on such a processor."""
    kind = vector.type
    has_words = isinstance(kind, ir.VectorType) and kind.element in (ir.IntType(32), ir.FloatType())
    return has_words and kind.count % _LANES == 0 and is_target()


def _by_register(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(builder: Any, *vectors: Any) -> Any:
        registers = zip(*(split(builder, vector, _LANES) for vector in vectors), strict=True)
        return concatenate(builder, [function(builder, *each) for each in registers])

    return apply


def _all(kind: Any, value: int) -> Any:
    return kind([value] * kind.count)


@_by_register
def opaque(builder: Any, register: Any) -> Any:
    """The same value, of whose origin LLVM knows nothing.

    Knowing it for a mask, LLVM would pack its lanes into bytes for `&` and `|`, and unpack them at each use.
    """
    identity = ir.InlineAsm(ir.FunctionType(register.type, [register.type]), "", "=x,0")
    return builder.call(identity, [register], attrs=("readnone", "nounwind"))


@_by_register
def select(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """LLVM's own `select` of a value and its old self would become a masked store, which is slow on AMD."""
    operands = [builder.bitcast(each, _FLOATS) for each in (otherwise, chosen, mask)]
    return builder.bitcast(
        call_function(builder, "llvm.x86.avx.blendv.ps.256", _FLOATS, *operands), chosen.type
    )


@_by_register
def popcount(builder: Any, words: Any) -> Any:
    """A table gives the ones in each nibble. The steps for bits that are known to be zero fall away."""

    def look_up(shift: int) -> Any:
        nibbles = builder.and_(builder.lshr(words, _all(_WORDS, shift)), _all(_WORDS, 0x0F0F0F0F))
        indices = builder.bitcast(nibbles, _BYTES)
        counts = call_function(builder, "llvm.x86.avx2.pshuf.b", _BYTES, _ONES_IN_NIBBLE, indices)
        return builder.bitcast(counts, _WORDS)

    def is_known_below(bits: int) -> Any:
        rest = builder.bitcast(builder.lshr(words, _all(_WORDS, bits)), ir.IntType(256))
        is_zero = builder.icmp_unsigned("==", rest, rest.type(0))
        return builder.and_(call_function(builder, "llvm.is.constant.i1", is_zero.type, is_zero), is_zero)

    low = look_up(0)
    in_bytes = builder.add(low, look_up(4))
    in_shorts = call_function(
        builder, "llvm.x86.avx2.pmadd.ub.sw", _SHORTS, builder.bitcast(in_bytes, _BYTES), _all(_BYTES, 1)
    )
    count = call_function(builder, "llvm.x86.avx2.pmadd.wd", _WORDS, in_shorts, _all(_SHORTS, 1))
    for bits, enough in ((16, builder.bitcast(in_shorts, _WORDS)), (8, in_bytes), (4, low)):
        count = builder.select(is_known_below(bits), enough, count)
    return count


@_by_register
def leading_zeros(builder: Any, words: Any) -> Any:
    """From the exponent of the word as a float. A word with its top bit set is negative, and gives 0."""
    # With a zero soon after the leading one, no rounding reaches the next power of two.
    thinned = builder.and_(words, builder.not_(builder.lshr(words, _all(_WORDS, 8))))
    as_float = builder.bitcast(builder.sitofp(thinned, _FLOATS), _WORDS)
    sign_and_exponent = builder.bitcast(builder.lshr(as_float, _all(_WORDS, 23)), _SHORTS)
    top_exponent = builder.bitcast(_all(_WORDS, 127 + 31), _SHORTS)
    zeros = call_function(builder, "llvm.usub.sat.v16i16", _SHORTS, top_exponent, sign_and_exponent)
    return call_function(builder, "llvm.umin.v8i32", _WORDS, builder.bitcast(zeros, _WORDS), _all(_WORDS, 32))
