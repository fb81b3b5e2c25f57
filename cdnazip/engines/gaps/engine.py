"""A block's runs to their stored bytes and back: a byte for the number of experts, then the decisions."""

from itertools import pairwise

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.gaps.model import code_records, new_model
from cdnazip.engines.gaps.runs import Changes, Runs, read_runs, write_runs
from cdnazip.engines.known_answer import KnownAnswer, sample_bases
from cdnazip.errors import ArchiveError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import blank_tape
from cdnazip.progress import Progress

_POOL_BITS = range(5, 13)  # or 0, for no sites
_BATCH_LETTERS = 1 << 20  # between batches, progress is shown and Ctrl-C is heard
_SPARSE, _DENSE = 2, 32  # runs in a record; between the two, it is tried both with sites and without


def encode_gaps(runs: Runs, bounds: Array, experts: int, progress: Progress | None = None) -> bytes | None:
    """None if a run covers bases, as in reads.

    Record r is the letters from `bounds[r]` to `bounds[r + 1]`. Up to `experts` earlier records predict it.
    `progress` is told of the bytes of `runs`.
    """
    _KNOWN_ANSWER.check()
    changes = _blank_changes(2 * len(runs.letters))
    if read_runs(runs, int(bounds[-1]), changes) < 0:
        return None
    size, lengths = sum(map(len, runs)), np.diff(bounds)
    pools = [0]
    middle = np.partition(lengths, len(lengths) // 2)[len(lengths) // 2]
    columns_line_up = 2 * np.count_nonzero(abs(lengths - middle) <= middle // 128) > len(lengths)
    if columns_line_up and len(runs.letters) >= _SPARSE * len(lengths):
        bits = min(max((min(experts, len(lengths)) - 1).bit_length(), _POOL_BITS[0]), _POOL_BITS[-1])
        pools = [bits] if len(runs.letters) >= _DENSE * len(lengths) else [bits, 0]
    results = [_encode(changes, bounds, size, bits, progress if bits == pools[0] else None) for bits in pools]
    return min(results, key=len)


def decode_gaps(stored: bytes, size: int, bounds: Array) -> Runs:
    """The three streams, of `size` bytes in all. Damage gives an ArchiveError or other runs."""
    if not stored or (stored[0] and stored[0] not in _POOL_BITS):
        raise ArchiveError("the archive is damaged: its runs have no proper header")
    model = new_model(_members(stored[0]), _longest(bounds), size)
    changes, coder, count = _blank_changes(2 * (size // 3)), decoder(memoryview(stored)[1:]), 0
    for first, stop in _batches(bounds):
        if (count := code_records(model, coder, changes, bounds, first, stop)) < 0:
            raise ArchiveError("the archive is damaged: it has too many runs")
    runs, sizes = Runs(*(blank_tape(size) for _ in range(3))), np.zeros(3, np.int64)
    write_runs(changes, count, int(bounds[-1]), runs, sizes)
    if sizes.sum() != size:
        raise ArchiveError("the archive is damaged: its runs do not add up")
    return Runs(*(tape[:used] for tape, used in zip(runs, sizes, strict=True)))


def _encode(changes: Changes, bounds: Array, size: int, bits: int, progress: Progress | None) -> bytes:
    model, batches = new_model(_members(bits), _longest(bounds), size), _batches(bounds)
    letters = max(int(bounds[stop] - bounds[first]) for first, stop in batches)
    # A change takes a few bytes at most, and the sites that it makes a few more before they lapse.
    encoder = DecisionEncoder(min(4 * letters, 16 * size) + 4096)
    for first, stop in batches:
        code_records(model, encoder.state, changes, bounds, first, stop)
        encoder.drain()
        if progress:
            progress(size * int(bounds[stop] - bounds[first]) / int(bounds[-1]))
    return bytes([bits]) + encoder.finish()


def _members(bits: int) -> int:
    return 1 << bits if bits else 0


def _longest(bounds: Array) -> int:
    return int(np.diff(bounds).max(initial=0))


def _batches(bounds: Array) -> list[tuple[int, int]]:
    firsts = np.searchsorted(bounds, np.arange(0, bounds[-1], _BATCH_LETTERS)).tolist()
    return list(pairwise(sorted({0, *firsts, len(bounds) - 1})))


def _blank_changes(count: int) -> Changes:
    return Changes(np.empty(count + 1, np.int32), np.empty(count + 1, np.uint8))


def _encode_sample() -> bytes:
    """Forty records that are near copies, in which A and C have become two kinds of gap."""
    letters = np.frombuffer(b"-N\0\0", np.uint8)[sample_bases(4000)]
    places = np.flatnonzero(np.diff(letters, prepend=np.uint8(0)))
    changes = Changes(
        np.append(places, len(letters)).astype(np.int32), np.append(letters[places], np.uint8(0))
    )
    return _encode(changes, np.arange(0, 4001, 100, dtype=np.int64), len(places), 6, None)


_KNOWN_ANSWER = KnownAnswer("the model of gaps", _encode_sample, "0595efec9d1d67fc", may_flush=True)
