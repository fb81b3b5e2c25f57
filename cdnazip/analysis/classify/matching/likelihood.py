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
    permutation,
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
_joined = permutation(range(_BOTH))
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
    # int64 [substitution, frame + 1]: where its logs start in _SUBSTITUTION_LOGS, in each frame and in none
    starts: Array
    sums: Array  # float32 [frame, lane]


def new_tally() -> Tally:
    starts = np.zeros((_WINDOW_WORDS * WORD, _FRAMES + 1), i64)
    return Tally(np.zeros(GRADES, i64), starts, aligned_zeros((_FRAMES, _WIDTH), f32))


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
def _logs_start(grade: int, change: int, effect: int, commonness: int, follows: int, framed: int) -> int:
    context = (((grade * CHANGES + change) * EFFECTS + effect) * _COMMONNESSES + commonness) * 2 + follows
    return (2 * context + framed) * _WIDTH


@kernel
def _note_substitution(starts: Array, fates: Array, piece: Piece, at: int, grade: int, strong: int) -> None:
    """`strong` is the commonness of G and C."""
    kind = u64((element(fates, at) & FATE_BITS) - SUBSTITUTED)
    phase, change = i64(kind // u64(CHANGES)), i64(kind % u64(CHANGES))
    before = element(fates, max(at - 1, 0)) & FATE_BITS
    follows = i64((at > 0) & (before >= SUBSTITUTED) & (before < INSERTED))
    around = i64(word_at(piece.words, MARGIN + at - 2) & u64(0x3FF))  # two bases on either side
    commonness = strong if (around >> 4 ^ around >> 5) & 1 else _COMMONNESSES - 1 - strong
    starts[_FRAMES] = _logs_start(grade, change, SILENT, commonness, follows, PLAIN)
    for position in range(3):
        codon, frame = around >> 4 - 2 * position & 63, u64(phase + 3 - position) % u64(3)
        for strand in range(2):
            effect = i64(CODON_EFFECTS[strand, codon, position, u64(change)])
            starts[frame + u64(3 * strand)] = _logs_start(grade, change, effect, commonness, follows, FRAMED)


@kernel
def _commonness_of_strong(piece: Piece, size: int, first: int, end: int) -> int:
    strong = 0
    for word in range(first, end):
        bases = piece.words[MARGIN // WORD + word]
        strong += i64(popcount((bases ^ bases >> u64(1)) & u64(LOW_BITS)))
    share = strong / (min(end * WORD, size) - first * WORD)
    return min(max(i64((share - COMMONNESS[0]) / _COMMONNESS_STEP + 0.5), 0), _COMMONNESSES - 1)


@kernel
def _window_logs(fates: Array, piece: Piece, size: int, first: int, end: int, tally: Tally) -> Vector:
    """log2 of the chance of the aligned bases in these words, given the text: [framed, divergence, noise]."""
    counts, substitutions = tally.counts, i64(0)
    logs, strong = splat(f32(0), _BOTH), _commonness_of_strong(piece, size, first, end)
    for grade in range(GRADES):
        counts[grade] = 0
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
                    _note_substitution(tally.starts[substitutions], fates, piece, at, grade, strong)
                    substitutions += 1
                else:
                    logs += _event(grade, INSERTION if fate & FATE_BITS == INSERTED else LONG_INSERTION)
                if fate & BY_A_DELETION:
                    logs += _event(grade, DELETION)
                if fate & BY_A_LONG_DELETION:
                    logs += _event(grade, LONG_DELETION)
    for grade in range(1, GRADES):
        if counts[grade]:
            logs += _event(grade, MATCH) * f32(counts[grade])
    return logs + _substitution_logs(tally, substitutions) if substitutions else logs


@kernel
def _sum_in_frame(starts: Array, count: int, frame: int) -> Vector:
    logs = splat(f32(0), _WIDTH)
    for row in range(count):
        logs += load(_SUBSTITUTION_LOGS, element(starts, row * (_FRAMES + 1) + frame), _WIDTH)
    return logs


@kernel
def _substitution_logs(tally: Tally, count: int) -> Vector:
    """The six frames are equally likely."""
    top, chances = splat(f32(-np.inf), _WIDTH), splat(f32(0), _WIDTH)
    for frame in range(_FRAMES):
        logs = _sum_in_frame(tally.starts, count, frame)
        store(tally.sums, frame * _WIDTH, logs)
        top = maximum(top, logs)
    for frame in range(_FRAMES):
        chances += _exp2(load(tally.sums, frame * _WIDTH, _WIDTH) - top)
    return _joined(_sum_in_frame(tally.starts, count, _FRAMES), top - code_length(chances * (1 / _FRAMES)))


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
