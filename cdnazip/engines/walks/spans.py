"""The *hazard*: the chance of a surprise, which is a walk's leaving a span of places that holds no stop."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.graph import GHOST, is_ghost, octave
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, prefetch, u64

# Where a walk is: among its relatives' stops, on a lookout, in new text, or between records.
CALM, ALERT, FRESH, BETWEEN = range(4)
MOODS = 4

# The hazard's factors: by the distance since the last surprise and the pace of those before; by the span's
# length; and by the mood alone, which follows the present sample.
_OCTAVES, _PACES = 32, 32
_BY_DISTANCE, _BY_LENGTH, _BY_MOOD = 0, MOODS * _OCTAVES * _PACES, MOODS * _OCTAVES * (_PACES + 2)
_LEAST_FACTOR, _GREATEST_FACTOR = f32(2.0**-14), f32(2.0**10)
_FIRST_RATE, _LEAST_RATE, _LEAST_MOOD_RATE, _SLOWING = f32(0.4), f32(0.01), f32(0.06), f32(0.7)

# A factor's columns. It learns only now and then, from the sum of the hazards that it has had a part in.
_VALUE, _EXPECTED, _RATE = range(3)
_COLUMNS = 4
_MOST_EXPECTED = f32(0.5)
_LONGEST_SPAN = 1 << 24

# A region's factor is its surprises over their expected number, which both start at the prior.
_REGION_BITS, _REGIONS, _REGION_PRIOR = 7, 1 << 16, 2

# Spans.state: the places passed since the last surprise; sixteen times the mean octave of such distances; and
# what the hazard makes of that and of whether the last surprise was a new edge.
SINCE, _MEAN_OCTAVE, _PACE = range(3)


# What made a hazard: three factors, a region, and the hazard without the region's factor.
Used = tuple[int, int, int, int, float]


class Spans(NamedTuple):
    factors: Array  # float32 [factor * _COLUMNS + column]
    regions: Array  # float32 [hash of a region, (surprises, their expected number)]
    state: Array  # int64


def new_spans() -> Spans:
    factors = np.tile(np.array([1, 0, _FIRST_RATE, 0], np.float32), _BY_MOOD + MOODS)
    return Spans(factors, np.full(2 * _REGIONS, _REGION_PRIOR, np.float32), np.zeros(3, np.int64))


@kernel
def longest_span(spans: Spans, stride: int) -> int:
    """The hazard falls with the distance since the last surprise, so a span may stretch that only so far."""
    return min(spans.state[SINCE] + 2 << stride, _LONGEST_SPAN)


@kernel
def _region(place: int) -> int:
    """Where its counts are. Both strands share them, and the ghost strand's run backwards."""
    number = ~abs(place - GHOST) if is_ghost(place) else abs(place)
    return 2 * (number >> _REGION_BITS & _REGIONS - 1)


@kernel
def expect_region(spans: Spans, place: int) -> None:
    prefetch(spans.regions, _region(place))


@kernel
def hazard_of(spans: Spans, mood: int, start: int, length: int, at_stop: int) -> tuple[float, Used]:
    """Of the `length` places from `start`. `at_stop` if the walk has just passed one."""
    since, factors = spans.state[SINCE], spans.factors
    distance = (mood * _OCTAVES + min(octave(since), _OCTAVES - 1)) * _PACES + spans.state[_PACE]
    by_distance, by_mood = _COLUMNS * (_BY_DISTANCE + distance), _COLUMNS * (_BY_MOOD + mood)
    by_length = _COLUMNS * (_BY_LENGTH + (mood * _OCTAVES + octave(length)) * 2 + at_stop)
    rate = element(factors, by_distance + _VALUE) * element(factors, by_length + _VALUE)
    expected = rate * (element(factors, by_mood + _VALUE) * f32(length))
    region = _region(start + length)
    seen, foreseen = element(spans.regions, region), element(spans.regions, region + 1)
    whole = expected * seen + f32(4 * since + 256) * foreseen
    hazard, share = expected * seen / whole, expected * foreseen / whole
    return hazard, (by_distance, by_length, by_mood, region, share)


@kernel
def learn_hazard(spans: Spans, used: Used, hazard: float, surprised: int) -> None:
    factors, (by_distance, by_length, by_mood, region, share) = spans.factors, used
    spans.regions[u64(region)] += f32(surprised)
    spans.regions[u64(region + 1)] += share
    factors[u64(by_distance + _EXPECTED)] += hazard
    factors[u64(by_length + _EXPECTED)] += hazard
    factors[u64(by_mood + _EXPECTED)] += hazard
    if surprised or element(factors, by_mood + _EXPECTED) > _MOST_EXPECTED:
        _settle(factors, by_distance, surprised, _LEAST_RATE)
        _settle(factors, by_length, surprised, _LEAST_RATE)
        _settle(factors, by_mood, surprised, _LEAST_MOOD_RATE)


@kernel
def _settle(factors: Array, at: int, surprised: int, least_rate: float) -> None:
    rate, expected = element(factors, at + _RATE), element(factors, at + _EXPECTED)
    value = element(factors, at + _VALUE) * (f32(1) + rate * f32(surprised)) / (f32(1) + rate * expected)
    factors[u64(at + _VALUE)], factors[u64(at + _EXPECTED)] = (
        min(max(value, _LEAST_FACTOR), _GREATEST_FACTOR),
        0,
    )
    if surprised:
        factors[u64(at + _RATE)] = max(rate / (f32(1) + rate * _SLOWING), least_rate)


@kernel
def note_surprise(spans: Spans, is_new: int) -> None:
    state = spans.state
    state[_MEAN_OCTAVE] += 16 * octave(state[SINCE]) - state[_MEAN_OCTAVE] >> 2
    state[SINCE], state[_PACE] = 0, min(state[_MEAN_OCTAVE] >> 4, 15) * 2 + is_new
