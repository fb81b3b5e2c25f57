import numpy as np
import pytest

from cdnazip.engines import decisions
from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import DecisionEncoder, code_bit, code_number, fresh_counters
from cdnazip.errors import CdnazipError
from cdnazip.kernels.jit import kernel


@kernel
def code_all(coder, chances, answers, counters, numbers):
    for at in range(len(chances)):
        answers[at] = code_bit(coder, chances[at], answers[at])
    for at in range(len(numbers)):
        numbers[at] = code_number(coder, counters, 0, numbers[at])


def encode(chances, answers, numbers, capacity=1 << 17):
    encoder = DecisionEncoder(capacity)
    code_all(encoder.state, chances, answers, fresh_counters(decisions.NUMBER), numbers)
    return encoder.finish()


@pytest.mark.parametrize("count", [0, 1, 2, 30, 5000])
def test_any_decisions_and_numbers_come_back(count):
    random = np.random.default_rng(count)
    chances = random.choice(np.array([0, 1e-7, 0.01, 0.5, 0.9, 1], np.float32), count)
    answers = random.integers(0, 2, count)
    numbers = random.integers(0, 2**48 - 1, count) >> random.integers(0, 49, count)
    found = np.zeros((2, count), np.int64)
    payload = encode(chances, answers, numbers)
    code_all(decoder(payload), chances, found[0], fresh_counters(decisions.NUMBER), found[1])
    assert (found == [answers, numbers]).all()


def test_decisions_cost_their_entropy():
    random = np.random.default_rng(0)
    chances = random.beta(0.1, 1, 200_000).astype(np.float32)
    answers = (random.random(len(chances)) < chances).astype(np.int64)
    ideal = -np.log2(np.where(answers, chances, 1 - chances)).sum() / 8
    assert len(encode(chances, answers, np.zeros(0, np.int64))) == pytest.approx(ideal, rel=0.001)


def test_an_overfull_encoder_says_so():
    with pytest.raises(CdnazipError, match="room"):
        encode(np.full(999, 0.5, np.float32), np.ones(999, np.int64), np.zeros(0, np.int64), capacity=8)
