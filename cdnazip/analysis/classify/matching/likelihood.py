"""How much likelier an alignment makes a query, as a member of the class and as a relative of it.

A base differs through *noise* or through *divergence*. Noise is the sequencer's: one level holds for a
whole query, on top of what its qualities say, and it falls anywhere. Divergence is evolution's: it varies
from window to window, and favours transitions and every third base. A *kinship* says how often a window has
each divergence, or no alignment. Every pair of a noise and a divergence has its own lane.
"""

import numpy as np

from cdnazip.analysis.classify.letters import ERROR_RATES, GRADES, LEAST_SOUND_GRADE, UNGRADED
from cdnazip.analysis.classify.matching.alignment import (
    ALSO_INSERTED,
    BY_A_DELETION,
    BY_A_LONG_DELETION,
    FATE_BITS,
    INSERTED,
    MATCHED,
    SUBSTITUTED,
    Alignment,
)
from cdnazip.analysis.classify.matching.piece import Piece
from cdnazip.kernels.jit import kernel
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
)
from cdnazip.sequence.packed import WORD

# Errors a base, the share of them that are indels, and the prior without qualities and with them.
NOISES = np.array(
    [
        (0.0002, 0.02, 40, 70),
        (0.003, 0.02, 25, 15),
        (0.015, 0.02, 6, 1.5),
        (0.05, 0.02, 1.5, 0.1),
        (0.085, 0.01, 3, 0.1),
        (0.115, 0.01, 6, 0.1),
        (0.16, 0.02, 0.3, 0.01),
        (0.002, 0.7, 3, 4),
        (0.03, 0.7, 2, 1),
        (0.08, 0.7, 2, 0.5),
        (0.14, 0.7, 2, 0.5),
        (0.22, 0.7, 0.5, 0.1),
        (0.005, 0.4, 3, 4),
        (0.05, 0.4, 1, 0.5),
        (0.12, 0.4, 1, 0.3),
        (0.2, 0.45, 0.3, 0.1),
    ]
)
# Substitutions a base, the share of them that are transitions, and which place modulo 3 takes most, if any.
_PLAIN = ((0.0, 0.6), (0.015, 0.68), (0.09, 0.6), (0.24, 0.38))
_FRAMED = ((0.035, 0.72), (0.085, 0.7), (0.15, 0.48), (0.25, 0.4))
DIVERGENCES = [*((*each, None) for each in _PLAIN), *((*each, at) for each in _FRAMED for at in range(3))]
_THIRD_BASE_SHARE, _INDELS_A_SUBSTITUTION = 0.66, 0.03
_GAP_GOES_ON = 0.3

# For the same strain, another strain, a near relative and a far one: the chances that a window has each of
# the four plain divergences, each of the four with a reading frame, and no alignment.
_KINSHIPS = np.array(
    [
        (0.93, 0.025, 0.001, 0.00001, 0.003, 0.001, 0.00003, 0.00001, 0.04),
        (0.32, 0.2, 0.04, 0.0002, 0.21, 0.08, 0.001, 0.0001, 0.15),
        (0.002, 0.003, 0.02, 0.03, 0.025, 0.13, 0.25, 0.14, 0.4),
        (0.0005, 0.0005, 0.002, 0.04, 0.0005, 0.002, 0.02, 0.07, 0.865),
    ]
)
KINSHIPS = len(_KINSHIPS)
MEMBER, RELATIVE = 0, 2  # the first of two kinships each
_KINSHIP_PRIORS = np.array([0.6, 0.4, 0.1, 0.9])
# Bits for a window in which the alignment stops short, and for each sound base that it leaves out.
_CUT_BITS, _LEFT_OUT_BITS = np.array([[4.0, 1.0, 0.0, 0.0], [0.04, 0.03, 0.0, 0.0]])
_WINDOW_WORDS = 6

_ALL = len(DIVERGENCES) * LANES
_DELETION, _LONG_DELETION = ALSO_INSERTED + 1, ALSO_INSERTED + 2
_EVENTS = _LONG_DELETION + 1


def event_chances(stated: float) -> Array:
    """[event, divergence, noise], at a base whose quality gives it the error rate `stated`."""
    chances = np.ones((_EVENTS, len(DIVERGENCES), LANES))
    errors = NOISES[:, 0] + stated
    misread = errors * (1 - NOISES[:, 1])
    for column, (rate, transitions, frame) in enumerate(DIVERGENCES):
        own = chances[:, column]
        gaps = errors * NOISES[:, 1] + rate * _INDELS_A_SUBSTITUTION * (3 if frame is None else 0.3)
        for phase in range(3):
            share = (
                1 / 3
                if frame is None
                else _THIRD_BASE_SHARE
                if phase == frame
                else 0.5 - _THIRD_BASE_SHARE / 2
            )
            changed = 3 * share * rate
            for transition, part in enumerate((0.5 - transitions / 2, transitions)):
                one = changed * part * (1 - 4 / 3 * misread) + misread / 3
                own[SUBSTITUTED + 2 * phase + transition] = one * (1 - gaps)
            own[MATCHED] *= np.cbrt((1 - changed * (1 - 4 / 3 * misread) - misread) * (1 - gaps))
        own[INSERTED], own[ALSO_INSERTED] = gaps / 2 * (1 - _GAP_GOES_ON) / 4, _GAP_GOES_ON / 4
        own[_DELETION], own[_LONG_DELETION] = gaps / 2 * (1 - _GAP_GOES_ON), _GAP_GOES_ON
    return chances


_EVENT_LOGS = np.log2([event_chances(rate) for rate in ERROR_RATES]).astype(f32)  # [grade, event, lane]
_WEIGHTS = np.column_stack([_KINSHIPS[:, :4], np.repeat(_KINSHIPS[:, 4:8] / 3, 3, axis=1)])
_LANE_WEIGHTS = np.repeat(_WEIGHTS, LANES, axis=1).astype(f32)
_UNALIGNED_LOGS = np.log2(_KINSHIPS[:, -1])
_SHORT_INDELS = np.where(
    (NOISES[:, 1] > 0.1) & (NOISES[:, 0] > 0.01), 0.1, 1.0
)  # short reads seldom have many
_NOISE_PRIORS = np.concatenate([NOISES[:, 2:].T, NOISES[:, 2:].T * _SHORT_INDELS])
_NOISE_LOGS = np.ascontiguousarray(np.log2(_NOISE_PRIORS / _NOISE_PRIORS.sum(axis=1, keepdims=True)))
_KINSHIP_LOGS = np.log2(_KINSHIP_PRIORS)
_FULL_WINDOW = 100  # sound bases; a window with fewer is not expected to align as often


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
    return load(_EVENT_LOGS, (grade * _EVENTS + event) * _ALL, _ALL)


@kernel
def add_gains(alignment: Alignment, piece: Piece, size: int, gains: Array, counts: Array) -> int:
    """Add to `gains` [kinship, noise] the log2 of the piece's chance over its chance if nothing aligned.

    Return how many of its bases are aligned. `counts` [grade] is scratch.
    """
    all_aligned = 0
    for number in range(window_count(size)):
        first, end = _window(size, number)
        logs, saved, aligned_bases, left_out = splat(f32(0), _ALL), 0.0, 0, 0
        for grade in range(GRADES):
            counts[grade] = 0
        for word in range(first, end):
            fates = load(alignment.fates, word * WORD, WORD)
            aligned, matched = mask_bits(fates != 0) & ~piece.grades[word, 0], mask_bits(fates == MATCHED)
            saved += popcount(aligned) * piece.worths[word] - alignment.tolls[word]
            aligned_bases += popcount(aligned)
            left_out += popcount(_sound(piece, word) & ~aligned)
            for grade in range(1, GRADES):
                counts[grade] += popcount(matched & piece.grades[word, grade])
                others = aligned & ~matched & piece.grades[word, grade]
                while others:
                    fate = i64(element(alignment.fates, word * WORD + trailing_zeros(others)))
                    others &= others - 1
                    logs += _event(grade, fate & FATE_BITS)
                    if fate & BY_A_DELETION:
                        logs += _event(grade, _DELETION)
                    if fate & BY_A_LONG_DELETION:
                        logs += _event(grade, _LONG_DELETION)
        if aligned_bases == 0:
            continue
        all_aligned += aligned_bases
        for grade in range(1, GRADES):
            if counts[grade]:
                logs += _event(grade, MATCHED) * f32(counts[grade])
        top = quad_max(logs)
        chances, fullness = _exp2(logs - top), _fullness(piece, first, end)
        for kinship in range(KINSHIPS):
            cut = _CUT_BITS[kinship] + _LEFT_OUT_BITS[kinship] * left_out if left_out else 0.0
            mixed = top - code_length(quad_sum(chances * load(_LANE_WEIGHTS, kinship * _ALL, _ALL)))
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
