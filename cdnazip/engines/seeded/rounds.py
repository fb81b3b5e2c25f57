"""Runs the model over bases on several threads, with results that do not depend on how many.

Work goes in rounds of two phases, and no thread starts a phase until all have finished the last.
In the first, each group takes its steps, and only reads what the groups share. In the second, the
threads divide up the publishing of those steps' text, index entries and counts.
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
    store_release,
    u8,
    u32,
    unpack_row,
    where,
    yield_core,
)

CLOCK_STRIDE = 16  # each thread's clock has cache lines to itself
_LINE = 64  # bytes of cache
_SPINS = 1 << 13  # a few microseconds, after which a waiting thread offers its core to others
_OFFERS = 1 << 14  # after these it returns to Python, in case the others have failed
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
    clocks: Array  # int64: the phases that each thread has finished


@kernel
def run_rounds(work: Pass, example: Channel, thread: int, threads: int, queue: Array, goal: Array) -> bool:
    """Go on until `goal[0]` rounds are done. False means that another thread is late: call again."""
    done = work.clocks[thread * CLOCK_STRIDE]
    while done < 2 * goal[0]:
        if not _others_have_reached(work.clocks, threads, done):
            return False
        for number in range(len(work.channels)):
            channel, own = unpack_row(work.channels, number, example), number % threads == thread
            if done % 2 == 0:
                if own:
                    channel.group.kmers.noted_count[0] = 0
                    for _ in range(work.round_steps):
                        _step(work, channel)
            elif work.mode.publishing:
                publish_entries(channel.group.kmers, thread, threads, queue)
                if own:
                    publish_text(channel.group.text, channel.group.stripes, work.round_steps)
        if done % 2:
            _synchronise(work, done // 2 + 1, thread, threads)
        done += 1
        store_release(work.clocks, thread * CLOCK_STRIDE, done)
    return True


@kernel
def _others_have_reached(clocks: Array, threads: int, done: int) -> bool:
    for other in range(threads):
        spins = 0
        while load_acquire(clocks, other * CLOCK_STRIDE) < done:
            spins += 1
            if spins > _SPINS:
                yield_core()
            if spins > _SPINS + _OFFERS:
                return False
    return True


@kernel
def _synchronise(work: Pass, rounds: int, thread: int, threads: int) -> None:
    if work.mode.counting or work.mode.tallying:
        pool_tables(work.tables, work.schedule, rounds, work.round_bases, thread, threads)
    due = rounds % sync_interval(rounds, 1, _LONGEST_WEIGHT_INTERVAL // work.round_bases) == 0
    if work.mode.training and len(work.weights) > 1 and due:
        average_weights(work.weights, thread, threads)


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
