"""The parity classifier of Torney, Whittaker and Xie.

Bases are two bits, A=00, C=01, G=10, T=11. A mask picks up to six of the 60 bits of 30 bases; its bits
2i and 2i+1 are the low and high bit of base i. Its parity counts +1 if even and -1 if odd, and is
averaged over every position on both strands. The masks whose averages differ most between the classes
are kept, if chance does not explain it. A query's parities are added up, each weighted by that difference.

Of the 11 million masks, the search tries all of up to four bits and all within six bases. It grows the
others from the best that have one bit, or one whole base, fewer.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.classify.calibration import (
    Arrays,
    Costs,
    Stored,
    calibrated,
    check_arrays,
    train_calibrated,
)
from cdnazip.analysis.words import checked_text
from cdnazip.errors import ArchiveError
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array, Vector, convert, i64, load, popcount, store, total, u64
from cdnazip.sequence.alphabet import Bases, reverse_complement
from cdnazip.sequence.records import Offsets, Text, cut_pieces, take_pieces

Masks = NDArray[np.int64]

MOST_BITS, SPAN_BITS = 6, 60
_SPAN = SPAN_BITS // 2
_EXHAUSTIVE_BITS, _EXHAUSTIVE_SPAN_BITS = 4, 12
_PARENTS = 200  # masks of one size that are grown
_FEWEST_KEPT, _MOST_KEPT = 8, 1024  # masks, each of which stands for its mirror image too
_DEVIATIONS = 3.0  # a few of the masks tried pass this by chance
_SEARCHED_BASES = 1 << 21  # of all classes; the kept masks are then averaged over everything

# 64 positions are handled at once. Bit p of plane b is bit b of the 30 bases from position p. After
# those 60 planes comes one for each span, of the positions at which that span fits in the piece.
_FITS = SPAN_BITS
_NO_PLANE = 255
_PLANES = _FITS + _SPAN
_LANES = 32  # words of 64 positions in a block of planes
_WORD = 64


def train(classes: Sequence[Sequence[Bases]]) -> Arrays:
    """Plain arrays, learned from the sequences of each class."""
    return train_calibrated(classes, _fit, _raw_costs)


def score(arrays: Mapping[str, np.ndarray], bases: Bases, offsets: Offsets) -> Costs:
    """Bits [query, class] for the queries `bases[offsets[i] : offsets[i + 1]]`. Differences are log-odds."""
    return calibrated(arrays, _raw_costs(arrays, bases, offsets), offsets)


def validate(arrays: Mapping[str, np.ndarray], class_count: int) -> None:
    """Raise `ArchiveError` unless `score` can use these arrays, which came from a file."""
    count = np.size(arrays.get("masks", ()))
    own = {
        "masks": Stored(np.int64, (count,), 1, 2**SPAN_BITS - 1),
        "means": Stored(np.float64, (count, class_count), -1, 1),
    }
    check_arrays(arrays, class_count, own)
    masks = arrays["masks"]
    if count > _MOST_KEPT or not (masks & 3).all() or _sizes(masks).max() > MOST_BITS:
        raise ArchiveError("the model is damaged: a parity mask is out of range")


def mean_parities(masks: Masks, text: Text) -> NDArray[np.float64]:
    """Each mask's average over both strands, or 0 if no piece is long enough for it."""
    bases, offsets = checked_text(*text)
    both = np.concatenate([bases, reverse_complement(bases)])
    offsets = np.concatenate([offsets, 2 * len(bases) - offsets[-2::-1]])
    planes, odd = _plane_indices(masks), np.zeros(len(masks), np.int64)
    for starts, ends in _words(offsets, max(_LANES, (1 << 28) // len(masks))):
        _count_odd(both, starts, ends, planes, _new_block(), odd)
    places = _places(np.diff(offsets)).sum(axis=0)[_spans(masks) - 1]
    return (places - 2 * odd) / np.maximum(places, 1)


def mirror(masks: Masks) -> Masks:
    """The masks that read the same bits from the other strand. Complementing flips each of those bits."""
    mirrored = np.zeros_like(masks)
    for base in range(_SPAN):
        mirrored |= (masks >> 2 * base & 3) << 2 * (_SPAN - 1 - base)
    return mirrored >> 2 * (_SPAN - _spans(masks))


def _sizes(masks: Masks) -> NDArray[np.int64]:
    return np.bitwise_count(masks).astype(np.int64)


def _spans(masks: Masks) -> NDArray[np.int64]:
    """In bases."""
    return np.searchsorted(4 ** np.arange(_SPAN), masks, "right")


def _canonical(masks: Masks) -> Masks:
    return np.unique(np.minimum(masks, mirror(masks)))


@cache
def _exhaustive_masks() -> Masks:
    masks = [
        np.fromiter(map(sum, combinations([1 << bit for bit in range(first + 1, span)], others)), np.int64)
        | 1 << first
        for span, most in ((SPAN_BITS, _EXHAUSTIVE_BITS), (_EXHAUSTIVE_SPAN_BITS, MOST_BITS))
        for first in (0, 1)
        for others in range(most)
    ]
    return _canonical(np.concatenate(masks))


def _grown(masks: Masks, additions: tuple[int, ...]) -> Masks:
    """Each mask with each of `additions` at every base that it can reach, on either side."""
    both = np.concatenate([masks, mirror(masks)])[:, None]
    extra = np.array([addition << 2 * base for addition in additions for base in range(_SPAN)])
    return _canonical((both | extra)[both & extra == 0])


def _fit(texts: list[Text]) -> Arrays:
    samples = [_sample(text, _SEARCHED_BASES // len(texts)) for text in texts]

    def spreads(masks: Masks) -> NDArray[np.float64]:
        return np.var([mean_parities(masks, sample) for sample in samples], axis=0)

    def best(size: int) -> Masks:
        return masks[_sizes(masks) == size][:_PARENTS]

    masks = _exhaustive_masks()
    spread = spreads(masks)
    for size in range(_EXHAUSTIVE_BITS + 1, MOST_BITS + 2):
        order = np.argsort(-spread, kind="stable")
        masks, spread = masks[order], spread[order]
        if size <= MOST_BITS:
            new = np.setdiff1d(
                np.union1d(_grown(best(size - 1), (1, 2)), _grown(best(size - 2), (3,))), masks
            )
            masks, spread = np.append(masks, new), np.append(spread, spreads(new))
    # By chance alone, sqrt(classes * spread / variance) is near sqrt(classes - 1), with a deviation below 1.
    places = [2 * _places(np.diff(offsets)).sum(axis=0) for _, offsets in samples]
    variance = np.mean(1 / np.maximum(places, 1), axis=0)[_spans(masks) - 1] * (1 + (masks == mirror(masks)))
    beyond_chance = np.sqrt(len(texts) * spread / variance) > np.sqrt(len(texts) - 1) + _DEVIATIONS
    beyond_chance[:_FEWEST_KEPT] = True
    masks = masks[beyond_chance][:_MOST_KEPT]
    return {"masks": masks, "means": np.stack([mean_parities(masks, text) for text in texts], axis=1)}


def _sample(text: Text, size: int) -> Text:
    """About `size` bases, in pieces spread evenly over the text."""
    if len(text[0]) <= size:
        return text
    offsets = cut_pieces(text[1], 16 * _WORD)
    quota = np.arange(len(offsets)) * size // len(text[0])
    return take_pieces((text[0], offsets), np.diff(quota) > 0)


def _raw_costs(arrays: Mapping[str, np.ndarray], bases: Bases, offsets: Offsets) -> Costs:
    """Two bits a base, less the log-odds against the average class if all parities were independent."""
    bases, offsets = checked_text(bases, offsets)
    masks, means = arrays["masks"], arrays["means"]
    # Mirror images read the other strand. A mask that is its own mirror image must not count twice.
    shares = np.tile(np.where(masks == mirror(masks), 0.5, 1.0), 2)[:, None]
    means = np.concatenate([means, means * (-1.0) ** _sizes(masks)[:, None]])
    masks = np.concatenate([masks, mirror(masks)])
    average = means.mean(axis=1, keepdims=True)
    weights = np.ascontiguousarray(shares * (means - average) / np.log(2))
    if_all_even = np.zeros((_SPAN, means.shape[1]))
    np.add.at(if_all_even, _spans(masks) - 1, weights * (1 - (means + average) / 2))

    lengths, inverse = np.unique(np.diff(offsets), return_inverse=True)
    costs = (2.0 * lengths[:, None] - np.einsum("ls,sc->lc", _places(lengths), if_all_even))[inverse]
    planes, sums = _plane_indices(masks), aligned_zeros((means.shape[1], _LANES), np.float64)
    for starts, ends in _words(offsets, 1 << 18):
        queries = np.searchsorted(offsets, starts, "right") - 1
        _add_odd(bases, starts, ends, planes, _new_block(), 2 * weights, sums, queries, costs)
    return costs


def _places(lengths: Offsets) -> Offsets:
    """[piece, span - 1]: at how many positions a mask fits."""
    return np.maximum(lengths[:, None] - np.arange(_SPAN), 0)


def _words(offsets: Offsets, most: int) -> Iterator[tuple[Offsets, Offsets]]:
    """Where each 64 positions start and where their piece ends, `most` at a time so that Ctrl-C is heard."""
    starts = cut_pieces(offsets, _WORD)[:-1]
    ends = offsets[np.searchsorted(offsets, starts, "right")]
    for first in range(0, len(starts), most):
        yield starts[first : first + most], ends[first : first + most]


def _plane_indices(masks: Masks) -> NDArray[np.uint8]:
    """[mask, 7]: the planes of its bits, filled up with _NO_PLANE, and that of its span."""
    planes, rest = np.empty((len(masks), MOST_BITS + 1), np.uint8), masks.copy()
    for column in range(MOST_BITS):
        planes[:, column] = np.where(rest != 0, np.bitwise_count((rest & -rest) - 1), _NO_PLANE)
        rest &= rest - 1
    planes[:, MOST_BITS] = _FITS + _spans(masks) - 1
    return planes


def _new_block() -> Array:
    return aligned_zeros((_PLANES, _LANES), np.uint64)


@kernel
def _fill_block(bases: Array, starts: Array, ends: Array, first: int, block: Array) -> None:
    for lane in range(_LANES):
        start = left = 0
        if first + lane < len(starts):
            start, left = starts[first + lane], ends[first + lane] - starts[first + lane]
        low = high = u64(0)
        for at in range(_WORD + _SPAN - 1):
            base = u64(bases[start + at]) if at < left else u64(0)
            low = low >> u64(1) | base << u64(63)
            high = high >> u64(1) | base >> u64(1) << u64(63)
            ahead = at - (_WORD - 1)
            if ahead >= 0:
                block[2 * ahead, lane], block[2 * ahead + 1, lane] = low, high
                fitting = min(left - ahead, _WORD)
                block[_FITS + ahead, lane] = ~u64(0) >> u64(_WORD - fitting) if fitting > 0 else u64(0)


@kernel
def _odd_positions(block: Array, planes: Array, mask: int) -> Vector:
    """For each word of the block, at how many of its positions the mask's parity is odd."""
    parity = load(block, i64(planes[mask, 0]) * _LANES, _LANES)
    for column in range(1, MOST_BITS):
        if planes[mask, column] == _NO_PLANE:
            break
        parity = parity ^ load(block, i64(planes[mask, column]) * _LANES, _LANES)
    return popcount(parity & load(block, i64(planes[mask, MOST_BITS]) * _LANES, _LANES))


@kernel
def _count_odd(bases: Array, starts: Array, ends: Array, planes: Array, block: Array, odd: Array) -> None:
    for first in range(0, len(starts), _LANES):
        _fill_block(bases, starts, ends, first, block)
        for mask in range(len(planes)):
            odd[mask] += i64(total(_odd_positions(block, planes, mask)))


@kernel
def _add_odd(
    bases: Array,
    starts: Array,
    ends: Array,
    planes: Array,
    block: Array,
    weights: Array,
    sums: Array,
    queries: Array,
    costs: Array,
) -> None:
    """Add to each query's costs the `weights` [mask, class] of all its odd parities."""
    for first in range(0, len(starts), _LANES):
        _fill_block(bases, starts, ends, first, block)
        for mask in range(len(planes)):
            odd = convert(_odd_positions(block, planes, mask), np.float64)
            for label in range(len(sums)):
                store(sums, label * _LANES, load(sums, label * _LANES, _LANES) + odd * weights[mask, label])
        for label in range(len(sums)):
            for lane in range(_LANES):
                if first + lane < len(starts):
                    costs[queries[first + lane], label] += sums[label, lane]
                sums[label, lane] = 0.0
