"""Surprises: whether the walk leaves a span of places that holds no stop, and if so, where and by what."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, code_below, code_bit, code_counted
from cdnazip.engines.walks.chains import first_node, next_node
from cdnazip.engines.walks.graph import RUN, Graph, is_ghost, next_half, octave, source_of, target_of
from cdnazip.engines.walks.samples import LAST_USER, PRESENT, USES, Samples, fact
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, u64

# Where a walk is: among its relatives' stops, among the whole pool's, in new text, or between records.
CALM, ALERT, FRESH, BETWEEN = range(4)
_MOODS = 4

# The hazard's factors, each a float32 and its learning rate: by the distance since the last surprise and the
# pace of those before; by the span's length; and by the mood alone, which follows the present sample.
_OCTAVES, _PACES = 32, 32
_BY_DISTANCE, _BY_LENGTH, _BY_MOOD = 0, _MOODS * _OCTAVES * _PACES, _MOODS * _OCTAVES * (_PACES + 2)
_LEAST_FACTOR, _GREATEST_FACTOR = f32(2.0**-14), f32(2.0**10)

# What a surprise can be, and the classes that are weighed for each: a new edge in a gap between sites, by
# the gap's length and by the gap as such; a new edge at a site, by the kind of edge there; an old edge.
IN_GAP, AT_SITE, OLD_EDGE = range(3)
_PER_PLACE, _PER_GAP, _PER_SITE, _PER_EDGE, _CLASSES = 0, 1, 2, 8, 72
_UNIT = f32(1 << 10)  # the weight of one place

# Spans.state: the places passed since the last surprise; sixteen times the mean octave of such distances; and
# whether the last surprise was a new edge.
SINCE, _PACE, _WAS_NEW = range(3)


class Spans(NamedTuple):
    factors: Array  # float32 [factor, (value, rate)]
    expectations: Array  # float32 [mood, class, (surprises, their expected number at weight 1)]
    weights: Array  # int64 [mood, class]
    exposure: Array  # int64 [class]: in the present span
    phases: Array  # counters
    state: Array  # int64
    tune: Array


def new_spans(tune: Array) -> Spans:
    factors = np.empty((_BY_MOOD + _MOODS, 2), np.float32)
    factors[:] = 1, 0.4
    weights = np.full((_MOODS, _CLASSES), 16 * _UNIT, np.int64)
    weights[:, _PER_PLACE], weights[:, _PER_GAP:_PER_EDGE] = _UNIT, _UNIT
    expectations = np.stack([np.ones(weights.shape), 1 / weights], axis=2).astype(np.float32)
    exposure, phases = np.zeros(_CLASSES, np.int64), np.zeros(COUNTER * 2 * 2 * 16, np.float32)
    return Spans(factors, expectations, weights, exposure, phases, np.zeros(3, np.int64), tune)


@kernel
def longest_span(spans: Spans) -> int:
    """The hazard falls with the distance since the last surprise, so a span may only double that."""
    return spans.state[SINCE] + 2


@kernel
def _adapt(factors: Array, at: int, error: float, surprised: int, least_rate: float) -> None:
    value, rate = element(factors, 2 * at), element(factors, 2 * at + 1)
    factors[u64(at), 0] = min(max(value + value * rate * error, _LEAST_FACTOR), _GREATEST_FACTOR)
    if surprised:
        factors[u64(at), 1] = max(rate / (f32(1) + rate * f32(0.7)), least_rate)


@kernel
def code_surprised(spans: Spans, coder: Coder, mood: int, length: int, at_stop: int, surprised: int) -> int:
    """Whether the walk leaves within the next `length` places. `at_stop` if it has just passed one."""
    state, factors = spans.state, spans.factors
    since = state[SINCE]
    pace = min(state[_PACE] >> 4, 15) * 2 + state[_WAS_NEW]
    by_distance = _BY_DISTANCE + (mood * _OCTAVES + min(octave(since), _OCTAVES - 1)) * _PACES + pace
    by_length = _BY_LENGTH + (mood * _OCTAVES + min(octave(length), _OCTAVES - 1)) * 2 + at_stop
    rate = element(factors, 2 * by_distance) * element(factors, 2 * by_length)
    expected = rate * element(factors, 2 * (_BY_MOOD + mood)) * f32(length)
    chance = expected / (expected + f32(4 * since + 256))
    surprised = code_bit(coder, chance, surprised)
    error = f32(surprised) - chance
    _adapt(factors, by_distance, error, surprised, spans.tune[7])
    _adapt(factors, by_length, error, surprised, spans.tune[7])
    _adapt(factors, _BY_MOOD + mood, error, surprised, spans.tune[8])
    return surprised


@kernel
def note_surprise(spans: Spans, is_new: int) -> None:
    state = spans.state
    state[_PACE] += 16 * octave(state[SINCE]) - state[_PACE] >> 2
    state[SINCE], state[_WAS_NEW] = 0, is_new


@kernel
def edge_kind(graph: Graph, half: int) -> int:
    """0 for a substitution, 1 for another jump, 2 for a run, and 3 for the start or end of a record."""
    if is_ghost(source_of(graph, half)) or is_ghost(target_of(graph, half)):
        return 3
    kind = element(graph.inserts, half >> 1) & 3
    return 2 if kind == RUN else 1 - (kind & 1)


@kernel
def _edge_class(graph: Graph, samples: Samples, half: int) -> int:
    uses, rest = fact(samples, half >> 1, USES), samples.state[PRESENT] - fact(samples, half >> 1, LAST_USER)
    is_plain = edge_kind(graph, half) == 0
    return _PER_EDGE + (min(octave(uses), 7) * 4 + min(octave(rest) // 3, 3)) * 2 + is_plain


@kernel
def code_surprise(
    spans: Spans,
    graph: Graph,
    samples: Samples,
    coder: Coder,
    mood: int,
    stop_bits: int,
    start: int,
    end: int,
    place: int,
    half: int,
) -> tuple[int, int, int]:
    """The place from `start` to before `end` at which the walk leaves, and by which half-edge.

    Edges whose opinions have any of `stop_bits` are ruled out. For a new edge, the half-edge is the next to
    be added, and the third result is 0 in a gap, or else 1 + the kind of the first edge at that site.
    """
    exposure, weights = spans.exposure, spans.weights[mood]
    for each in range(_CLASSES):
        exposure[each] = 0
    wanted = OLD_EDGE if half < next_half(graph) else IN_GAP
    first = first_node(graph.sites, start, end - 1)
    node, free = first, start
    while node:
        site = source_of(graph, node)
        if site >= free:
            exposure[_PER_PLACE] += site - free
            exposure[_PER_GAP] += site > free
            exposure[_PER_SITE + edge_kind(graph, node)] += 1
            free, wanted = site + 1, AT_SITE if wanted == IN_GAP and site == place else wanted
        if not element(samples.opinions, node >> 1) & stop_bits:
            exposure[u64(_edge_class(graph, samples, node))] += 1
        node = next_node(graph.sites, node, end - 1)
    exposure[_PER_PLACE] += end - free
    exposure[_PER_GAP] += end > free

    in_gaps = exposure[_PER_PLACE] * weights[_PER_PLACE] + exposure[_PER_GAP] * weights[_PER_GAP]
    at_sites = old_edges = i64(0)
    for each in range(_PER_SITE, _PER_EDGE):
        at_sites += exposure[each] * weights[each]
    for each in range(_PER_EDGE, _CLASSES):
        old_edges += exposure[each] * weights[each]
    whole = left = in_gaps + at_sites + old_edges
    kind, weight = OLD_EDGE, old_edges
    while not _code_share(coder, weight, left, wanted == kind):
        kind, left = kind - 1, left - weight
        weight = at_sites if kind == AT_SITE else in_gaps

    # Each candidate of that kind in turn. The last has all the weight that is left, so one is chosen.
    node, free, left, chosen, gap = first, start, weight, 0, 0
    while True:
        site = source_of(graph, node) if node else end
        if kind == IN_GAP:
            gap, is_it = site - free, place < site
            weight = gap * weights[_PER_PLACE] + weights[_PER_GAP] if gap > 0 else 0
        elif kind == AT_SITE:
            chosen, is_it = _PER_SITE + edge_kind(graph, node), place == site
            weight = weights[chosen] if site >= free else 0
        else:
            chosen, is_it = _edge_class(graph, samples, node), half == node
            weight = 0 if element(samples.opinions, node >> 1) & stop_bits else weights[chosen]
        if _code_share(coder, weight, left, is_it):
            break
        free, left, node = site + 1, left - weight, next_node(graph.sites, node, end - 1)

    by_length = f32(gap * weights[_PER_PLACE]) / f32(weight)
    _learn_weights(spans, mood, whole, chosen, by_length if kind == IN_GAP else f32(1))
    if kind == IN_GAP:
        anchor = free - 1 if free > start else start - spans.state[SINCE] - 1
        return _code_in_gap(spans, coder, free, gap, anchor, free > start, place), next_half(graph), 0
    return site, node if kind == OLD_EDGE else next_half(graph), 1 + chosen - _PER_SITE


@kernel
def _code_share(coder: Coder, weight: int, left: int, is_it: bool) -> int:
    if weight == 0 or weight == left:
        return i64(weight > 0)
    return code_bit(coder, f32(weight) / f32(left), is_it)


@kernel
def _learn_weights(spans: Spans, mood: int, whole: int, chosen: int, share: float) -> None:
    """A step of online EM. What `chosen` does not get of this surprise goes to the gap as such."""
    expectations, weights = spans.expectations[mood], spans.weights[mood]
    expectations[chosen, 0] += share
    expectations[_PER_GAP, 0] += f32(1) - share
    scale = f32(1) / f32(whole)
    for each in range(_CLASSES):
        if spans.exposure[each]:
            surprises, expected = (
                expectations[each, 0],
                expectations[each, 1] + f32(spans.exposure[each]) * scale,
            )
            fade = f32(0.5) if surprises > spans.tune[9] else f32(1)
            expectations[each, 0], expectations[each, 1] = surprises * fade, expected * fade
            weights[each] = i64(min(surprises / expected, f32(1 << 24))) + 1


@kernel
def _code_in_gap(
    spans: Spans, coder: Coder, start: int, length: int, anchor: int, is_site: bool, place: int
) -> int:
    """Changes in a gene keep to the third base of a codon, so they tend to be 3n from the `anchor` before."""
    stride = 1
    if length >= 3:
        at = COUNTER * 2 * (2 * min(octave(start - anchor + length // 2), 15) + is_site)
        phase, stride = 0, 3
        while phase < 2 and not code_counted(
            coder, spans.phases, at + COUNTER * phase, (place - anchor) % 3 == phase
        ):
            phase += 1
        skipped = (anchor + phase - start) % 3
        start, length = start + skipped, (length - skipped + 2) // 3
    return start + stride * code_below(coder, length, (place - start) // stride)
