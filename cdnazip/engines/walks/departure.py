"""How far a walk goes along the text, stop by stop, and the half-edge by which it leaves."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import code_bit
from cdnazip.engines.walks.effort import (
    CERTAINTY,
    NEAR_ROW,
    PATIENCE,
    PATIENCE_AFTER_NEW,
    ROUTINE,
    STRIDE,
    Effort,
)
from cdnazip.engines.walks.experts import Experts, count_outcome, new_experts, note_half, score_relatives
from cdnazip.engines.walks.gates import first_gate, gate_guess, note_guess, second_gate
from cdnazip.engines.walks.graph import Graph, edges_in, expect_half, is_ghost, next_half
from cdnazip.engines.walks.log import STEP, WRITTEN, Log, log_step, wanted_step
from cdnazip.engines.walks.mixer import code_choice, expect_stop
from cdnazip.engines.walks.samples import (
    ALWAYS_A_STOP,
    RELATIVES,
    RESTLESS,
    SHORT,
    TAKEN,
    Samples,
    note_taken,
    note_upset,
    short_step,
)
from cdnazip.engines.walks.spans import (
    BETWEEN,
    FRESH,
    SINCE,
    Spans,
    expect_region,
    hazard_of,
    learn_hazard,
    longest_span,
    new_spans,
    note_surprise,
)
from cdnazip.engines.walks.stops import (
    CURSOR,
    HORIZON,
    IS_ALERT,
    PATIENCE_LEFT,
    Stops,
    alarm,
    grown_stops,
    look_ahead,
    no_stops,
    row_at,
)
from cdnazip.engines.walks.surprises import Surprises, code_surprise, grown_surprises, new_surprises
from cdnazip.engines.walks.windows import carriers_of, is_near, leanings, score_pool
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, prefetch

_AS_GUESSED, _SURPRISED, _MISGUESSED = range(3)  # what comes of a span and the stop at its end
_JUST_NOW, _LATELY = 40, 400  # places since a surprise
_ROWS_AHEAD = 4  # stops whose edges are on their way from memory


class Predictor(NamedTuple):
    stops: Stops
    spans: Spans
    surprises: Surprises
    experts: Experts
    effort: Array  # int64


def new_predictor() -> Predictor:
    effort = np.zeros(len(Effort._fields), np.int64)
    return Predictor(no_stops(), new_spans(), new_surprises(), new_experts(), effort)


def grown_predictor(predictor: Predictor, graph: Graph, more: int, text_end: int) -> Predictor:
    """Ready for a piece that adds `more` edges."""
    stops = grown_stops(predictor.stops, graph, more, text_end)
    surprises = grown_surprises(predictor.surprises, edges_in(graph) + more)
    return predictor._replace(stops=stops, surprises=surprises)


@kernel
def _next_stop(
    stops: Stops, samples: Samples, experts: Experts, near_row: int, place: int
) -> tuple[int, int]:
    """Its place and half-edge, which is 0 if there is none."""
    row = stops.state[CURSOR]
    while row_at(stops, row)[0] < place:
        row += 1
    site, half = row_at(stops, row)
    while stops.state[IS_ALERT] and half:
        is_marked = element(samples.opinions, half >> 1) & (ALWAYS_A_STOP | TAKEN) != 0
        if is_marked | is_near(experts.windows, carriers_of(samples, half), near_row):
            break
        row += 1
        site, half = row_at(stops, row)
    stops.state[CURSOR] = row
    return site, half


@kernel
def _expect_row(predictor: Predictor, graph: Graph, samples: Samples, row: int) -> None:
    """Fetch what will be needed at that stop."""
    site, half = row_at(predictor.stops, row)
    opinion = i64(element(samples.opinions, half >> 1))
    expect_stop(predictor.experts, samples, half, opinion)
    expect_half(graph, half * i64(opinion & SHORT == 0))
    expect_region(predictor.spans, site)


@kernel
def _code_outcome(coder: Coder, hazard: float, doubt: float, outcome: int) -> int:
    """`doubt` is the chance that the gate has misguessed, or 0 where that is not in question."""
    either = hazard + doubt * (f32(1) - hazard)
    if either == 0 or not code_bit(coder, either, outcome != _AS_GUESSED):
        return _AS_GUESSED
    if doubt == 0 or (hazard > 0 and code_bit(coder, hazard / either, outcome == _SURPRISED)):
        return _SURPRISED
    return _MISGUESSED


@kernel
def code_departure(
    predictor: Predictor,
    graph: Graph,
    samples: Samples,
    coder: Coder,
    log: Log,
    reach: tuple[int, int, int],
) -> tuple[int, int, int]:
    """`reach` is the walk's place, the last at which it can leave, and the frontier.

    Short steps at stops are taken on the way. Returns where it leaves otherwise, by which half-edge or 0 if
    it overran, and for a new edge what lay at its source.
    """
    stops, spans, experts, effort = predictor.stops, predictor.spans, predictor.experts, predictor.effort
    place, last, frontier = reach
    stops.state[HORIZON] = place
    everyone, between, at_stop = (1 << samples.state[RELATIVES]) - 1, i64(is_ghost(place)), 0
    while place <= last and log.state[STEP] < len(log.steps):
        wanted = wanted_step(log, graph, coder)
        if place >= stops.state[HORIZON]:
            look_ahead(stops, samples, effort, place, last)
            for row in range(stops.state[CURSOR], stops.state[CURSOR] + _ROWS_AHEAD):
                _expect_row(predictor, graph, samples, row)
        alert, since = stops.state[IS_ALERT], spans.state[SINCE]
        site, stop = _next_stop(stops, samples, experts, effort[NEAR_ROW], place)
        _expect_row(predictor, graph, samples, stops.state[CURSOR] + _ROWS_AHEAD)
        prefetch(samples.opinions, row_at(stops, stops.state[CURSOR] + 2 * _ROWS_AHEAD)[1] >> 1)
        limit = min(place + longest_span(spans, effort[STRIDE]), last + 1, stops.state[HORIZON])
        end, stop = (site, stop) if site < limit else (limit, 0)

        opinion = i64(element(samples.opinions, stop >> 1))
        unrest = max(alert | between, (2 * (since <= _LATELY) + (since <= _JUST_NOW)) * (1 - between))
        first, second, guess, is_sure, doubt = 0, 0, 0, False, f32(0)
        if stop:
            first = first_gate(experts, opinion, everyone, unrest)
            guess, is_sure, doubt = gate_guess(experts, first, effort[ROUTINE])
            if alert or not is_sure:
                of_pool = leanings(experts.windows, carriers_of(samples, stop))
                second = second_gate(experts, opinion, everyone, unrest, of_pool)
                guess, is_sure, doubt = gate_guess(experts, second, effort[CERTAINTY])

        mood = BETWEEN if between else FRESH if place >= frontier else alert
        hazard, factors = hazard_of(spans, mood, place, end - place, at_stop)
        is_wanted = i64(stop == wanted[1])
        outcome = (
            _SURPRISED if wanted[0] < end else _MISGUESSED if is_sure and is_wanted != guess else _AS_GUESSED
        )
        outcome = _code_outcome(coder, hazard, doubt if is_sure else f32(0), outcome)
        learn_hazard(spans, factors, hazard, outcome == _SURPRISED)
        if outcome == _SURPRISED:
            return _code_surprise(predictor, graph, samples, coder, mood, place, end, wanted)
        place, at_stop, spans.state[SINCE] = end, i64(stop != 0), since + end - place
        if not stop:
            continue

        stops.state[CURSOR] += 1
        taken = guess
        if outcome != _AS_GUESSED or second:  # a routine stop teaches nothing of the experts
            if outcome != _AS_GUESSED:
                taken = 1 - guess
            elif not is_sure:
                taken = code_choice(experts, samples, coder, stop, second, unrest, is_wanted)
            if second:
                count_outcome(experts, second, taken)
            score_relatives(experts, opinion, everyone, taken)
            score_pool(experts.windows, carriers_of(samples, stop), taken)
            if ((opinion ^ taken - 1) & everyone == 0) & (taken | everyone != 0):  # no relative was right
                note_upset(samples, stop >> 1)
                if not (opinion & RESTLESS or between):
                    alarm(stops, place, effort[PATIENCE])
                    note_surprise(spans, 0)
        note_guess(experts, samples, stop, first, guess, taken)
        if taken > opinion & SHORT:
            return place, stop, 0
        advance, letters = short_step(opinion * taken)
        place, at_stop = place + advance, 1 - taken
        log.state[WRITTEN] += letters - advance
        note_step(log, samples, experts, coder, stop, taken)
    return 0, 0, 0


@kernel
def note_step(log: Log, samples: Samples, experts: Experts, coder: Coder, half: int, taken: int) -> None:
    """If it was `taken`."""
    log_step(log, coder, half, taken)
    note_taken(samples, half >> 1, taken)
    note_half(experts, half, taken)


@kernel
def _code_surprise(
    predictor: Predictor,
    graph: Graph,
    samples: Samples,
    coder: Coder,
    mood: int,
    start: int,
    end: int,
    wanted: tuple[int, int],
) -> tuple[int, int, int]:
    stops, spans, effort = predictor.stops, predictor.spans, predictor.effort
    span = start - spans.state[SINCE] - 1, start, end
    source, half, setting = code_surprise(
        predictor.surprises,
        stops,
        graph,
        samples,
        predictor.experts.windows,
        coder,
        mood,
        span,
        wanted[0],
        wanted[1],
    )
    is_new = half == next_half(graph)
    spans.state[SINCE] += source - start
    note_surprise(spans, is_new)
    if mood != BETWEEN:
        stops.state[PATIENCE_LEFT] = effort[PATIENCE_AFTER_NEW if is_new else PATIENCE]
    if not is_new:
        note_upset(samples, half >> 1)
        score_pool(predictor.experts.windows, carriers_of(samples, half), 1)
    return source, half, setting
