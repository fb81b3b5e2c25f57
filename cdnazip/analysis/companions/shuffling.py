"""Random rearrangements of a text, which are the control for its statistics."""

import numpy as np
import xxhash

from cdnazip.errors import InputError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, load, mask_bits, popcount, u32, u64, where
from cdnazip.sequence.alphabet import Bases

_LANES = 32  # one for each letter of the alphabet


def shuffled(composition: Array, seed: int, number: int = 0) -> Bases:
    """The `number`th random text with `composition[code]` of each letter. All orders are equally likely."""
    return many_shuffled(composition, seed, range(number, number + 1))[0]


def many_shuffled(composition: Array, seed: int, numbers: range) -> Bases:
    """[text, letter]: those of `shuffled` with these consecutive numbers."""
    size = int(composition.sum())
    if size >= 1 << 32:
        raise InputError("cannot shuffle more than 4,294,967,295 letters")
    bounds = np.full(_LANES, size, np.uint32)
    bounds[: len(composition)] = np.cumsum(composition)
    texts = np.empty((len(numbers), size), np.uint8)
    _draw(bounds, xxhash.xxh3_64_intdigest(str(seed).encode()) >> 1, numbers.start, texts)
    return texts


@kernel
def _draw(first_bounds: Array, seed: int, first_number: int, texts: Array) -> None:
    """Draw from an urn without replacement. Unlike swapping, this touches memory only in order."""
    size = texts.shape[1]
    for row in range(len(texts)):
        bounds = load(first_bounds, 0, _LANES)
        for at in range(size):
            bits = u64(seed + ((first_number + row) << 32) + at) * u64(0x9E3779B97F4A7C15)  # SplitMix64
            bits = (bits ^ bits >> u64(30)) * u64(0xBF58476D1CE4E5B9)
            bits = (bits ^ bits >> u64(27)) * u64(0x94D049BB133111EB)
            beyond = bounds > u32((bits >> u64(32)) * u64(size - at) >> u64(32))
            texts[row, at] = _LANES - popcount(mask_bits(beyond))
            bounds = where(beyond, bounds - u32(1), bounds)
