"""How much likelier an alignment makes a query, as a member of the class and as a relative of it.

One level of noise holds for a whole query, on top of what its qualities say. Divergence varies from window
to window, and a *kinship* says how often a window has each, or no alignment. Every pair of a noise and a
divergence has its own lane.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.letters import ERROR_RATES, GRADES, LEAST_SOUND_GRADE, UNGRADED
from cdnazip.analysis.classify.matching.alignment import (
    BY_A_DELETION,
    BY_A_LONG_DELETION,
    FATE_BITS,
    INSERTED,
    MATCHED,
    SUBSTITUTED,
    UNALIGNED,
    Alignment,
)
from cdnazip.analysis.classify.matching.events import (
    CHANGES,
    CODON_EFFECTS,
    COMMONNESS,
    DELETION,
    DIVERGENCES,
    EFFECTS,
    FRAMED,
    INSERTION,
    LONG_DELETION,
    LONG_INSERTION,
    MATCH,
    NOISES,
    PLAIN,
    SILENT,
    event_chances,
)
from cdnazip.analysis.classify.matching.piece import LOW_BITS, Piece
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, code_length, quad_max, quad_sum
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    f64,
    i32,
    i64,
    load,
    mask_bits,
    maximum,
    most,
    popcount,
    reinterpret,
    splat,
    store,
    total,
    trailing_zeros,
    u64,
)
from cdnazip.sequence.packed import MARGIN, WORD, word_at

# For the same strain, another strain, a near relative and a far one: the chances that a window has each of
# the four plain divergences, each of the four with a reading frame, and no alignment.
_KINSHIPS = np.array(
    [
        (0.93, 0.025, 0.001, 0.00001, 0.003, 0.001, 0.00003, 0.00001, 0.04),
        (0.115, 0.158, 0.133, 0.0002, 0.265, 0.078, 0.0007, 0.0001, 0.25),
        (0.0016, 0.0025, 0.018, 0.025, 0.016, 0.057, 0.36, 0.12, 0.4),
        (0.0005, 0.0006, 0.0021, 0.026, 0.0005, 0.0018, 0.03, 0.0735, 0.865),
    ]
)
KINSHIPS = len(_KINSHIPS)
MEMBER, RELATIVE = 0, 2  # the first of two kinships each
_KINSHIP_PRIORS = np.array([0.54, 0.46, 0.1, 0.9])
# Bits for a window in which the alignment stops short, and for each sound base that it leaves out.
_CUT_BITS, _LEFT_OUT_BITS = np.array([[4.0, 1.0, 0.0, 0.0], [0.04, 0.03, 0.0, 0.0]])
_WINDOW_WORDS = 6

_FRAMES = 6
_WIDTH = DIVERGENCES.shape[1] * LANES
_BOTH = 2 * _WIDTH  # the plain lanes, and then the framed
_EVENT_LOGS, _SUBSTITUTION_LOGS = (
    np.log2(each).astype(f32) for each in zip(*map(event_chances, ERROR_RATES), strict=True)
)
_EVENTS, _COMMONNESSES = _EVENT_LOGS.shape[1], len(COMMONNESS)
_COMMONNESS_STEP = COMMONNESS[1] - COMMONNESS[0]
_LANE_WEIGHTS = np.repeat(_KINSHIPS[:, :-1], LANES, axis=1).astype(f32)
_UNALIGNED_LOGS = np.log2(_KINSHIPS[:, -1])
_SHORT_INDELS = np.where(
    (NOISES[:, 1] > 0.1) & (NOISES[:, 0] > 0.01), 0.1, 1.0
)  # short reads seldom have many
_NOISE_PRIORS = np.concatenate([NOISES[:, 2:].T, NOISES[:, 2:].T * _SHORT_INDELS])
_NOISE_LOGS = np.ascontiguousarray(np.log2(_NOISE_PRIORS / _NOISE_PRIORS.sum(axis=1, keepdims=True)))
_KINSHIP_LOGS = np.log2(_KINSHIP_PRIORS)
_FULL_WINDOW = 100  # sound bases; a window with fewer is not expected to align as often


class Tally(NamedTuple):
    counts: Array  # int64 [grade]: of matches
    # float32 [row, lane]: log2 of the substitutions' chance in each frame, in none, and in any
    sums: Array


def new_tally() -> Tally:
    return Tally(np.zeros(GRADES, i64), aligned_zeros((_FRAMES + 2, _WIDTH), f32))


@kernel
def _exp2(value: Vector) -> Vector:
    """Within 0.02%, for values up to 0."""
    fixed = convert(maximum(value, -100) * (1 << 23), i32) + 0x3F800000
    part = convert(fixed & (1 << 23) - 1, f32) * (1 / (1 << 23))
    return reinterpret(fixed & -(1 << 23), f32) * (1 + part * (0.69583 + part * (0.22606 + part * 0.07811)))


@kernel
def window_count(size: int) -> int:
    return (size + _WINDOW_WORDS * WORD - 1) // (_WINDOW_WORDS * WORD)


@kernel
def _window(size: int, number: int) -> tuple[int, int]:
    """Its first word, and the one after its last."""
    words, count = (size + WORD - 1) // WORD, window_count(size)
    return words * number // count, words * (number + 1) // count


@kernel
def _sound(piece: Piece, word: int) -> int:
    """A bit for each base that is expected to be right."""
    bases = piece.grades[word, UNGRADED]
    for grade in range(LEAST_SOUND_GRADE, GRADES):
        bases |= piece.grades[word, grade]
    return bases


@kernel
def _fullness(piece: Piece, first: int, end: int) -> float:
    sound = 0
    for word in range(first, end):
        sound += popcount(_sound(piece, word))
    return min(sound / _FULL_WINDOW, 1.0)


@kernel
def add_unaligned(piece: Piece, size: int, logs: Array) -> None:
    """Add to `logs` [kinship] the log2 of the chance that no window of the piece aligns."""
    for number in range(window_count(size)):
        first, end = _window(size, number)
        fullness = _fullness(piece, first, end)
        for kinship in range(KINSHIPS):
            logs[kinship] += _UNALIGNED_LOGS[kinship] * fullness


@kernel
def _event(grade: int, event: int) -> Vector:
    return load(_EVENT_LOGS, (grade * _EVENTS + event) * _BOTH, _BOTH)


@kernel
def _substitution(grade: int, change: int, effect: int, commonness: int, follows: int, framed: int) -> Vector:
    context = (((grade * CHANGES + change) * EFFECTS + effect) * _COMMONNESSES + commonness) * 2 + follows
    return load(_SUBSTITUTION_LOGS, (2 * context + framed) * _WIDTH, _WIDTH)


@kernel
def _add(sums: Array, row: int, logs: Vector) -> None:
    store(sums, row * _WIDTH, load(sums, row * _WIDTH, _WIDTH) + logs)


@kernel
def _add_substitution(sums: Array, fates: Array, piece: Piece, at: int, grade: int, strong: float) -> None:
    """To each frame's row of `sums`, and to the plain row after them. `strong` is the share of G and C."""
    phase, change = divmod((i64(element(fates, at)) & FATE_BITS) - SUBSTITUTED, CHANGES)
    follows = i64(SUBSTITUTED <= element(fates, max(at - 1, 0)) & FATE_BITS < INSERTED and at > 0)
    around = i64(word_at(piece.words, MARGIN + at - 2) & u64(0x3FF))  # two bases on either side
    share = strong if (around >> 4 ^ around >> 5) & 1 else 1 - strong
    commonness = min(max(i64((share - COMMONNESS[0]) / _COMMONNESS_STEP + 0.5), 0), _COMMONNESSES - 1)
    _add(sums, _FRAMES, _substitution(grade, change, SILENT, commonness, follows, PLAIN))
    for position in range(3):
        codon, frame = around >> 4 - 2 * position & 63, (phase - position) % 3
        for strand in range(2):
            effect = i64(CODON_EFFECTS[strand, codon, position, change])
            _add(sums, 2 * frame + strand, _substitution(grade, change, effect, commonness, follows, FRAMED))


@kernel
def _strong_share(piece: Piece, size: int, first: int, end: int) -> float:
    strong = 0
    for word in range(first, end):
        bases = piece.words[MARGIN // WORD + word]
        strong += i64(popcount((bases ^ bases >> u64(1)) & u64(LOW_BITS)))
    return strong / (min(end * WORD, size) - first * WORD)


@kernel
def _window_logs(fates: Array, piece: Piece, size: int, first: int, end: int, tally: Tally) -> Vector:
    """log2 of the chance of the aligned bases in these words, given the text: [framed, divergence, noise]."""
    counts, sums = tally
    logs, strong = splat(f32(0), _BOTH), _strong_share(piece, size, first, end)
    for grade in range(GRADES):
        counts[grade] = 0
    for row in range(_FRAMES + 1):
        store(sums, row * _WIDTH, splat(f32(0), _WIDTH))
    for word in range(first, end):
        own = load(fates, word * WORD, WORD)
        aligned, matched = mask_bits(own != UNALIGNED), mask_bits(own == MATCHED)
        for grade in range(1, GRADES):
            counts[grade] += popcount(matched & piece.grades[word, grade])
            others = aligned & ~matched & piece.grades[word, grade]
            while others:
                at, others = word * WORD + trailing_zeros(others), others & others - 1
                fate = i64(element(fates, at))
                if fate & FATE_BITS == MATCHED:
                    counts[grade] += 1
                elif fate & FATE_BITS < INSERTED:
                    _add_substitution(sums, fates, piece, at, grade, strong)
                else:
                    logs += _event(grade, INSERTION if fate & FATE_BITS == INSERTED else LONG_INSERTION)
                if fate & BY_A_DELETION:
                    logs += _event(grade, DELETION)
                if fate & BY_A_LONG_DELETION:
                    logs += _event(grade, LONG_DELETION)
    for grade in range(1, GRADES):
        if counts[grade]:
            logs += _event(grade, MATCH) * f32(counts[grade])
    store(sums, (_FRAMES + 1) * _WIDTH, _mean_of_frames(sums))
    return logs + load(sums, _FRAMES * _WIDTH, _BOTH)


@kernel
def _mean_of_frames(sums: Array) -> Vector:
    top, chances = load(sums, 0, _WIDTH), splat(f32(0), _WIDTH)
    for frame in range(1, _FRAMES):
        top = maximum(top, load(sums, frame * _WIDTH, _WIDTH))
    for frame in range(_FRAMES):
        chances += _exp2(load(sums, frame * _WIDTH, _WIDTH) - top)
    return top - code_length(chances * (1 / _FRAMES))


@kernel
def add_gains(alignment: Alignment, piece: Piece, size: int, gains: Array, tally: Tally) -> int:
    """Add to `gains` [kinship, noise] the log2 of the piece's chance over its chance if nothing aligned.

    Return how many of its bases are aligned.
    """
    all_aligned = 0
    for number in range(window_count(size)):
        first, end = _window(size, number)
        saved, aligned_bases, left_out = 0.0, 0, 0
        for word in range(first, end):
            fates = load(alignment.fates, word * WORD, WORD)
            aligned = mask_bits(fates != UNALIGNED) & ~piece.grades[word, 0]
            saved += popcount(aligned) * piece.worths[word] - alignment.tolls[word]
            aligned_bases += popcount(aligned)
            left_out += popcount(_sound(piece, word) & ~aligned)
        if aligned_bases == 0:
            continue
        all_aligned += aligned_bases
        logs = _window_logs(alignment.fates, piece, size, first, end, tally)
        top = quad_max(logs)
        chances, fullness = _exp2(logs - top), _fullness(piece, first, end)
        for kinship in range(KINSHIPS):
            cut = _CUT_BITS[kinship] + _LEFT_OUT_BITS[kinship] * left_out if left_out else 0.0
            weights = load(_LANE_WEIGHTS, kinship * _BOTH, _BOTH)
            mixed = top - code_length(quad_sum(chances * weights))
            odds = mixed + f32(saved - cut - _UNALIGNED_LOGS[kinship] * fullness)
            gain = maximum(odds, 0) - code_length(1 + _exp2(0 - maximum(odds, 0 - odds)))  # log2(1 + 2**odds)
            store(gains, kinship * LANES, load(gains, kinship * LANES, LANES) + convert(gain, f64))
    return all_aligned


@kernel
def log_ratio(gains: Array, unaligned: Array, first: int, is_graded: bool, is_short: bool) -> float:
    """log2 of a query's chance as a MEMBER or a RELATIVE, over its chance by its own composition."""
    priors = load(_NOISE_LOGS, (2 * i64(is_short) + i64(is_graded)) * LANES, LANES)
    one = load(gains, first * LANES, LANES) + priors + (unaligned[first] + _KINSHIP_LOGS[first])
    other = (
        load(gains, (first + 1) * LANES, LANES) + priors + (unaligned[first + 1] + _KINSHIP_LOGS[first + 1])
    )
    top = most(maximum(one, other))
    chance = total(_exp2(convert(one - top, f32)) + _exp2(convert(other - top, f32)))
    return top - total(code_length(splat(f32(chance), 1)))
