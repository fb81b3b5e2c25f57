"""An engine must reproduce a known answer before it writes anything.

Decoding an archive again, as `--rm` does, runs the same machine code under the same arithmetic. So it cannot
see a miscompilation or a changed rounding mode, under which an archive would decode nowhere else.

    _ANSWER = KnownAnswer("the walks engine", lambda: _encode(sample_bases(2000)), "3c9f0a41d2b7e658")

    def encode(bases):
        _ANSWER.check()
        return _encode(bases)
"""

import sys
from collections.abc import Callable

import numpy as np
import xxhash

from cdnazip.errors import CdnazipError
from cdnazip.sequence.alphabet import Bases, reverse_complement, unpack

_UNIT = 101  # bases


class KnownAnswer:
    def __init__(
        self, engine: str, compute: Callable[[], bytes], digest: str, *, may_flush: bool = False
    ) -> None:
        """`digest` is the XXH3-64 of what `compute` returns, which should take a few milliseconds.

        `may_flush` is for an engine that flush-to-zero is shown not to affect. Any other refuses that mode.
        """
        self._engine, self._compute, self._digest, self._may_flush = engine, compute, digest, may_flush
        self._passed: set[bool] = set()  # with denormals flushed, and with them kept

    def check(self) -> None:
        """Probes the arithmetic at every call, and computes the answer once in a process."""
        flushing = _flushes_denormals()
        if not _rounds_to_nearest() or (flushing and not self._may_flush):
            setting = "flush-to-zero" if _rounds_to_nearest() else "the rounding mode"
            raise CdnazipError(
                f"other code in this process has set {setting} for floating point, "
                "under which an archive might not decode: reset it, or compress in another process"
            )
        if flushing not in self._passed:
            if (found := xxhash.xxh3_64_hexdigest(self._compute())) != self._digest:
                raise CdnazipError(
                    f"{self._engine}, as compiled, fails its self-test ({found}, not {self._digest}), "
                    "so its archives might not decode: reinstall cdnazip, or set NUMBA_CPU_NAME=generic"
                )
            self._passed.add(flushing)


def sample_bases(count: int) -> Bases:
    """Copies of one unit on both strands, each with a substitution and a deletion of its own."""
    noise = b"".join(xxhash.xxh3_128_digest(bytes([each])) for each in range(2))
    unit, copies = unpack(np.frombuffer(noise, np.uint8), _UNIT), []
    for number in range(count // (_UNIT - 1) + 1):
        gap = number * 37 % _UNIT
        copy = np.concatenate([unit[:gap], unit[gap + 1 :]])
        copy[number * 59 % len(copy)] ^= 1 + number % 3
        copies.append(reverse_complement(copy) if number % 3 == 2 else copy)
    return np.concatenate(copies)[:count]


# Python's floats obey the same control register as the kernels, and a new thread inherits it. The operands
# are attributes so that the arithmetic is done at the call, and not when this file is compiled.


def _rounds_to_nearest() -> bool:
    step = sys.float_info.epsilon
    return 1 + step / 4 == 1 and 1 + 3 * step / 4 == 1 + step


def _flushes_denormals() -> bool:
    """As results or as operands."""
    return sys.float_info.min / 2 * 2 != sys.float_info.min
