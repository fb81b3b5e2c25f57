"""Sixteen short sequences measured abreast, one in each lane, with nothing passing between the lanes.

A short sequence fills one lane of a model, and leaves fifteen idle. Here every lane takes the model's own
step on a sequence of its own, with its own counts, text and buckets:

    tables    | the model's | lane 0's copy of those that EM learns | lane 1's | ...
    text      | gap | lane 0 | gap | lane 1 | ...       a match that outruns its sequence reads only the gap
    buckets   a bucket's number, modulo 16, is its lane

What the lanes cannot have apart stays as it started: the mixer's weights, P(w) and pooled order-k counts.
After a given sequence they share its text and index, and add to neither.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.seeded.experts import Experts, Window
from cdnazip.engines.seeded.frames import Frames, FrameTable
from cdnazip.engines.seeded.index import (
    BUCKET,
    BUCKET_START,
    ENTRY_ROWS,
    LOOKUP,
    Index,
    choice_row,
    phase,
    publish_entries,
)
from cdnazip.engines.seeded.pool import DIAGONAL
from cdnazip.engines.seeded.rounds import Channel, Pass, _step
from cdnazip.engines.seeded.state import Model
from cdnazip.engines.seeded.step import Group, Mode
from cdnazip.engines.seeded.substitutions import Substitutions, SubstitutionTable
from cdnazip.engines.seeded.tables import pool_tables
from cdnazip.engines.seeded.text import MARGIN, new_texts, publish_text
from cdnazip.kernels.jit import aligned_zeros, fixed, kernel, pack_rows
from cdnazip.kernels.lanes import LANES, get, lane_numbers, put, rows
from cdnazip.kernels.simd import Array, Vector, f32, f64, load, most, store, u8, u32, u64, unpack_row
from cdnazip.sequence.alphabet import Bases

_ROUND_STEPS = 32  # as for a sequence of one stripe
_SLOT_LENGTHS = 4  # of text for a lane: a gap of three times its sequence


class _Copy(NamedTuple):
    """Bytes that a sequence changes, and what they were."""

    live: Array
    saved: Array


class _Lanes(NamedTuple):
    work: Pass
    channel: Channel
    table_stride: int  # between the lanes' own counts
    copies: Array  # packed rows of _Copy
    example: _Copy
    queue: Array


def arrays_in(state: Any) -> list[Array]:
    """Those in nested tuples and lists. Of several views of one allocation, only the first."""

    def walk(part: Any) -> Iterator[Array]:
        if isinstance(part, np.ndarray):
            yield part
        elif isinstance(part, tuple | list):
            for each in part:
                yield from walk(each)

    found: dict[int, Array] = {}
    for array in walk(state):
        found.setdefault(id(array if array.base is None else array.base), array)
    return list(found.values())


class Abreast:
    """Takes over a model of one group. One thread at a time may use it."""

    def __init__(self, model: Model, longest: int, origin: int | None = None) -> None:
        """`origin` is where the model's text goes on after a given sequence, if it has read one."""
        group, publishing = model.groups[0], origin is None
        if origin is None:
            slot = _SLOT_LENGTHS * longest
            starts = (np.arange(LANES) + 1) * slot
            buckets = aligned_zeros((LANES * longest // 2 * len(group.kmers.seeds), BUCKET), u32)
            text = new_texts((LANES + 1) * slot, 1)[0]
            group = group._replace(text=text, kmers=group.kmers._replace(buckets=buckets))
        else:
            starts = np.full(LANES, origin)
        model.place_stripes(group, starts, np.zeros(LANES))
        if publishing:
            group.pool.matches[:, DIAGONAL] = 2**32 - MARGIN  # as for a sequence at the text's start
        group, schedule, stride, copies = _with_own_counts(group, model.schedule)
        channel = Channel(group, decoder(b""), rows(5, u32), rows(1, u32), rows(1, f64))
        unchanged = [group.tables, group.kmers.noted, group.mixer.network.weights]
        unchanged += [] if publishing else [group.kmers.buckets, group.text.packed]
        changed = (each for each in arrays_in(channel) if not any(each is other for other in unchanged))
        self._copies = copies + [_copy_of(each) for each in changed]
        on: Any = fixed(1)
        off: Any = fixed(0)
        mode = Mode(
            predicting=on, publishing=publishing, tallying=off, counting=on, training=off, in_order=off
        )
        nothing = np.empty(0, f32)
        work = Pass(
            mode=mode,
            coding=off,
            round_steps=fixed(_ROUND_STEPS),
            round_bases=fixed(_ROUND_STEPS),
            bases=np.empty(0, u8),
            origin=0,
            costs=nothing,
            channels=nothing,
            tables=group.tables[None],
            schedule=schedule,
            weights=nothing,
            clocks=nothing,
        )
        queue = np.empty(group.kmers.noted.size // ENTRY_ROWS + 1, u32)
        self._lanes = _Lanes(work, channel, stride, pack_rows(self._copies), self._copies[0], queue)
        parts = group.experts.windows, group.frames.tables, group.substitutions.tables
        self._kernel = _measuring_kernel(*map(len, parts))

    def code_lengths(self, bases: Bases, starts: Array, lengths: Array) -> Array:
        """The bits of each of these pieces of `bases`. It is quickest if neighbours are of like length."""
        idle = np.zeros(-len(starts) % LANES, u32)
        bits = np.empty(len(starts) + len(idle))
        pieces = (np.concatenate([each.astype(u32), idle]) for each in (starts, lengths))
        self._kernel(self._lanes, bases, *pieces, bits)
        return bits[: len(starts)]


def _copy_of(array: Array) -> _Copy:
    live = array.reshape(-1).view(u8)
    return _Copy(live, live.copy())


def _with_own_counts(group: Group, schedule: Array) -> tuple[Group, Array, int, list[_Copy]]:
    """The group with its tables moved to lane 0's copy, their schedule, the stride, and what to restore."""
    experts, frames, substitutions = group.experts, group.frames, group.substitutions
    learned = [each.table for each in experts.windows]
    learned += [each.start for each in frames.tables] + [each.start for each in substitutions.tables]
    starts, sizes, horizons = schedule[np.isin(schedule[:, 0], learned)].T
    first = np.concatenate([group.tables[at : at + size] for at, size in zip(starts, sizes, strict=True)])
    places = len(group.tables) + np.cumsum(sizes) - sizes
    stride = len(first) + LANES  # the extra line keeps the lanes out of each other's cache sets
    tables = aligned_zeros(len(group.tables) + LANES * stride, f32)
    tables[: len(group.tables)] = group.tables
    own = tables[len(group.tables) :].reshape(LANES, stride)
    copies = [_Copy(each[: len(first)].view(u8), first.view(u8)) for each in own]
    copies += [
        _copy_of(tables[each.start : each.start + LANES * each.lane_stride]) for each in group.contexts.tables
    ]
    moved = dict(zip(starts.tolist(), places.tolist(), strict=True))
    group = group._replace(
        tables=tables,
        experts=experts._replace(windows=tuple(w._replace(table=moved[w.table]) for w in experts.windows)),
        frames=frames._replace(tables=tuple(t._replace(start=moved[t.start]) for t in frames.tables)),
        substitutions=substitutions._replace(
            tables=tuple(t._replace(start=moved[t.start]) for t in substitutions.tables)
        ),
    )
    own_schedules = [np.column_stack([places + lane * stride, sizes, horizons]) for lane in range(LANES)]
    return group, np.concatenate(own_schedules), stride, copies


# The model adds a table's start to a vector of entries, so a vector of starts serves it as well as one.
@kernel
def _own_window(window: Window, shifts: Vector) -> Window:
    return Window(window.width, window.memory, window.band, shifts + window.table)


@kernel
def _own_frames(table: FrameTable, shifts: Vector) -> FrameTable:
    return FrameTable(table.order, shifts + table.start, table.pseudocount)


@kernel
def _own_substitutions(table: SubstitutionTable, shifts: Vector) -> SubstitutionTable:
    return SubstitutionTable(table.behind, table.ahead, table.by_codon, shifts + table.start)


def _for_each(count: int, change: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that changes each item of a tuple, whose length numba must know."""
    if count == 1:
        return kernel(lambda items, shifts: (change(items[0], shifts),))
    rest = _for_each(count - 1, change)
    return kernel(lambda items, shifts: (change(items[0], shifts),) + rest(items[1:], shifts))  # noqa: RUF005


@cache
def _measuring_kernel(windows: int, frame_tables: int, substitution_tables: int) -> Callable[..., None]:
    own_windows, own_frames = _for_each(windows, _own_window), _for_each(frame_tables, _own_frames)
    own_substitutions = _for_each(substitution_tables, _own_substitutions)

    @kernel
    def measure_abreast(lanes: _Lanes, bases: Bases, starts: Array, lengths: Array, bits: Array) -> None:
        work, shared, shifts = lanes.work, lanes.channel.group, lane_numbers() * lanes.table_stride
        frames, substitutions = shared.frames, shared.substitutions
        group = Group(
            shared.stripes,
            shared.text,
            shared.kmers,
            shared.search,
            shared.pool,
            shared.votes,
            Experts(own_windows(shared.experts.windows, shifts), *shared.experts[1:]),
            Frames(
                frames.states,
                frames.switch,
                frames.gene_start,
                own_frames(frames.tables, shifts),
                *frames[4:],
            ),
            shared.contexts,
            Substitutions(
                substitutions.used, own_substitutions(substitutions.tables, shifts), substitutions.entries
            ),
            *shared[10:],
        )
        channel = Channel(group, *lanes.channel[1:])
        for row in range(len(starts) // LANES):
            _restore(lanes.copies, lanes.example)
            put(group.stripes.length, 0, get(lengths, row))
            origins = get(group.stripes.start, 0) - get(starts, row)
            own_work = Pass(
                work.mode, work.coding, work.round_steps, work.round_bases, bases, origins, *work[6:]
            )
            _take_steps(own_work, channel, most(get(lengths, row)), lanes.queue)
            put(bits, row, get(channel.bits, 0))

    return measure_abreast


@kernel
def _restore(copies: Array, example: _Copy) -> None:
    for number in range(len(copies)):
        live, saved = unpack_row(copies, number, example)
        for at in range(len(live)):
            live[u64(at)] = saved[u64(at)]


@kernel
def _take_steps(work: Pass, channel: Channel, steps: int, queue: Array) -> None:
    group, index = channel.group, channel.group.kmers
    window_expectations = load(group.tables, group.experts.window_table, LANES)
    for clock in range(1, steps + 1):
        _step(work, channel)
        store(group.tables, group.experts.window_table, window_expectations)
        if work.mode.publishing:
            _look_up_own_buckets(index, clock)
        if clock % _ROUND_STEPS == 0:
            if work.mode.publishing:
                for entry in range(index.noted_count[0]):
                    _move_to_own_bucket(index.noted, entry * ENTRY_ROWS + BUCKET_START)
                publish_entries(index, 0, 1, queue)
                index.noted_count[0] = 0
                publish_text(group.text, group.stripes, _ROUND_STEPS)
            pool_tables(work.tables, work.schedule, clock // _ROUND_STEPS, _ROUND_STEPS, 0, 1)


@kernel
def _look_up_own_buckets(index: Index, clock: int) -> None:
    for seed in range(len(index.seeds)):
        if phase(clock, index.seeds[seed].lookup_period) == 0:
            _move_to_own_bucket(index.choices, choice_row(seed, LOOKUP) + BUCKET_START)


@kernel
def _move_to_own_bucket(bucket_starts: Array, row: int) -> None:
    put(bucket_starts, row, get(bucket_starts, row) & -LANES * BUCKET | lane_numbers() * BUCKET)
