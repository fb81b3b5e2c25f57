"""Each part of the model against a slow, obvious twin, in the state that a real gene leaves it in."""

import numpy as np
import pytest

import cdnazip.engines.seeded.pool as fields
from cdnazip.analysis.inputs import read
from cdnazip.engines.seeded.experts import accumulate_expectations, flattening, mix_hamming_experts
from cdnazip.engines.seeded.frames import (
    frame_counts,
    locate_frame_counts,
    predict_from_frames,
    update_frames,
)
from cdnazip.engines.seeded.mixer import refine, train_mixer
from cdnazip.engines.seeded.network import forward
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.state import Model
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import cut_into_stripes
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.engines.seeded.votes import count_votes
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import floats, get, get_quad, put, rows

STEPS = 3008
LANES = range(16)
NEXT = np.arange(16, dtype=np.uint32) % 4


@pytest.fixture(scope="module")
def gene(corpus_folder):
    return read(corpus_folder / "humhbb.gb").bases


@pytest.fixture
def group(gene):
    return group_after_reading(gene, RECIPES[2])


def group_after_reading(gene, recipe):
    model = Model(recipe, len(gene), 1)
    Run(model, Mode(), gene, MARGIN, cut_into_stripes(len(gene), 16)).stepper()(STEPS)
    return model.groups[0]


def test_the_text_holds_both_strands_of_what_was_read(gene, group):
    text = (group.text.packed[: group.text.half // 2, None] >> np.arange(0, 8, 2) & 3).ravel()
    for start in group.stripes.start[0]:
        read = gene[start - MARGIN :][:STEPS]
        assert (text[start:][:STEPS] == read).all()
        assert (text[::-1][start:][:STEPS] == 3 - read).all()


def test_every_index_entry_carries_the_bases_before_its_seed(group):
    text = (group.text.packed[:, None] >> np.arange(0, 8, 2) & 3).ravel()
    positions, checks = group.kmers.buckets[:, :8].ravel(), group.kmers.buckets[:, 8:].ravel()
    positions, checks = positions[positions > 0], checks[positions > 0]
    seed = group.kmers.seeds[0]
    assert len(positions) > 0.9 * 2 * 16 * STEPS / seed.insert_period
    before = text[positions[:, None] - 32 + seed.check_shift // 2 + np.arange(16)]
    assert ((before << np.arange(0, 32, 2)).sum(axis=1) == checks).all()


def test_a_match_remembers_its_mismatches(gene, group):
    compared = 0
    for slot, lane in np.ndindex(group.pool.slots, 16):
        match, here = group.pool.matches[slot, :, lane], int(group.stripes.start[0, lane]) + STEPS - MARGIN
        lag = -int(match[fields.DIAGONAL]) % 2**32
        if 32 < lag < STEPS - 64 and match[fields.GAP].view("f4") < 1e-3:
            differences = gene[here - 32 : here] ^ gene[here - lag - 32 : here - lag]
            assert match[fields.MISSES] == (differences != 0) @ 2 ** np.arange(32)
            assert match[fields.TRANSVERSIONS] == (differences & 1) @ 2 ** np.arange(32)
            compared += 1
    assert compared >= 5


@kernel
def _experts_step(group, background, base, out):
    mixture = mix_hamming_experts(group.experts, group.pool, group.tables, get_quad(background, 0), 5000)
    put(out, 0, mixture)
    accumulate_expectations(
        group.experts, group.tables, mixture, get_quad(background, 0), get(base, 0), floats(1)
    )


def test_the_mixture_is_equation_5_and_learns_by_equations_6_and_8(gene):
    group = group_after_reading(gene, RECIPES[1])  # which has two windows
    background = np.tile(np.array([[0.1], [0.2], [0.3], [0.4]], "f4"), 16)
    windows = slice(group.experts.window_table, group.experts.window_table + 2)
    group.tables[windows] = 1, 4
    before, mixture, flat = group.tables.astype(float), rows(4, "f4"), flattening.function(5000)
    expected, window_weights = before.copy(), (before[windows] + flat) / (before[windows] + flat).sum()
    _experts_step(group, background, NEXT, mixture)
    for lane in LANES:
        matches, entries, joint = group.pool.matches[:-1, :, lane], [], []
        for (width, memory, band, table), window_weight in zip(
            group.experts.windows, window_weights, strict=True
        ):
            beyond = np.bitwise_count(matches[:, fields.MISSES] >> 32 - width).astype(int)
            beyond += (matches[:, fields.RATE].view("f4") * memory).astype(int)
            entries.append(table + 4 * beyond.min() + np.arange(4))
            beyond -= beyond.min()
            bands = beyond == 0, (beyond > 0) & (beyond <= band), (beyond > band) & (beyond <= 3 * band)
            counts = [np.bincount(matches[each, fields.UPCOMING] & 3, minlength=4) for each in bands]
            experts = np.array([each + 2**-14 * background[:, 0] for each in counts] + [background[:, 0]])
            weights = (before[entries[-1]] + flat) / (before[entries[-1]] + flat).sum() * window_weight
            joint.append(experts / experts.sum(axis=1, keepdims=True) * weights[:, None])
        np.testing.assert_allclose(mixture[:, lane], np.sum(joint, axis=(0, 1)), rtol=1e-5)
        shares = np.array(joint)[:, :, NEXT[lane]]  # [window, expert]
        expected[np.array(entries)] += shares / shares.sum()
        expected[windows] += shares.sum(axis=1) / shares.sum()
    np.testing.assert_allclose(group.tables, expected, rtol=1e-5)


@kernel
def _frames_step(group, base, out):
    locate_frame_counts(group.frames, group.tables, group.stripes)
    predict_from_frames(group.frames, group.tables, out, 0)
    update_frames(group.frames, group.tables, get_quad(out, 0), get(base, 0), floats(1))


def test_the_frames_follow_the_forward_algorithm(gene, group):
    frames, prediction = group.frames, rows(4, "f4")
    ((order, _, pseudocount),) = frames.tables
    counts, belief = frame_counts(frames, group.tables).astype(float), frames.belief.copy()
    emissions = (counts + pseudocount) / (counts + pseudocount).sum(axis=1, keepdims=True)
    _frames_step(group, NEXT, prediction)
    for lane in LANES:
        here = group.stripes.start[0, lane] + STEPS - MARGIN
        context = int(gene[here - order : here] @ 4 ** np.arange(order))
        joint = emissions[context] * belief[:, lane]
        posterior = joint[NEXT[lane]] / joint[NEXT[lane]].sum()
        counts[context, NEXT[lane]] += posterior
        moved = posterior[[2, 0, 1, 5, 3, 4, 6, 7]] * (1 - frames.switch) + frames.switch / 8
        np.testing.assert_allclose(prediction[:, lane], joint.sum(axis=1), rtol=1e-5)
        np.testing.assert_allclose(frames.belief[:, lane], moved, rtol=1e-5)
    np.testing.assert_allclose(frame_counts(frames, group.tables), counts, rtol=1e-5)


def test_the_network_is_a_product_of_matrices(group):
    network = group.mixer.network
    forward(network)
    units = network.units[: network.layers[0].inputs]
    for layer in network.layers:
        weights = network.weights[layer.start :][: layer.inputs * layer.stride].reshape(layer.inputs, -1)
        units = weights[:, : layer.outputs].T @ units
        if layer is not network.layers[-1]:
            units = np.where(units > 0, units, units / 16)
            units[0] = 1
        np.testing.assert_allclose(network.units[layer.target :][: layer.outputs], units, atol=1e-4)


@kernel
def _mixer_step(group, base, out, training):
    count_votes(group.votes, group.pool, group.mixer.network.weights, group.mixer.opinions)
    put(out, 0, refine(group.mixer, group.votes, group.frames, group.stripes))
    if training:
        train_mixer(group.mixer, group.votes, group.pool, get(base, 0), floats(1))


def test_the_gradients_are_those_of_the_code_length(group):
    network, prediction = group.mixer.network, rows(4, "f4")
    network.gradients[:], group.mixer.gradient_steps[0] = 0, 0
    _mixer_step(group, NEXT, prediction, True)
    measured = np.zeros_like(network.weights)
    for at, weight in enumerate(network.weights.copy()):
        for sign in (1, -1):
            network.weights[at] = weight + sign * 0.002
            _mixer_step(group, NEXT, prediction, False)
            measured[at] -= sign * np.log2(prediction[NEXT, LANES].astype(float)).sum() / 0.004
        network.weights[at] = weight
    # The forward pass uses rough logarithms and the backward pass true ones, so they agree only nearly.
    for part in (slice(0, 16), slice(16, None)):
        error = np.linalg.norm(network.gradients[part] - measured[part])
        assert error < 0.25 * np.linalg.norm(measured[part])
