"""The reading-frame background: a hidden state over codon positions, strands and non-coding DNA.

States come in eights: three codon positions on the forward strand, three on the reverse, and two
that do not move. Each predicts from counts in a short context, learned by the same online EM as the
experts. The first table decides the state; any others only add their opinions.
"""

from typing import NamedTuple

from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.stripes import Stripes
from cdnazip.engines.seeded.tables import TableSpace
from cdnazip.kernels.jit import fixed, kernel
from cdnazip.kernels.lanes import QUAD, floats, get, get_quad, pick, put, quad, quad_sum, rows, split
from cdnazip.kernels.simd import (
    Array,
    Vector,
    add_quads,
    f32,
    gather_quads,
    join,
    prefetch,
    splat,
    u32,
    where,
)


def _codons(*codons: str) -> tuple[int, ...]:
    """As the newest six bits of a stripe's recent bases."""
    return tuple(sum("ACGT".index(letter) << 2 * at for at, letter in enumerate(codon)) for codon in codons)


_STARTS, _STOPS = _codons("ATG", "GTG"), _codons("TAA", "TAG", "TGA")
_REVERSE_STARTS, _REVERSE_STOPS = _codons("CAT", "CAC"), _codons("TTA", "CTA", "TCA")
_FORWARD, _REVERSE, _BETWEEN = 0, 3, 6  # the first states of each kind in an eight
# On the forward strand and on the reverse, which reads a codon backwards.
FIRST_POSITION, WOBBLE_POSITION = (_FORWARD, _REVERSE + 2), (_FORWARD + 2, _REVERSE)


class FrameTable(NamedTuple):
    order: int
    start: int  # of its counts, which are [context, base, state]
    pseudocount: float


class Frames(NamedTuple):
    states: int
    switch: float  # the chance at each base of a jump to any state
    gene_start: float  # the chance that a gene begins at an ATG outside genes; 0 ignores starts and stops
    tables: tuple[FrameTable, ...]
    entries: Array  # uint32 [table] rows
    belief: Array  # float32 [state] rows: P(state | past)
    joint: Array  # float32 [four states, base] quads: P(base, state) by the first table


def new_frames(recipe: Recipe, space: TableSpace) -> Frames:
    states = recipe.frame_states
    tables: list[FrameTable] = []
    for order, pseudocount in recipe.frame_orders:
        order = space.affordable_order(order) if tables else order
        start = space.shared(4 ** (order + 1) * states, recipe.frame_horizon)
        tables.append(FrameTable(order, start, fixed(pseudocount)))
    entries, joint = rows(len(tables), u32), rows((states, 4), f32)
    return Frames(
        fixed(states),
        fixed(recipe.frame_switch),
        fixed(recipe.gene_start),
        tuple(tables),
        entries,
        rows(states, f32),
        joint,
    )


def frame_counts(frames: Frames, tables: Array) -> Array:
    """A view of the first table."""
    order, start, _ = frames.tables[0]
    return tables[start : start + 4 ** (order + 1) * frames.states].reshape(-1, 4, frames.states)


@kernel
def locate_frame_counts(frames: Frames, tables: Array, stripes: Stripes) -> None:
    for table in range(len(frames.tables)):
        context = get(stripes.recent, 0) >> 32 - 2 * frames.tables[table].order
        entry = context * (4 * frames.states) + frames.tables[table].start
        put(frames.entries, table, entry)
        if frames.tables[table].order > 4:
            for line in range(0, 4 * frames.states, 16):
                prefetch(tables, entry + line)


@kernel
def predict_from_frames(frames: Frames, tables: Array, opinions: Array, first: int) -> None:
    """Write each table's P(base) to the quads of `opinions` from number `first`."""
    states = frames.states
    for table in range(len(frames.tables)):
        entry, prior = get(frames.entries, table), frames.tables[table].pseudocount
        prediction = splat(f32(0), QUAD)
        for state in range(0, states, 4):
            # Each of these quads is one base in four states.
            a = gather_quads(tables, entry, state) + prior
            c = gather_quads(tables, entry, state + states) + prior
            g = gather_quads(tables, entry, state + 2 * states) + prior
            t = gather_quads(tables, entry, state + 3 * states) + prior
            scale = get_quad(frames.belief, state) / ((a + c) + (g + t))
            a, c, g, t = a * scale, c * scale, g * scale, t * scale
            prediction += quad(quad_sum(a), quad_sum(c), quad_sum(g), quad_sum(t))
            if table == 0:
                put(frames.joint, 4 * state, join(join(a, c), join(g, t)))
        put(opinions, 4 * (first + table), prediction)


@kernel
def update_frames(frames: Frames, tables: Array, prediction: Vector, base: Vector, weight: Vector) -> None:
    states, scale = frames.states, 1 / pick(prediction, base)
    for state in range(0, states, 4):
        at, odd = 4 * state, base & 1 != 0
        a_or_c = where(odd, get_quad(frames.joint, at + 4), get_quad(frames.joint, at))
        g_or_t = where(odd, get_quad(frames.joint, at + 12), get_quad(frames.joint, at + 8))
        posterior = where(base & 2 != 0, g_or_t, a_or_c) * scale
        put(frames.belief, state, posterior * (1 - frames.switch) + frames.switch / states)
        for table in range(len(frames.tables)):
            add_quads(tables, get(frames.entries, table) + base * states, state, posterior * weight)
    for eight in range(0, states, 8):
        for codon in (eight + _FORWARD, eight + _REVERSE):
            first, second, third, _ = split(get_quad(frames.belief, codon))
            put(frames.belief, codon, third)
            put(frames.belief, codon + 1, first)
            put(frames.belief, codon + 2, second)


@kernel
def belief_in(frames: Frames, position: tuple[int, int]) -> Vector:
    """The chance that the next base is at this position of a codon, on either strand."""
    belief = floats(0)
    for eight in range(0, frames.states, 8):
        belief += get(frames.belief, eight + position[0]) + get(frames.belief, eight + position[1])
    return belief


@kernel
def _is_any(codon: Vector, codons: tuple[int, ...]) -> Vector:
    return (codon == codons[0]) | (codon == codons[1]) | (codon == codons[2])


@kernel
def cross_gene_ends(frames: Frames, stripes: Stripes) -> None:
    """After a start or stop codon on either strand, move belief into genes and out of them."""
    if frames.gene_start == 0:
        return
    codon, belief = get(stripes.recent, 0) >> 26, frames.belief
    forward_in = where(
        codon == _STARTS[0],
        floats(frames.gene_start),
        where(codon == _STARTS[1], floats(frames.gene_start / 6), 0),
    )
    reverse_in = where(_is_any(codon, _REVERSE_STOPS), floats(frames.gene_start / 3), 0)
    forward_out = where(_is_any(codon, _STOPS), floats(0.9375), 0)
    reverse_out = where(
        codon == _REVERSE_STARTS[0], floats(0.1), where(codon == _REVERSE_STARTS[1], floats(0.015), 0)
    )
    leaving, between = floats(0), floats(0)
    for eight in range(0, frames.states, 8):
        leaving += get(belief, eight + _FORWARD) * forward_out + get(belief, eight + _REVERSE) * reverse_out
        between += get(belief, eight + _BETWEEN) + get(belief, eight + _BETWEEN + 1)
    share = 8 / frames.states
    for eight in range(0, frames.states, 8):
        for state, out, into in ((_FORWARD, forward_out, forward_in), (_REVERSE, reverse_out, reverse_in)):
            put(belief, eight + state, get(belief, eight + state) * (1 - out) + between * into * share)
        for state in range(eight + _BETWEEN, eight + 8):
            put(belief, state, get(belief, state) * (1 - forward_in - reverse_in) + leaving * (share / 2))
