"""The vector primitives and the functions of a row, against numpy."""

import os
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest

from cdnazip.kernels import lanes, simd
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import get, get_quad, put

random = np.random.default_rng(0)


@kernel
def _move_quads(table, indices, amounts, gathered):
    put(gathered, 0, simd.gather_quads(table, get(indices, 0), 3))
    simd.add_quads(table, get(indices, 0), 3, get_quad(amounts, 0))


def test_quads_are_gathered_and_added_even_where_lanes_collide():
    table, amounts = random.integers(0, 99, 40).astype("f4"), random.integers(0, 99, (4, 16)).astype("f4")
    indices, gathered = random.integers(0, 8, 16).astype("u4") * 4, np.zeros((4, 16), "f4")
    places, expected = indices + 3 + np.arange(4)[:, None], table.copy()
    before = expected[places]
    np.add.at(expected, places, amounts)
    _move_quads(table, indices, amounts, gathered)
    assert (gathered == before).all()
    assert (table == expected).all()


@kernel
def _bit_tricks(values, out):
    row = get(values, 0)
    put(out, 0, simd.popcount(row))
    put(out, 1, simd.leading_zeros(row))
    put(out, 2, simd.where(row > 1 << 31, row >> 3, 0 - row))
    simd.scatter(out, 63 - lanes.lane_numbers(), simd.gather(values, 15 - lanes.lane_numbers(), simd.u32))
    return simd.mask_bits(row & 1 == 1)


def test_integer_operations():
    values, out = random.integers(0, 2**32, 16).astype("u4"), np.zeros((4, 16), "u4")
    values[:2] = 0, 2**32 - 1
    odd = _bit_tricks(values, out)
    plain = values.tolist()
    assert odd == sum((value & 1) << at for at, value in enumerate(plain))
    assert out.tolist() == [
        [value.bit_count() for value in plain],
        [32 - value.bit_length() for value in plain],
        [value >> 3 if value > 1 << 31 else -value % 2**32 for value in plain],
        plain,
    ]


@kernel
def _relabel(quad, bases, out):
    put(out, 0, lanes.relabel(get_quad(quad, 0), get(bases, 0)))


def test_relabel():
    quad, bases, out = (
        random.random((4, 16), "f4"),
        random.integers(0, 4, 16).astype("u4"),
        np.zeros((4, 16), "f4"),
    )
    _relabel(quad, bases, out)
    assert (out == quad[np.arange(4)[:, None] ^ bases, np.arange(16)]).all()


@kernel
def _logarithms(values, out):
    for row in range(len(values)):
        put(out[0], row, lanes.code_length(get(values, row)))
        put(out[1], row, lanes.log2(get(values, row)))
        put(out[2], row, lanes.exp2(get(values, row) * -30))


def test_logarithms_are_as_accurate_as_they_say():
    values = np.r_[2 ** -(random.random(800) * 30), 1 - 10 ** -(random.random(800) * 6)].astype("f4")
    out = np.zeros((3, 1600), "f4")
    _logarithms(values.reshape(-1, 16), out)
    exact = np.log2(values.astype(float))
    np.testing.assert_allclose(out[0], -exact, rtol=2e-5)
    np.testing.assert_allclose(out[1], exact, atol=0.01)
    np.testing.assert_allclose(out[2], 2 ** (values * -30.0), rtol=0.004)


@kernel
def _count_bits(values, out):
    """Each shift leaves bits known to be zero, for which AVX2 has a shorter form."""
    for at in range(len(values)):
        row = get(values, at)
        put(out[0], at, simd.leading_zeros(row))
        for number in simd.unrolled(range(32)):
            put(out[1 + number], at, simd.popcount(row >> number))


def test_bits_are_counted_at_every_length():
    edges = [(2**length - less) % 2**32 for length in range(1, 33) for less in (0, 1, 2, 2**length >> 8)]
    values = np.r_[edges, random.integers(0, 2**32, 384) >> random.integers(0, 32, 384)].astype("u4")
    out = np.zeros((33, len(values)), "u4")
    _count_bits(values.reshape(-1, 16), out)
    assert out[0].tolist() == [32 - value.bit_length() for value in values.tolist()]
    assert (out[1:] == np.bitwise_count(values >> np.arange(32, dtype="u4")[:, None])).all()


@kernel
def _use_masks(values, letters, flag, out):
    row = get(values, 0)
    mask = (row > 7) & (simd.load(letters, 0, 16) == 1) ^ (flag != 0)
    put(out, 0, simd.convert(mask, simd.u32))
    put(out, 1, simd.where(mask | (row == 0), row, 0))
    put(out, 2, simd.convert(simd.where(mask, simd.convert(row, simd.u64) << 32, 3 << 32) >> 32, simd.u32))
    put(out, 3, simd.where(mask, lanes.quarters(), 9))
    return simd.lane(mask, 5)


@pytest.mark.parametrize("flag", [False, True])
def test_masks_combine_and_choose_across_widths(flag):
    row, letters, out = (
        np.arange(16, dtype="u4"),
        random.integers(0, 2, 16).astype("u1"),
        np.zeros((7, 16), "u4"),
    )
    mask = (row > 7) & (letters == 1) ^ flag
    assert _use_masks(row, letters, flag, out) == mask[5]
    expected = [mask, row * mask, np.where(mask, row, 3), *np.where(mask, np.arange(4)[:, None], 9)]
    assert (out == expected).all()


@pytest.mark.skipif(not llvm.get_host_cpu_features().get("avx512f"), reason="the other tests were these")
def test_the_same_holds_with_avx2_alone():
    environment = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not avx2"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
