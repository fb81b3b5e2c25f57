"""Variables, calls and loops, which the compiler lowers itself, against the same functions run by Python."""

import gc

import numpy as np
import pytest

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import load, total, unrolled


@kernel
def _rotate(count):
    a, b, c, before = 1, 2, 3, 0
    for turn in range(count):
        before = a
        a, b, c = b, c, a
        if turn % 3 == 1:
            a, b = b, a
            continue
        if turn > 6:
            break
        c += before
    return ((a * 100 + b) * 100 + c) * 100 + before


@kernel
def _widen(count):
    value = 0
    while count > 0:
        value, count = value + 0.5 if count % 2 else value + 1, count - 1
    if value > 2:
        late = value**2
    return late if value > 2 else value


@kernel
def _skip(count):
    result = 0
    for outer in unrolled(range(5)):
        if outer == count:
            continue
        for inner in range(count):
            result += outer * inner
    return result


@pytest.mark.parametrize("function", [_rotate, _widen, _skip])
def test_variables_hold_what_they_do_in_python(function, monkeypatch):
    compiled = [function(count) for count in range(10)]
    monkeypatch.setitem(globals(), "unrolled", iter)
    assert compiled == [function.function(count) for count in range(10)]


@kernel
def _sum_of_first(values, width, start=1):
    return total(load(values, start, width))


@kernel
def _apply(function, values):
    return function(values, 2) * 1000 + function(values, start=0, width=8)


def test_constants_that_decide_a_type_reach_a_callee_by_any_route():
    assert kernel(lambda values: _apply(_sum_of_first, values))(np.arange(10)) == 3028


@kernel
def _pick(index):
    return (10, 20, 30)[index]


def test_an_exception_in_a_callee_ends_the_call():
    @kernel
    def outer(out, index):
        out[0] = _pick(index)

    out = np.zeros(1, np.int64)
    outer(out, 2)
    with pytest.raises(RuntimeError, match="outer raised"):
        outer(out, 3)
    assert out[0] == 30


def test_a_mistyped_kernel_is_refused_and_leaves_the_collector_as_it_was():
    thresholds = gc.get_threshold()
    with pytest.raises(Exception, match="load"):
        kernel(lambda values, width: _sum_of_first(values, width))(np.arange(10), 4)
    assert gc.get_threshold() == thresholds
