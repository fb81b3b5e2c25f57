"""The kernels' decoder and encoder against constriction's own."""

import numpy as np
import pytest

from cdnazip.engines import coder
from cdnazip.engines.coder import WHOLE, Encoder, code_bases, decoder
from cdnazip.engines.encoders import ConstrictionEncoder, TwinEncoder, as_symbols

constriction = pytest.importorskip("constriction")


@pytest.fixture(params=[ConstrictionEncoder, TwinEncoder], autouse=True)
def either_encoder(request, monkeypatch):
    monkeypatch.setattr(coder, "encoder_class", lambda: request.param)


def random_cuts(random, count, sharpness):
    weights = random.random((4, count)) ** sharpness + 1e-300
    cuts = np.cumsum(np.vstack([np.zeros(count), weights]), axis=0)
    return np.ascontiguousarray((cuts / cuts[-1] * WHOLE).round(), np.uint32)


def intervals(cuts, bases):
    """The slow twin of the packing: each symbol's start and width."""
    low, width = 0, WHOLE
    for column, base in enumerate(bases.tolist()):
        start, end = (int(cuts[each, column]) * (width - 4) // WHOLE + each for each in (base, base + 1))
        low, width = low + start, end - start
        if width < 1 << 13 or column == len(bases) - 1:
            yield low, width
            low, width = 0, WHOLE


def encode(cuts, bases):
    encoder = Encoder(len(bases))
    code_bases(encoder.state, cuts, bases, len(bases))
    symbols, weights = as_symbols(encoder.state.intervals[: len(list(intervals(cuts, bases)))])
    return encoder.finish(), weights, symbols


def decode(payload, cuts):
    bases = np.empty(cuts.shape[1], np.uint8)
    code_bases(decoder(payload), cuts, bases, len(bases))
    return bases


def words_of(payload):
    return np.frombuffer(payload + bytes(8 - len(payload) % 4), ">u4").astype(np.uint32)


@pytest.mark.parametrize("sharpness", [0, 1, 8, 200])
def test_both_decoders_read_what_was_written(sharpness):
    """The bases ignore the probabilities, so at high sharpness most have probability zero."""
    random = np.random.default_rng(sharpness)
    cuts, bases = random_cuts(random, 5000, sharpness), random.integers(0, 4, 5000).astype(np.uint8)
    payload, weights, symbols = encode(cuts, bases)
    assert (decode(payload, cuts) == bases).all()

    expected = list(intervals(cuts, bases))
    assert [(sum(w[:s] + 1), w[s] + 1) for w, s in zip(weights, symbols, strict=True)] == expected
    family = constriction.stream.model.Categorical(perfect=False)
    assert (
        constriction.stream.queue.RangeDecoder(words_of(payload)).decode(family, weights) == symbols
    ).all()


@pytest.mark.parametrize("words", [[1 << 31] + [0] * 300, [(1 << 31) - 1] + [2**32 - 1] * 300, [0] * 300])
def test_carries_through_long_runs_of_words(words):
    """Decoding these keeps the range astride a word boundary, so encoding must hold back a carry."""
    cuts = random_cuts(np.random.default_rng(0), 3000, 1)
    bases = decode(np.array(words, ">u4").tobytes(), cuts)
    payload, _, _ = encode(cuts, bases)
    assert (decode(payload, cuts) == bases).all()
    assert set(words_of(payload)[1:100].tolist()) <= {0, 2**32 - 1}


def test_output_words_are_pinned():
    cuts = np.tile(np.array([[0], [1000], [WHOLE // 3], [WHOLE // 2], [WHOLE]], np.uint32), 24)
    assert encode(cuts, np.array([3, 1, 2, 0, 3, 3] * 4, np.uint8))[0].hex() == "8e3a4ae396a870637dc6ae3d"


def test_size_is_the_code_length():
    random = np.random.default_rng(1)
    cuts = random_cuts(random, 100_000, 3)
    bases = (random.integers(0, WHOLE, 100_000) >= cuts[1:4]).sum(axis=0).astype(np.uint8)
    bits = -np.log2(np.diff(cuts.astype(float), axis=0)[bases, np.arange(len(bases))] / WHOLE).sum()
    assert 8 * len(encode(cuts, bases)[0]) == pytest.approx(bits, rel=1e-3)
