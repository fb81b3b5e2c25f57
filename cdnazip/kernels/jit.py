"""The `@kernel` decorator: numba compiles a function once, and later runs load the machine code.

Importing numba takes longer than compressing a bacterium, so a cached kernel is linked by llvmlite
alone and called through ctypes, which also releases the GIL. In return a kernel keeps to these rules:

- Called from Python, it takes C-contiguous arrays, ints, floats, bools and (named) tuples of those,
  and returns an int, a float, a bool or None. Called from another kernel it takes anything.
- It allocates nothing: the caller hands it every array.
"""

import ctypes
import logging
import math
import struct
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, cast

import numpy as np

from cdnazip.kernels.cache import read_cached, write_cached
from cdnazip.kernels.key import cache_key
from cdnazip.kernels.linking import link
from cdnazip.kernels.machine import Layout, MachineCode

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Number = TypeVar("Number", int, float)

# numba's calling convention: status = function(&result, &exception, arguments...).
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_RETURNED = 0  # the status of a kernel that raised nothing
_build_lock = threading.RLock()
_log = logging.getLogger("cdnazip")


class _FixedInt(int):
    pass


class _FixedFloat(float):
    pass


_FIXED, _REALS = (_FixedInt, _FixedFloat), (float, np.floating)


def fixed(number: Number) -> Number:
    """Mark an argument, or a field of one, as a constant to compile the kernel for."""
    return cast("Number", _FixedFloat(number) if isinstance(number, float) else _FixedInt(number))


class Primitive:
    """A function that exists only inside kernels, and that `compiler/` turns into LLVM instructions."""

    def __init__(self, name: str, *parameters: Hashable) -> None:
        self.name, self.parameters = name, parameters

    def __repr__(self) -> str:
        return f"{self.name}{self.parameters}"

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.name} can be used only inside a kernel")

    @cached_property
    def _numba_type_(self) -> Any:
        from cdnazip.kernels.compiler.build import primitive_type

        return primitive_type(self.name, self.parameters)


class Kernel(Generic[Arguments, Result]):
    def __init__(self, function: Callable[Arguments, Result]) -> None:
        self.function = function
        self._linked: dict[Layout, tuple[Any, str, Any]] = {}
        update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.function.__qualname__

    @cached_property
    def _numba_type_(self) -> Any:
        from cdnazip.kernels.compiler.inference import KernelType

        return KernelType(self.function)

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return self.bind(*arguments, **keywords)()

    def bind(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Callable[[], Result]:
        """The call with its arguments already packed, to be made many times."""
        if keywords:
            raise TypeError("kernels take positional arguments only")
        words: list[int] = []
        constants: list[tuple[int, int]] = []
        layout = Layout(_flatten(arguments, words, constants), tuple(constants))
        packed = struct.pack(f"{len(words)}q", *words)
        entry, result_format, _ = self._linked.get(layout) or self._link(layout)

        def call(_keep_alive: object = arguments) -> Any:
            result, exception = ctypes.create_string_buffer(8), ctypes.c_void_p()
            if entry(result, ctypes.byref(exception), packed) != _RETURNED:
                raise RuntimeError(f"kernel {self.function.__name__} raised an exception")
            return struct.unpack_from(result_format, result)[0] if result_format else None

        return call

    def _link(self, layout: Layout) -> tuple[Any, str, Any]:
        with _build_lock:
            if layout not in self._linked:
                code = self._machine_code(layout)
                address, engine = link(code)
                self._linked[layout] = _ENTRY(address), code.result_format, engine
            return self._linked[layout]

    def _machine_code(self, layout: Layout) -> MachineCode:
        name = cache_key(self, layout)
        code = read_cached(name)
        if code is None:
            _log.info("compiling for this processor; later runs skip this")
            from cdnazip.kernels.compiler.build import compile_entry

            code = compile_entry(self, layout)
            write_cached(name, code)
        return code


def kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    return Kernel(function)


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray[Any, Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    count = math.prod(shape) if isinstance(shape, tuple) else shape
    raw = np.zeros(count * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -_address(raw) % 64)


def _address(array: np.ndarray[Any, Any]) -> int:
    """`array.ctypes.data`, but quicker: the first field of a PyArrayObject after its header."""
    return ctypes.c_ssize_t.from_address(id(array) + object.__basicsize__).value


def pack_rows(items: Sequence[tuple[Any, ...]]) -> np.ndarray[Any, Any]:
    """Tuples alike in type and `fixed` values, for `simd.unpack_row`. The caller keeps their arrays alive."""
    words: list[int] = []
    _flatten(tuple(items), words, [])
    return np.array(words, np.int64).reshape(len(items), -1)


def _flatten(value: Any, words: list[int], constants: list[tuple[int, int]]) -> Hashable:
    """Append `value` to `words` as numba lays it out in memory, and return its type."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise TypeError("kernels take C-contiguous arrays")
        words += (0, 0, value.size, value.itemsize, _address(value), *value.shape, *value.strides)
        return value.dtype, value.ndim
    if isinstance(value, tuple):
        return type(value), tuple([_flatten(item, words, constants) for item in value])
    real = isinstance(value, _REALS)
    words.append(struct.unpack("q", struct.pack("d", value))[0] if real else int(value))
    if isinstance(value, _FIXED):
        constants.append((len(words) - 1, words[-1]))
    return "f8" if real else "i8", None
