"""The model of runs. A *site* is a column where a recent record changed its letter.

At a site, a decision says whether the record has a base. Any other change is an *exception*, which is coded
by its distance and makes a site. Between those, nothing is coded.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, code_bit, fresh_counters
from cdnazip.engines.gaps.experts import (
    MEMORIES,
    Experts,
    copy_votes,
    new_experts,
    poll,
    reset_weights,
    reweigh,
    set_vote,
)
from cdnazip.engines.gaps.runs import BASE, Changes
from cdnazip.engines.mixing import (
    CHANCE_BITS,
    NUMBER_SELECTORS,
    Mixer,
    bit_length,
    code_integer,
    code_mixed,
    code_tree,
    new_mixer,
    set_context,
    set_opinion,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, trailing_zeros, u64

_MOST_COLUMNS, _MOST_VOTES = 1 << 26, 1 << 29  # past either, an exception makes no site
_SETTLED = f32(1 / 200)  # a site whose letter changes or stays this seldom is coded without the experts
_SLOWEST = f32(1 / 1024)

# The columns of Model.sites. A run that starts at a site has its _LETTER, which two starts in a row replace.
_CHANGED, _LETTER, _CANDIDATE = range(3)
_COLUMNS = 4
_CHANGE, _SITES, _CURRENT = range(3)  # Model.registers: changes coded, sites made, and the letter

_OF_DISTANCE, _OF_MORE, _OF_LETTER, _OF_SITE = 0, 2 * NUMBER_SELECTORS, 2 * NUMBER_SELECTORS + 2, 128
_SELECTORS = _OF_SITE + 16


class Model(NamedTuple):
    members: int  # a power of two from 32 up, or 0 for no sites
    mixer: Mixer
    experts: Experts
    live: Array  # int64: a bit for each column that is a site
    site_of: Array  # int32 [column], or 0 if it has never been one
    sites: Array  # int32 [site, column of the table]
    counters: Array  # float32 [site, whether a run is under way, COUNTER]: P(change), and times seen
    registers: Array


def new_model(members: int, longest: int, size: int) -> Model:
    """`longest` is a record's length, and `size` that of the streams."""
    columns = min(longest, _MOST_COLUMNS) if members else 0
    sites = min(columns, _MOST_VOTES // max(members, 1024)) + 1
    return Model(
        members,
        new_mixer(min(max(size.bit_length(), 16), 20), _SELECTORS),
        new_experts(members, sites),
        np.zeros(columns // 64 + 1, np.int64),
        np.zeros(columns, np.int32),
        np.zeros(sites * _COLUMNS, np.int32),
        fresh_counters(sites * 2 * COUNTER),
        np.zeros(3, np.int64),
    )


@kernel
def code_records(model: Model, coder: Coder, changes: Changes, bounds: Array, first: int, stop: int) -> int:
    """Record r is the letters from `bounds[r]` to the next. Returns the changes so far; -1 is too many."""
    registers = model.registers
    count, letter = i64(registers[_CHANGE]), i64(registers[_CURRENT])
    for record in range(first, stop):
        start = i64(element(bounds, record))
        length = i64(element(bounds, record + 1)) - start
        column = site = exceptions = outcomes = misses = earlier = i64(0)
        exception = -1
        reset_weights(model.experts)
        while column < length:
            if exception < column:
                wanted = (
                    0 if coder.decoding else _next_exception(model, changes, count, letter, start, length)
                )
                exception = _code_exception(model, coder, column, length, letter, exceptions, wanted)
                exceptions += 1
            column = _next_site(model.live, column, exception)
            if column >= length:
                break
            after = letter
            if not coder.decoding and element(changes.places, count) == start + column:
                after = i64(element(changes.letters, count))
            if column == exception:
                after = _code_letter(model.mixer, coder, column, letter, earlier, after)
                site = _open_site(model, column, site)
            else:
                site = i64(element(model.site_of, column))
                changed, outcomes, misses = _code_site(
                    model, coder, site, i64(letter != BASE), outcomes, misses, i64(after != letter)
                )
                usual = i64(element(model.sites, site * _COLUMNS + _LETTER))
                after = letter if not changed else usual if letter == BASE else BASE
            if site:
                _note_visit(model, column, site, record, letter, after)
            if after != letter:
                if count == len(changes.places) - 1:
                    return -1
                changes.places[u64(count)], changes.letters[u64(count)] = start + column, after
                count, earlier, letter = count + 1, letter, after
            column += 1
    registers[_CHANGE], registers[_CURRENT] = count, letter
    return count


@kernel
def _next_site(live: Array, column: int, limit: int) -> int:
    """The first from `column` on, or `limit` if that comes sooner."""
    while column < min(limit, 64 * len(live)):
        ahead = element(live, column >> 6) >> (column & 63)
        if ahead:
            return min(column + trailing_zeros(ahead), limit)
        column = (column | 63) + 1
    return limit


@kernel
def _next_exception(model: Model, changes: Changes, count: int, letter: int, start: int, length: int) -> int:
    while True:
        column, after = element(changes.places, count) - start, i64(element(changes.letters, count))
        if (
            column >= min(length, len(model.site_of))
            or not element(model.live, column >> 6) >> (column & 63) & 1
        ):
            return min(column, length)
        usual = i64(element(model.sites, element(model.site_of, column) * _COLUMNS + _LETTER))
        if after != (usual if letter == BASE else BASE):
            return column
        count, letter = count + 1, after


@kernel
def _code_exception(
    model: Model, coder: Coder, column: int, length: int, letter: int, exceptions: int, wanted: int
) -> int:
    """The column of the next exception, from `column` on, or `length` if the record has no more."""
    mixer, in_run = model.mixer, i64(letter != BASE)
    set_context(mixer, 0, 0, letter)
    set_context(mixer, 1, 0, column << 8 | letter)
    set_context(mixer, 2, 0, bit_length(exceptions) << 8 | letter)
    set_context(mixer, 3, 0, bit_length(length - column) << 8 | letter)
    if not code_mixed(coder, mixer, 4, 4, _OF_MORE + in_run, 0, i64(wanted < length)):
        return length
    selector = _OF_DISTANCE + in_run * NUMBER_SELECTORS
    return min(column + code_integer(coder, mixer, 4, selector, False, wanted - column), length)


@kernel
def _code_letter(mixer: Mixer, coder: Coder, column: int, letter: int, earlier: int, wanted: int) -> int:
    set_context(mixer, 0, 1, letter)
    set_context(mixer, 1, 1, earlier << 8 | letter)
    set_context(mixer, 2, 1, column << 8 | letter)
    return code_tree(coder, mixer, 3, _OF_LETTER, 0, 8, wanted)


@kernel
def _open_site(model: Model, column: int, left: int) -> int:
    """The site of this column, or 0 if there is no room. `left` is the last site passed."""
    if column >= len(model.site_of):
        return 0
    site = i64(element(model.site_of, column))
    if site == 0 and (model.registers[_SITES] + 1) * _COLUMNS < len(model.sites):
        model.site_of[u64(column)] = model.registers[_SITES] = site = model.registers[_SITES] + 1
    if site and not element(model.live, column >> 6) >> (column & 63) & 1:
        model.live[u64(column >> 6)] |= 1 << (column & 63)
        copy_votes(model.experts, left, site)  # since no member changes between the two
    return site


@kernel
def _note_visit(model: Model, column: int, site: int, record: int, letter: int, after: int) -> None:
    sites, row = model.sites, site * _COLUMNS
    set_vote(model.experts, site, record & model.members - 1, i64(after != BASE))
    if after != letter:
        sites[u64(row + _CHANGED)] = record
        if letter == BASE:
            if after == element(sites, row + _CANDIDATE) or element(sites, row + _LETTER) == BASE:
                sites[u64(row + _LETTER)] = after
            sites[u64(row + _CANDIDATE)] = after
    elif record - element(sites, row + _CHANGED) >= model.members:
        model.live[u64(column >> 6)] &= ~(1 << (column & 63))


@kernel
def _code_site(
    model: Model, coder: Coder, site: int, in_run: int, outcomes: int, misses: int, changed: int
) -> tuple[int, int, int]:
    """Whether the letter changes, and the histories of the experts' last outcomes and last mistakes."""
    mixer, experts, subject = model.mixer, model.experts, 2 * site + in_run
    chance, seen = element(model.counters, subject * COUNTER), element(model.counters, subject * COUNTER + 1)
    doubt = min(chance, f32(1) - chance) + f32(0.125) / (seen + f32(1))
    settled = doubt < _SETTLED
    if settled:
        changed = code_bit(coder, doubt if chance < f32(0.5) else f32(1) - doubt, changed)
    if not settled or changed != i64(chance >= f32(0.5)):
        odds = i64(0)
        for memory in range(MEMORIES):
            share = poll(experts, site, memory) * f32((1 << CHANCE_BITS) - 1)
            opinion = i64(element(mixer.stretch, i64(share)))
            set_opinion(mixer, 4 + memory, opinion)
            odds += opinion
        if not settled:
            set_context(mixer, 0, subject + 2, 0)
            set_context(mixer, 1, subject + 2, outcomes & 0xFF)
            set_context(mixer, 2, subject + 2, odds >> 9)
            set_context(mixer, 3, 2, (odds >> 8 << 6 | misses & 63) << 1 | in_run)
            selector = _OF_SITE + 8 * in_run + bit_length(misses & 127)
            changed = code_mixed(coder, mixer, 4, 4 + MEMORIES, selector, 0, changed ^ in_run) ^ in_run
        outcome = changed ^ in_run
        for memory in range(MEMORIES):
            reweigh(experts, site, memory, outcome)
        outcomes, misses = outcomes << 1 | outcome, misses << 1 | outcome ^ i64(odds > 0)
    rate = max(f32(1) / (seen + f32(1)), _SLOWEST)
    # The 1 that is added and taken away rounds off what would become denormal.
    model.counters[u64(subject * COUNTER)] = chance + (f32(changed) - chance) * rate + f32(1) - f32(1)
    model.counters[u64(subject * COUNTER + 1)] = seen + f32(1)
    return changed, outcomes, misses
