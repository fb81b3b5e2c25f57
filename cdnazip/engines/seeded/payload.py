"""Bases to range-coded bytes and back. Under a seeded recipe the bytes are:

| log2(stripes) + 8 * skew, 1 byte | sizes of all groups but the last, 4 bytes each | each group's words |

Where that would save nothing, they are the bases at two bits each, which their number gives away.
"""

import struct
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from cdnazip.engines.coder import Encoder, decoder
from cdnazip.engines.known_answer import KnownAnswer, sample_bases
from cdnazip.engines.seeded.priming import primed_model
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.runner import CHUNK_STEPS, Run
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import choose_skew, choose_stripes, cut_into_stripes, is_allowed
from cdnazip.errors import ArchiveError
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.tapes import blank_tape
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases, pack, unpack


def _packed_size(count: int) -> int:
    return (count + 3) // 4


def encode_bases(
    bases: Bases,
    recipe: int,
    *,
    reference: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    stripes: int | None = None,
) -> bytes:
    """`stripes` is any power of two, but not every number decodes."""
    if len(bases) == 0:
        return b""
    _KNOWN_ANSWERS[recipe].check()
    stripes = stripes or choose_stripes(bases, has_reference=reference is not None)
    payload = _encode(bases, recipe, stripes, choose_skew(bases, stripes), reference, threads, progress)
    return payload if len(payload) < _packed_size(len(bases)) else pack(bases).tobytes()


def _encode(
    bases: Bases,
    recipe: int,
    stripes: int,
    skew: int,
    reference: Bases | None,
    threads: int | None,
    progress: Progress | None,
) -> bytes:
    striping = cut_into_stripes(len(bases), stripes, skew)
    model, origin = primed_model(recipe, len(bases), striping.groups, reference, threads)
    encoders = [Encoder(CHUNK_STEPS * LANES) for _ in range(striping.groups)]
    Run(model, Mode(), bases, origin, striping, coders=encoders).finish(threads, progress)
    del model
    parts = [encoder.finish() for encoder in encoders]
    header = struct.pack(f"<B{len(parts) - 1}I", stripes.bit_length() - 1 + 8 * skew, *map(len, parts[:-1]))
    return b"".join([header, *parts])


def _encode_sample(recipe: int) -> bytes:
    """Two groups through two rounds: the least that reads a published index and synchronised tables."""
    return _encode(sample_bases(6000), recipe, 2 * LANES, 0, None, 1, None)


_KNOWN_ANSWERS = {
    number: KnownAnswer(
        f"level {recipe.name}", partial(_encode_sample, number), recipe.known_answer, may_flush=True
    )
    for number, recipe in RECIPES.items()
}


def decode_bases(
    payload: bytes | memoryview,
    count: int,
    recipe: int,
    *,
    reference: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Bases:
    if count == 0:
        return np.empty(0, np.uint8)
    if len(payload) == _packed_size(count):
        return unpack(np.frombuffer(payload, np.uint8), count)
    # Fewer stripes would decode, but up to 128 times as slowly, and no release wrote them.
    stripes = 1 << payload[0] % 8 if len(payload) else 0
    if not is_allowed(stripes, count) or (stripes == 1 and payload[0] // 8):
        raise ArchiveError("the archive is damaged: its striping is impossible for its number of bases")
    striping = cut_into_stripes(count, stripes, payload[0] // 8)
    sizes = struct.Struct(f"<x{striping.groups - 1}I")
    if len(payload) < sizes.size:
        raise ArchiveError("the archive is damaged: its bases are cut short")
    bounds = [*accumulate(sizes.unpack_from(payload), initial=sizes.size), len(payload)]
    decoders = [decoder(payload[start:end]) for start, end in pairwise(bounds)]
    model, origin = primed_model(recipe, count, striping.groups, reference, threads)
    bases = blank_tape(count)[:count]
    Run(model, Mode(), bases, origin, striping, coders=decoders).finish(threads, progress)
    return bases
