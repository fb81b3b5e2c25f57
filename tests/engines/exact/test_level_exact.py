import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cdnazip.analysis.inputs import read
from cdnazip.engines.exact import MAX_QUADRATIC_BASES
from cdnazip.engines.table import engine_of
from cdnazip.errors import InputError

EXACT = engine_of(4)
ROOT = Path(__file__).parents[3]
GLOBIN = read(ROOT / "corpus/humhbb.gb").bases[33_000:42_000]  # two fetal genes, 5 kb apart
PINNED = "bfacd0850bd05b48f7d71ebe10fee5e44d66e64e268ab449ba128976d91e8827"


@pytest.mark.parametrize("length", [0, 1, 24, 25, 26, 512, 513, 9000])
def test_round_trip(length):
    np.testing.assert_array_equal(EXACT.decode(EXACT.encode(GLOBIN[:length]), length), GLOBIN[:length])


@pytest.mark.parametrize("unit", [[0], [0, 3], [1, 2, 2]])
def test_round_trip_of_a_run_with_a_surprise(unit):
    bases = np.resize(np.array(unit, np.uint8), 6000)
    bases[5000] ^= 1
    payload = EXACT.encode(bases)
    assert len(payload) < 40
    np.testing.assert_array_equal(EXACT.decode(payload, len(bases)), bases)


def test_a_reference_is_searched_on_both_strands():
    bases, done = 3 - GLOBIN[:3000][::-1], []
    payload = EXACT.encode(bases, reference=GLOBIN)
    assert len(payload) < 60
    np.testing.assert_array_equal(EXACT.decode(payload, 3000, reference=GLOBIN, progress=done.append), bases)
    assert sum(done) == 3000


def test_the_payload_is_as_long_as_the_measured_code():
    assert len(EXACT.encode(GLOBIN)) == pytest.approx(EXACT.code_length(GLOBIN) / 8, abs=5)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_format_is_frozen(threads):
    assert hashlib.sha256(EXACT.encode(GLOBIN, threads=threads)).hexdigest() == PINNED


def test_a_processor_without_vector_extensions_writes_the_same_bytes():
    script = (
        "import sys, numpy; from cdnazip.engines.table import engine_of;"
        "sys.stdout.buffer.write(engine_of(4).encode(numpy.frombuffer(sys.stdin.buffer.read(), 'u1')))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-c", script]
    payload = subprocess.check_output(command, input=GLOBIN.tobytes(), env=environment, cwd=ROOT)
    assert hashlib.sha256(payload).hexdigest() == PINNED


@pytest.mark.parametrize("payload", [b"", b"\xff" * 50, bytes(range(256))])
def test_any_payload_decodes_to_some_bases(payload):
    assert EXACT.decode(payload, 3000).max() <= 3


def test_too_many_bases_are_refused_in_both_directions():
    full = np.zeros(MAX_QUADRATIC_BASES, np.uint8)
    with pytest.raises(InputError, match="fast, default or best"):
        EXACT.encode(GLOBIN[:1], reference=full)
    with pytest.raises(InputError, match="1,000,000"):
        EXACT.decode(b"", 1 << 60)


def folded(lanes):
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


def in_lanes(values, lanes=None):
    lanes = np.zeros(8) if lanes is None else lanes
    for h, value in enumerate(values):
        lanes[h % 8] += value
    return lanes


def specified_probabilities(text):
    """The steps of "Level exact" in docs/paper.md, and nothing from the package."""
    windows = range(2, 25, 2)
    by_window = {w: np.zeros(8) for w in windows}
    by_distance = {(w, f): np.zeros(w + 1) for w in windows for f in range(w + 1)}
    candidates = np.empty((0, 25), np.uint8)
    for n, base in enumerate(text):
        c = 1 / 1024 + 4 / (4 + n)
        mass = {w: folded(by_window[w]) + c for w in windows}
        whole, terms, lanes = np.cumsum(list(mass.values()))[-1], {}, np.zeros((4, 8))
        for w in windows:
            counts = np.zeros((4, w + 1))
            if len(candidates):
                np.add.at(
                    counts,
                    (candidates[:, -1], (candidates[:, -1 - w : -1] != text[n - w : n]).sum(axis=1)),
                    1,
                )
            f = min([w, *np.flatnonzero(counts.sum(axis=0))])
            opinions = ((counts + c) * (1 / (counts.sum(axis=0) + 4 * c))).astype(np.float32)
            flattened = (by_distance[w, f] + c) * (np.arange(w + 1) >= f)
            terms[w, f] = flattened * (mass[w] / (whole * folded(in_lanes(flattened)))) * opinions
            for each in range(4):
                in_lanes(terms[w, f][each], lanes[each])
        probabilities = folded(lanes.T)
        yield probabilities[base]
        for (w, f), term in terms.items():
            shares = term[base] * (1 / probabilities[base])
            by_distance[w, f] = by_distance[w, f] * (125 / 128) + shares
            by_window[w] = in_lanes(shares, np.full(8, folded(by_window[w]) / 16))
        if n >= 24:
            stretch = text[n - 24 : n + 1]
            candidates = np.vstack([candidates, stretch, 3 - stretch[::-1]])


def test_the_model_follows_its_specification_to_the_last_bit():
    text = np.concatenate([GLOBIN[:150], GLOBIN[:100]])
    expected = -np.log2(list(specified_probabilities(text)))
    np.testing.assert_array_equal(EXACT.code_lengths(text), expected)
