"""A part's payload: which model, the alphabet, and the coded chunks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cdnazip.engines.known_answer import KnownAnswer, sample_bases
from cdnazip.engines.mixed_qualities.counts import advance_counts, new_counts
from cdnazip.engines.mixed_qualities.features import (
    Reads,
    Stripes,
    count_steps,
    mark_letters,
    new_stripes,
    translated,
)
from cdnazip.engines.mixed_qualities.network import advance_network, new_network
from cdnazip.engines.mixed_qualities.rans import CHUNK_STEPS, Coder, new_decoder, new_encoder, write_chunk
from cdnazip.engines.mixed_qualities.recipes import RECIPES
from cdnazip.errors import ArchiveError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import Array, element, u64
from cdnazip.kernels.tapes import SLACK
from cdnazip.progress import Progress, ignore

LARGEST_PART = 2**31 - 2 * LANES

_STORED, _CONSTANT, _COUNTS = range(3)  # a payload's first byte; the networks follow
_NETWORKS = {"fast": 3, "default": 4, "best": 5}
_STRENGTHS = {method: strength for strength, method in _NETWORKS.items()}
_STEPS_PER_CALL = 1 << 14  # also the length of the trial
_LEAST_SAVING = 0.005  # for which the network is worth its time

_Advance = Callable[[int, int], None]  # codes the steps from one number up to another


def encode_part(qualities: Array, reads: Reads, strength: str, progress: Progress = ignore) -> bytes:
    """`qualities` is uint8, every read's end to end. `progress` is told how many more are done."""
    _check(reads)
    if qualities.dtype != np.uint8 or len(qualities) != len(reads.letters):
        raise ValueError("qualities must be bytes, one for each letter")
    _KNOWN_ANSWERS[strength].check()
    counts = _count_bytes(qualities)
    if np.count_nonzero(counts) < 2:
        progress(len(qualities))
        return bytes([_CONSTANT, *qualities[:1]] if len(qualities) else [_STORED])
    cheap, strong = _start_both(qualities, reads, counts, strength)
    is_worth_it = strong.trial_size() < cheap.trial_size() * (1 - _LEAST_SAVING)
    payload = (strong if is_worth_it else cheap).finish(progress)
    return payload if len(payload) <= len(qualities) else bytes([_STORED]) + qualities.tobytes()


def decode_part(payload: bytes | memoryview, reads: Reads, progress: Progress = ignore) -> Array:
    """A damaged payload gives an ArchiveError or wrong qualities, in the time that a sound one takes."""
    _check(reads)
    count, method = len(reads.letters), payload[0] if len(payload) else None
    body = np.frombuffer(payload, np.uint8)[1:]
    if (method, len(body)) in ((_STORED, count), (_CONSTANT, 1)):
        progress(count)
        return np.broadcast_to(body, count).copy()
    size = int(body[0]) + 1 if len(body) else 0
    if method not in (_COUNTS, *_STRENGTHS) or size < 2 or len(body) <= 2 * size or not count:
        raise ArchiveError("the archive is damaged: its qualities have no valid header")
    alphabet, deficits = body[1 : 2 * size + 1].reshape(2, size)
    steps, coder = count_steps(count), new_decoder(body[2 * size + 1 :].data)
    stripes = new_stripes(reads, mark_letters(reads), np.zeros(steps * LANES, np.uint8), deficits)
    advance = _start(method, stripes, coder)
    for first in range(0, steps, _STEPS_PER_CALL):
        advance(first, min(first + _STEPS_PER_CALL, steps))
        progress(min(_STEPS_PER_CALL * LANES, count - first * LANES))
    return translated(stripes.symbols[:count], alphabet, SLACK)[:count]


def _check(reads: Reads) -> None:
    """The kernels trust these."""
    count = len(reads.letters)
    if count > LARGEST_PART:
        raise ValueError(f"a part holds at most {LARGEST_PART:,} qualities")
    lengths = np.asarray(reads.lengths)
    if lengths.sum() != count or lengths.min(initial=0) < 0 or lengths.max(initial=0) > count:
        raise ValueError("the reads' lengths must add up to the number of letters")
    if reads.letters.dtype != np.uint8 or (reads.differs is not None and len(reads.differs) != count):
        raise ValueError("letters must be bytes, and have one flag each or none")


def _start(method: int, stripes: Stripes, coder: Coder) -> _Advance:
    size = len(stripes.deficits)
    if method == _COUNTS:
        return partial(advance_counts, new_counts(size), stripes, coder)
    return partial(advance_network, new_network(RECIPES[_STRENGTHS[method]], size), stripes, coder)


class _Encoding:
    """A part under one model. It pauses after its first call, which samples all sixteen stripes."""

    def __init__(self, method: int, alphabet: Array, stripes: Stripes, count: int) -> None:
        self._header = bytes([method, len(alphabet) - 1, *alphabet, *stripes.deficits])
        self._count, self._steps = count, count_steps(count)
        self._coder = new_encoder(self._steps)
        self._advance = _start(method, stripes, self._coder)
        self._advance(0, min(_STEPS_PER_CALL, self._steps))

    def trial_size(self) -> int:
        """Where more is to come, the first half is left out: the models were still learning."""
        first = _STEPS_PER_CALL // 2 if self._steps > _STEPS_PER_CALL else 0
        return len(write_chunk(self._coder.intervals[first:_STEPS_PER_CALL]))

    def finish(self, progress: Progress) -> bytes:
        pieces = [self._header]
        for first in range(0, self._steps, _STEPS_PER_CALL):
            last = min(first + _STEPS_PER_CALL, self._steps)
            if first:
                self._advance(first, last)
            if last % CHUNK_STEPS == 0 or last == self._steps:
                pieces.append(write_chunk(self._coder.intervals[: (last - 1) % CHUNK_STEPS + 1]))
            progress(min(_STEPS_PER_CALL * LANES, self._count - first * LANES))
        return b"".join(pieces)


def _start_both(qualities: Array, reads: Reads, counts: Array, strength: str) -> list[_Encoding]:
    """Under the counts, and under the network."""
    alphabet, ranks = np.flatnonzero(counts), (np.cumsum(counts > 0) - 1).astype(np.uint8)
    symbols, marks = translated(qualities, ranks, LANES), mark_letters(reads)
    deficits = _deficits(counts[alphabet])
    return [
        _Encoding(method, alphabet, new_stripes(reads, marks, symbols, deficits), len(qualities))
        for method in (_COUNTS, _NETWORKS[strength])
    ]


def _deficits(counts: Array) -> Array:
    """How many qualities are better than the middle of each symbol's own, stretched over 0 to 255."""
    better = 2 * (counts.sum() - np.cumsum(counts)) + counts - counts[-1]
    return (better * 255 // better[0]).astype(np.uint8)


def _count_bytes(values: Array) -> Array:
    counts = np.zeros((4, 256), np.int64)
    _tally(np.ascontiguousarray(values), counts)
    return counts.sum(axis=0)


@kernel
def _tally(values: Array, counts: Array) -> None:
    """Four rows take turns, so that a run of one value does not wait on one counter."""
    for index in range(len(values)):
        counts[u64(index & 3), element(values, index)] += 1


def _encode_sample(strength: str) -> bytes:
    """Both models, on over 16 symbols, which is more than one block."""
    bases = sample_bases(2002)
    qualities, letters = (
        bases[2:] * 4 + bases[1:-1] * 2 + bases[:-2],
        np.frombuffer(b"ACGN", np.uint8)[bases[2:]],
    )
    reads = Reads(np.full(50, 40), letters, True, qualities == 5)
    encodings = _start_both(qualities, reads, _count_bytes(qualities), strength)
    return b"".join(each.finish(ignore) for each in encodings)


_KNOWN_ANSWERS = {
    strength: KnownAnswer("the model of qualities", partial(_encode_sample, strength), digest, may_flush=True)
    for strength, digest in {
        "fast": "f41e6b575fad1f22",
        "default": "5d44341d2a4fd7b6",
        "best": "d1d0282b9d3ce21b",
    }.items()
}
