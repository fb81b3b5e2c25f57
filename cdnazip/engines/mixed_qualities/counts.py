"""The cheap model, for qualities that depend on little but their place: one table of counts."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.mixed_qualities.features import (
    AHEAD,
    DIFFERS,
    MATE,
    ODD,
    PLACE,
    Stripes,
    locate,
    move_on,
    true_symbols,
)
from cdnazip.engines.mixed_qualities.rans import WHOLE, Coder, code_intervals, next_slots
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, get, put, rows
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, popcount, u32, u64

_CONTEXTS = 4096
_LONGEST_WAIT = 1024  # symbols in a context, between refreshes of its cuts
_WEIGHT = 8  # of an observation, where each symbol starts with 1
_CONTEXT, _SLOT, _SYMBOL, _START, _WIDTH = range(5)


class Counts(NamedTuple):
    alphabet: int
    counts: Array  # uint32 [context, symbol and then their total]
    cuts: Array  # uint32 [context, symbol]: where each starts, and WHOLE after the last
    scratch: Array  # uint32 rows


def new_counts(alphabet: int) -> Counts:
    cuts = aligned_zeros((_CONTEXTS, alphabet // LANES * LANES + LANES), u32)
    cuts[:] = np.minimum(np.arange(cuts.shape[1]) * WHOLE // alphabet, WHOLE)
    return Counts(alphabet, np.zeros((_CONTEXTS, alphabet + 1), u32), cuts, rows(5, u32))


@kernel
def _count(model: Counts, context: int, symbol: int) -> None:
    row, alphabet = u64(context), model.alphabet
    total = i64(model.counts[row, u64(alphabet)]) + 1
    model.counts[row, u64(symbol)] += 1
    model.counts[row, u64(alphabet)] = total
    if total & total - 1 & _LONGEST_WAIT - 1 == 0:
        below = 0
        for each in range(1, alphabet):
            below += i64(model.counts[row, u64(each - 1)]) * _WEIGHT + 1
            model.cuts[row, u64(each)] = below * (WHOLE - alphabet) // (total * _WEIGHT + alphabet) + each


@kernel
def advance_counts(model: Counts, stripes: Stripes, coder: Coder, first: int, last: int) -> None:
    features, scratch, stride = stripes.features, model.scratch, model.cuts.shape[1]
    for step in range(first, last):
        locate(stripes)
        flags = (get(features, ODD) >> AHEAD & 1) << 1 | get(features, DIFFERS) >> AHEAD & 1
        put(scratch, _CONTEXT, flags << 10 | get(features, MATE) << 9 | get(features, PLACE))
        if coder.decoding:
            put(scratch, _SLOT, next_slots(coder, step))
        else:
            put(scratch, _SYMBOL, true_symbols(stripes))
        for lane in range(LANES):
            row = i64(scratch[_CONTEXT, u64(lane)]) * stride
            if coder.decoding:
                symbol = -1
                for at in range(0, model.alphabet, LANES):
                    passed = load(model.cuts, row + at, LANES) <= scratch[_SLOT, u64(lane)]
                    symbol += popcount(mask_bits(passed))
                scratch[_SYMBOL, u64(lane)] = symbol
            else:
                symbol = i64(scratch[_SYMBOL, u64(lane)])
            start = element(model.cuts, row + symbol)
            scratch[_START, u64(lane)] = start
            scratch[_WIDTH, u64(lane)] = element(model.cuts, row + symbol + 1) - start
        for lane in range(LANES):
            _count(model, i64(scratch[_CONTEXT, u64(lane)]), i64(scratch[_SYMBOL, u64(lane)]))
        code_intervals(coder, step, get(scratch, _START), get(scratch, _WIDTH))
        move_on(stripes, get(scratch, _SYMBOL), coder.decoding)
