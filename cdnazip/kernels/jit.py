"""The `@kernel` decorator: numba compiles a function once, and later runs load the machine code.

Importing numba takes longer than compressing a bacterium, so a cached kernel is linked by llvmlite
alone and called through ctypes, which also releases the GIL. In return a kernel keeps to these rules:

- Called from Python, it takes C-contiguous arrays, ints, floats, bools and (named) tuples of those,
  and returns an int, a float, a bool or None. Called from another kernel it takes anything.
- It allocates nothing: the caller hands it every array.
"""

import contextlib
import ctypes
import logging
import math
import os
import struct
import tempfile
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np
import xxhash

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Number = TypeVar("Number", int, float)

# numba's calling convention: status = function(&result, &exception, arguments...).
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_RETURNED = (0, -2)  # the statuses of `return value` and `return None`
_DIGEST_BYTES = 16
_NO_CACHE = OSError, RuntimeError  # platformdirs raises the second for a user with no home
_build_lock = threading.RLock()
_log = logging.getLogger("cdnazip")


class MachineCode(NamedTuple):
    symbol: str
    result_format: str  # a `struct` code, or "" for None
    object_file: bytes


class Layout(NamedTuple):
    """All that a kernel's machine code assumes of its arguments, which it reads as 64-bit words."""

    shape: Hashable  # their types
    constants: tuple[tuple[int, int], ...]  # the number and value of each word that was `fixed`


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
        from cdnazip.kernels.compiler.build import kernel_type

        return kernel_type(self.function)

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
            if entry(result, ctypes.byref(exception), packed) not in _RETURNED:
                raise RuntimeError(f"kernel {self.function.__name__} raised an exception")
            return struct.unpack_from(result_format, result)[0] if result_format else None

        return call

    def _link(self, layout: Layout) -> tuple[Any, str, Any]:
        import llvmlite.binding as llvm

        with _build_lock:
            if layout not in self._linked:
                code = self._machine_code(layout)
                engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
                engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
                engine.finalize_object()
                entry = _ENTRY(engine.get_function_address(code.symbol))
                self._linked[layout] = entry, code.result_format, engine
            return self._linked[layout]

    def _machine_code(self, layout: Layout) -> MachineCode:
        key = xxhash.xxh3_128_hexdigest(f"{_describe((self, layout), [])}{_toolchain()}".encode())
        name = f"{self.function.__name__}-{key}"
        code = _read_cached(name)
        if code is None:
            _log.info("compiling for this processor; later runs skip this")
            from cdnazip.kernels.compiler.build import compile_entry

            code = compile_entry(self, layout)
            _write_cached(name, code)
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


def _describe_code(code: CodeType, namespace: dict[str, Any], seen: list[object]) -> list[object]:
    parts: list[object] = [code.co_code, code.co_names, code.co_argcount]
    parts += [_describe_code(c, namespace, seen) if isinstance(c, CodeType) else c for c in code.co_consts]
    for value in (namespace[name] for name in code.co_names if name in namespace):
        if isinstance(value, ModuleType) and value.__name__.startswith("cdnazip"):
            parts += [_describe(vars(value)[name], seen) for name in code.co_names if name in vars(value)]
        else:
            parts.append(_describe(value, seen))
    return parts


def _describe(value: Any, seen: list[object]) -> object:
    """Plain data that changes whenever `value`, or a kernel or constant that it can reach, changes."""
    if isinstance(value, Kernel):
        if value in seen:
            return seen.index(value)
        seen.append(value)
        function = value.function
        return _describe_code(function.__code__, function.__globals__, seen), function.__defaults__
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(item, seen) for item in value]
    if hasattr(value, "__name__"):
        return value.__name__, getattr(value, "_fields", ())
    return repr(value)


def _processor() -> tuple[str, str]:
    """The name and features of the CPU to compile for, under numba's own environment variables."""
    import llvmlite.binding as llvm

    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


def target_machine(tuning: str | None = None) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    name, features = _processor()
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(tuning or name, features, 3, relocation, "jitdefault", jit=True)


@cache
def _toolchain() -> str:
    """All but the kernel itself that decides its machine code."""
    import llvmlite
    import llvmlite.binding as llvm

    here = Path(__file__)
    sources = b"".join(path.read_bytes() for path in [here, *sorted(here.parent.glob("compiler/*.py"))])
    platform = llvmlite.__version__, llvm.get_process_triple(), _processor()
    return f"{xxhash.xxh3_128_hexdigest(sources)}{platform}{os.environ.get('NUMBA_BOUNDSCHECK')}"


def _cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("CDNAZIP_CACHE") or platformdirs.user_cache_dir("cdnazip"))


def _read_cached(name: str) -> MachineCode | None:
    try:
        stored = (_cache_folder() / name).read_bytes()
    except _NO_CACHE:
        return None
    digest, body = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if digest != xxhash.xxh3_128_digest(body):
        return None
    symbol, result_format, object_file = body.split(b"\n", 2)
    return MachineCode(symbol.decode(), result_format.decode(), object_file)


def _write_cached(name: str, code: MachineCode) -> None:
    body = f"{code.symbol}\n{code.result_format}\n".encode() + code.object_file
    # With nowhere to write, every run compiles again: slow, but right.
    with contextlib.suppress(*_NO_CACHE):
        path = _cache_folder() / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(xxhash.xxh3_128_digest(body) + body)
        Path(partial.name).replace(path)
