"""Nothing is written by wrong machine code, or under arithmetic that a decoder would not share."""

import contextlib
import ctypes
import ctypes.util
import platform

import numpy as np
import pytest
import xxhash

import cdnazip
from cdnazip.engines.known_answer import KnownAnswer
from cdnazip.engines.seeded import payload, state
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import cut_into_stripes
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.errors import CdnazipError
from tests.archive import samples

LEVELS = ["fast", "default", "best", "exact"]
# Bits of MXCSR, which is the last word of the C library's fenv_t.
DOWN, UP, TOWARD_ZERO, FLUSH_RESULTS, FLUSH_OPERANDS, UNDERFLOWED = 0x2000, 0x4000, 0x6000, 0x8000, 0x40, 0x10
_FLAGS = 0x3F


@contextlib.contextmanager
def arithmetic(bits):
    """Sets `bits` for a while. Yields a function that reads the register."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        pytest.skip("sets the floating-point mode of x86-64 Linux")
    libm = ctypes.CDLL(ctypes.util.find_library("m"))

    def environment():
        libm.fegetenv(words := (ctypes.c_uint32 * 8)())
        return words

    usual, changed = environment(), environment()
    changed[7] = usual[7] & ~_FLAGS | bits
    libm.fesetenv(changed)
    try:
        yield lambda: environment()[7]
    finally:
        libm.fesetenv(usual)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("rounding", [DOWN, UP, TOWARD_ZERO])
def test_another_rounding_mode_is_refused_even_after_a_good_run(level, rounding):
    cdnazip.compress(samples.LAMBDA[:500], level=level)
    with arithmetic(rounding), pytest.raises(CdnazipError, match="rounding mode"):
        cdnazip.compress(samples.LAMBDA[:500], level=level)


@pytest.mark.parametrize("flushing", [FLUSH_RESULTS, FLUSH_OPERANDS])
def test_flush_to_zero_is_refused_or_has_the_answer_computed_again(flushing):
    runs, digest = [], xxhash.xxh3_64_hexdigest(b"42")
    strict = KnownAnswer("one", lambda: b"42", digest)
    tolerant = KnownAnswer("another", lambda: runs.append(1) or b"42", digest, may_flush=True)
    for answer in (strict, tolerant, tolerant):
        answer.check()
    assert len(runs) == 1
    with arithmetic(flushing):
        tolerant.check()
        with pytest.raises(CdnazipError, match="flush-to-zero"):
            strict.check()
    assert len(runs) == 2


@pytest.mark.parametrize("level", LEVELS)
def test_flush_to_zero_changes_no_archive(level):
    size = 3000 if level == "exact" else 100_000
    for content in [b"A" * size, (samples.LAMBDA[:171] * 600)[:size], samples.fastq(20)]:
        usual = cdnazip.compress(content, level=level)
        with arithmetic(FLUSH_RESULTS | FLUSH_OPERANDS):
            assert cdnazip.compress(content, level=level) == usual


@pytest.mark.parametrize("recipe", [2, 3])
def test_a_tandem_repeat_underflows_and_leaves_the_same_model_either_way(recipe):
    bases, states = np.resize(np.random.default_rng(0).integers(0, 4, 171).astype(np.uint8), 200_000), []
    for mode in (0, FLUSH_RESULTS | FLUSH_OPERANDS):
        model = state.Model(payload.RECIPES[recipe], len(bases), 1)
        go = Run(model, Mode(), bases, MARGIN, cut_into_stripes(len(bases), 16)).stepper()
        with arithmetic(mode) as register:  # around the kernel alone, since numpy clears the flags
            go(len(bases) // 16)
            assert register() & UNDERFLOWED
        states.append([each.tobytes() for each in (model.weights, model.groups[0].mixer.network.squares)])
    assert states[0] == states[1]


@pytest.mark.parametrize("recipe", [1, 2, 3])
def test_an_engine_that_computes_something_else_writes_nothing(recipe, monkeypatch, tmp_path):
    right = state.trained_start(payload.RECIPES[recipe])
    wrong = right._replace(frame_prior=np.nextafter(right.frame_prior, np.float32(1)))
    monkeypatch.setattr(state, "trained_start", lambda _: wrong)
    monkeypatch.setattr(payload._KNOWN_ANSWERS[recipe], "_passed", set())
    (source := tmp_path / "lambda.fa").write_bytes(samples.LAMBDA_FASTA)
    with pytest.raises(CdnazipError, match="self-test"):
        cdnazip.compress_file(source, level=LEVELS[recipe - 1], verify=True)
    assert list(tmp_path.iterdir()) == [source]
