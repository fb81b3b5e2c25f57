"""Runs the model over bases on several threads, with results that do not depend on how many.

Work goes in rounds of two phases, and no phase starts until the last is finished. In the first, each
group takes its steps, and only reads what the groups share. In the second, those steps' text, index
entries and counts are published.

A phase has a part for each thread. A thread that has done its own takes any that is still unclaimed, so
nobody waits for a thread that is asleep, or that has lost its core between two parts.
"""

from typing import NamedTuple

from cdnazip.engines.coder import WHOLE, Coder, code_bases
from cdnazip.engines.seeded.index import publish_entries
from cdnazip.engines.seeded.step import Group, Mode, advance, learn, predict, prepare, refines
from cdnazip.engines.seeded.stripes import is_active, position
from cdnazip.engines.seeded.tables import average_weights, pool_tables, sync_interval
from cdnazip.engines.seeded.text import publish_text
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, code_length, floats, get, pick, put, quad, split, words
from cdnazip.kernels.simd import (
    Array,
    Vector,
    compare_and_swap,
    convert,
    f64,
    gather,
    lane,
    load_acquire,
    mask_bits,
    minimum,
    popcount,
    prefetch,
    scatter,
    sleep,
    store_release,
    u8,
    u32,
    unpack_row,
    where,
    yield_core,
)

# Each part has two clocks, on cache lines of their own: the phases that are finished, and those claimed.
CLOCK_STRIDE, _CLAIMED = 32, 16
_LINE = 64  # bytes of cache
# A thread with nothing to do spins for a few microseconds. It offers its core to others for about a
# millisecond, by which two parts may differ at level best, and then sleeps. After some sleeps it returns to
# Python, in case another thread has failed.
_SPINS, _OFFERS, _SLEEPS = 1 << 10, 1 << 12, 1 << 7
_SLEEP = 200  # microseconds
_LONGEST_WEIGHT_INTERVAL = 1 << 16  # bases


class Channel(NamedTuple):
    """A group, and where its predictions go."""

    group: Group
    coder: Coder
    cuts: Array  # uint32 [5] rows
    coded: Array  # uint32 row: this step's bases
    bits: Array  # float64 row: each stripe's code length so far


class Pass(NamedTuple):
    """One pass of all groups over some bases."""

    mode: Mode
    coding: bool
    round_steps: int
    round_bases: int
    bases: Array  # uint8: read, or written when decoding
    origin: int  # the position of bases[0] in the text
    costs: Array  # float32: each base's code length, unless empty
    channels: Array  # packed rows of Channel
    tables: Array
    schedule: Array
    weights: Array
    clocks: Array  # int64


@kernel
def run_rounds(work: Pass, example: Channel, thread: int, threads: int, queue: Array, goal: Array) -> bool:
    """Go on until `goal[0]` rounds are done. False means that another thread is late: call again."""
    current = waited = 0
    while True:
        phase = _phases_finished(work.clocks, threads)
        if phase >= 2 * goal[0]:
            return True
        if phase > current:
            current, waited = phase, 0
        part = _claim(work.clocks, phase, thread, threads)
        if part >= 0:
            _do_part(work, example, phase, part, threads, queue)
            store_release(work.clocks, part * CLOCK_STRIDE, phase + 1)
        elif waited > _SPINS + _OFFERS + _SLEEPS:
            return False
        elif waited > _SPINS + _OFFERS:
            sleep(_SLEEP)
        elif waited > _SPINS:
            yield_core()
        waited += 1


@kernel
def _phases_finished(clocks: Array, parts: int) -> int:
    finished = load_acquire(clocks, 0)
    for part in range(1, parts):
        finished = min(finished, load_acquire(clocks, part * CLOCK_STRIDE))
    return finished


@kernel
def _claim(clocks: Array, phase: int, own: int, parts: int) -> int:
    """A part that is now this thread's to do, or -1. Its own comes first, being in this core's cache."""
    for turn in range(own, own + parts):
        part = turn - parts if turn >= parts else turn
        at = part * CLOCK_STRIDE + _CLAIMED
        if load_acquire(clocks, at) == phase and compare_and_swap(clocks, at, phase, phase + 1):
            return part
    return -1


@kernel
def _do_part(work: Pass, example: Channel, phase: int, part: int, parts: int, queue: Array) -> None:
    for number in range(len(work.channels)):
        channel, own = unpack_row(work.channels, number, example), number % parts == part
        if phase % 2 == 0:
            if own:
                channel.group.kmers.noted_count[0] = 0
                for _ in range(work.round_steps):
                    _step(work, channel)
        elif work.mode.publishing:
            publish_entries(channel.group.kmers, part, parts, queue)
            if own:
                publish_text(channel.group.text, channel.group.stripes, work.round_steps)
    if phase % 2:
        _synchronise(work, phase // 2 + 1, part, parts)


@kernel
def _synchronise(work: Pass, rounds: int, part: int, parts: int) -> None:
    if work.mode.counting or work.mode.tallying:
        pool_tables(work.tables, work.schedule, rounds, work.round_bases, part, parts)
    due = rounds % sync_interval(rounds, 1, _LONGEST_WEIGHT_INTERVAL // work.round_bases) == 0
    if work.mode.training and len(work.weights) > 1 and due:
        average_weights(work.weights, part, parts)


@kernel
def _step(work: Pass, channel: Channel) -> None:
    group, mode = channel.group, work.mode
    active = is_active(group.stripes)
    at = where(active, position(group.stripes) - work.origin, 0)
    decoding = work.coding and channel.coder.decoding
    base = words(0) if decoding else convert(gather(work.bases, at, u8), u32)
    if group.stripes.clock[0] % _LINE == 0:
        prefetch(work.bases, at + 2 * _LINE)
    cost = floats(0)
    prepare(group, mode)
    if mode.predicting:
        prediction = predict(group, mode)
        if work.coding:
            base = _code(channel, prediction, base, active)
        if refines(group) or not work.coding:
            cost = where(active, code_length(pick(prediction, base)), 0)
            put(channel.bits, 0, get(channel.bits, 0) + convert(cost, f64))
        if decoding:
            _scatter_active(work.bases, at, convert(base, u8), active)
        if len(work.costs):
            _scatter_active(work.costs, at, cost, active)
    base = where(active, base, 0)
    advance(group, mode, base, active, work.round_steps)
    if mode.predicting:
        learn(group, mode, base, cost, active)


@kernel
def _code(channel: Channel, prediction: Vector, base: Vector, active: Vector) -> Vector:
    """No stripe is longer than the one before it, so the active lanes are the first ones."""
    a, c, g, _ = split(convert(prediction * WHOLE, u32))
    put(channel.cuts, 1, minimum(quad(a, a + c, a + c + g, words(WHOLE)), WHOLE))
    put(channel.coded, 0, base)
    code_bases(channel.coder, channel.cuts, channel.coded[0], popcount(mask_bits(active)))
    return get(channel.coded, 0)


@kernel
def _scatter_active(array: Array, at: Vector, values: Vector, active: Vector) -> None:
    if mask_bits(active) == (1 << LANES) - 1:
        scatter(array, at, values)
    else:
        for number in range(LANES):
            if lane(active, number):
                array[lane(at, number)] = lane(values, number)
