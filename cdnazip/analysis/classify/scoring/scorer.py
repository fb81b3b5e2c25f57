"""Code lengths of queries under every class and under the background."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.scoring.background import (
    Background,
    new_background,
    predict_by_background,
    reset_background,
)
from cdnazip.analysis.classify.scoring.composition import (
    STATES,
    Compositions,
    locate_rows,
    predict_by_composition,
)
from cdnazip.analysis.classify.scoring.copies import (
    BEGINS,
    BLOCK,
    Candidates,
    bits_without_a_match,
    follow_copies,
    gather_candidates,
    new_candidates,
    open_class,
)
from cdnazip.analysis.classify.scoring.seeds import Seeds, find_hits, index_classes, room_for_hits
from cdnazip.analysis.classify.scoring.window import (
    WINDOW,
    Window,
    bits_of,
    fill_window,
    new_window,
    reverse_comes_first,
)
from cdnazip.analysis.words import checked_text
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, get, put, rows
from cdnazip.kernels.simd import Array, f32, f64, i64, splat, u8
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.records import Offsets

# How often a window is a near, a middling and a far copy: in a class's own strains, and in its relatives.
_KINSHIPS = np.array([[0.4, 0.45, 0.15], [0.004, 0.026, 0.97]])
_STRAND_BITS = 1.0  # says which strand was coded
_PROBES, _PROBE_BASES = 1500, 150
# A class pays twice what its tenth percentile of random reads lacks of so many bits above two a base.
# The first of these that lets few enough random reads through is taken.
_EXCESSES, _LUCKY_SHARE = (2.5, 3.0, 3.5, 4.0, 4.5), 0.038


class Scorer(NamedTuple):
    seeds: Seeds
    compositions: Compositions
    begins: Array  # float64 [class]: the chance that a match begins at a block of a query's first window


def new_scorer(packed: Sequence[Array], sizes: Sequence[int], compositions: Compositions) -> Scorer:
    """A composition near to even would explain many random reads by luck. Such a class is made to expect
    a match the more, and so to pay for the lack of one."""
    scorer = Scorer(index_classes(packed, sizes), compositions, np.full(len(sizes), BEGINS))
    probes = np.frombuffer(hashlib.shake_128(b"random reads").digest(_PROBES * _PROBE_BASES), u8) & 3
    bits, _, background = code_lengths(scorer, probes, np.arange(_PROBES + 1) * _PROBE_BASES)
    excess = np.sort(bits, axis=0)[_PROBES // 10] - 2 * _PROBE_BASES - _STRAND_BITS
    for wanted in _EXCESSES:
        toll = 2 * np.clip(wanted - excess, 0, wanted)
        if np.mean((bits + toll).min(axis=1) < background) <= _LUCKY_SHARE:
            break
    return scorer._replace(begins=np.round(1 - (1 - BEGINS) * 2 ** (-toll * BLOCK / _PROBE_BASES), 4))


class CodeLengths(NamedTuple):
    """In bits."""

    close: Array  # [query, class]: as one of the class's strains
    distant: Array  # [query, class]: as something with its composition, and seldom a near match
    background: Array  # [query]


class _Scratch(NamedTuple):
    window: Window
    background: Background
    found: Candidates
    keys: Array
    hits: Array
    rows: Array
    tandem: Array
    beliefs: Array
    chances: Array
    composition_bits: Array


def code_lengths(scorer: Scorer, bases: Bases, offsets: Offsets) -> CodeLengths:
    """Of the queries that `offsets` marks in `bases`. Each depends on that query alone."""
    classes, groups = len(scorer.seeds.places), len(scorer.compositions.shares)
    scratch = _Scratch(
        window=new_window(),
        background=new_background(),
        found=new_candidates(classes),
        keys=np.zeros((WINDOW + 1, 2), i64),
        hits=room_for_hits(scorer.seeds),
        rows=np.zeros(WINDOW, i64),
        tandem=np.zeros((WINDOW, 2), f32),
        beliefs=rows((groups, STATES), f32),
        chances=rows(WINDOW, f32),
        composition_bits=aligned_zeros(groups * LANES, f64),
    )
    bases, offsets = checked_text(bases, offsets)
    queries = len(offsets) - 1
    bits, background = np.zeros((queries, len(_KINSHIPS), classes)), np.zeros(queries)
    _score_queries(scorer, scratch, bases, offsets, bits, background)
    return CodeLengths(bits[:, 0], bits[:, 1], background)


@kernel
def _score_queries(
    scorer: Scorer, scratch: _Scratch, bases: Bases, offsets: Offsets, bits: Array, background: Array
) -> None:
    classes = bits.shape[2]
    for number in range(len(background)):
        query = bases[offsets[number] : offsets[number + 1]]
        if len(query) == 0:
            continue
        _forget_last_query(scorer, scratch)
        reverse, windows = reverse_comes_first(query), (len(query) + WINDOW - 1) // WINDOW
        background[number] = _STRAND_BITS
        for window in range(windows):
            start = len(query) * window // windows
            size = len(query) * (window + 1) // windows - start
            fill_window(scratch.window, query, reverse, start, size)
            background[number] += _score_window(scorer, scratch, start, size, bits[number])
        for kinship in range(len(_KINSHIPS)):
            for owner in range(classes):
                bits[number, kinship, owner] += scratch.composition_bits[owner] + _STRAND_BITS


@kernel
def _forget_last_query(scorer: Scorer, scratch: _Scratch) -> None:
    reset_background(scratch.background)
    for group in range(len(scratch.beliefs)):
        put(scratch.composition_bits, group, splat(f64(0), LANES))
        for row in range(group * STATES, (group + 1) * STATES):
            put(scratch.beliefs, row, get(scorer.compositions.shares, row))
    for owner in range(len(scratch.found.carried)):
        scratch.found.carried[owner] = 0


@kernel
def _score_window(scorer: Scorer, scratch: _Scratch, start: int, size: int, bits: Array) -> float:
    """Add what matches change to `bits`, [kinship, class], and return the background's bits."""
    seeds, window, found, classes = scorer.seeds, scratch.window, scratch.found, bits.shape[1]
    hits = find_hits(seeds, window, start, size, scratch.keys, scratch.hits)
    background = predict_by_background(scratch.background, window, start, size, scratch.tandem)
    gather_candidates(found, seeds, window, size, scratch.hits[:hits])
    order = 0
    for owner in range(classes):
        if owner % LANES == 0:
            if order != scorer.compositions.orders[owner // LANES]:
                order = scorer.compositions.orders[owner // LANES]
                locate_rows(window, start, size, order, scratch.rows)
            predict_by_composition(
                scorer.compositions,
                owner // LANES,
                scratch.rows[:size],
                scratch.tandem,
                scratch.beliefs,
                scratch.chances,
                scratch.composition_bits,
            )
        if found.carried[owner] and not found.is_open[owner]:
            open_class(found, owner)
        begins = BEGINS if start else scorer.begins[owner]
        unmatched = bits_without_a_match(size, begins)
        if found.is_open[owner]:
            follow_copies(found, seeds, window, size, owner, begins, scratch.chances)
        for kinship in range(len(_KINSHIPS)):
            bits[kinship, owner] += _mixed(found.bits, kinship) if found.is_open[owner] else unmatched
        found.is_open[owner] = 0
    return background


@kernel
def _mixed(bits: Array, kinship: int) -> float:
    fewest, chance = min(bits[0], bits[1], bits[2]), 0.0
    for divergence in range(len(bits)):
        chance += _KINSHIPS[kinship, divergence] * 2.0 ** (fewest - bits[divergence])
    return fewest + bits_of(chance)
