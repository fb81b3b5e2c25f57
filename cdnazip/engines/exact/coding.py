"""`--level exact`: the paper's online model feeding the range coder. docs/paper.md specifies it."""

import numpy as np

from cdnazip.engines.coder import WHOLE, Coder, Encoder, code_bases, decoder
from cdnazip.engines.exact.limits import check_quadratic_length
from cdnazip.engines.exact.metrics import Metric
from cdnazip.engines.exact.online import (
    CHUNK,
    Model,
    after_reference,
    learn_base,
    new_model,
    predict_base,
    tallies_in_order,
)
from cdnazip.engines.exact.search import (
    LANES,
    Library,
    Workspace,
    add_matches,
    empty_library,
    shelve,
    workspace,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i32, i64, splat, store
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases


def encode_exact(
    bases: Bases,
    metric: Metric,
    *,
    reference: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> bytes:
    text = after_reference(bases, reference)
    model, encoder, cuts = new_model(metric, fades=True), Encoder(CHUNK), _new_cuts()
    for first, tallies in tallies_in_order(metric, text, len(text) - len(bases), threads):
        _encode(model, encoder.state, cuts, tallies, text[first:])
        encoder.drain()
        if progress:
            progress(len(tallies))
    return encoder.finish()


def decode_exact(
    payload: bytes | memoryview,
    count: int,
    metric: Metric,
    *,
    reference: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Bases:
    """Each search needs the base before it, so this takes one thread whatever `threads` allows."""
    check_quadratic_length(count, reference)
    text = after_reference(np.zeros(count, np.uint8), reference)
    start = len(text) - count
    # A base follows a candidate only where the text has it or its complement.
    library = empty_library(metric, text, np.full(4, len(text)))
    shelve(library, 0, start)
    model, coder, cuts = new_model(metric, fades=True), decoder(payload), _new_cuts()
    work, earlier = workspace(library), np.zeros((1, 1, 2), np.int64)
    tallies = np.zeros((1, 4, library.starts[-1]), np.int32)
    for first in range(start, len(text), CHUNK):
        targets = np.arange(first, min(first + CHUNK, len(text)))
        _decode(model, coder, cuts, library, work, targets, earlier, tallies)
        if progress:
            progress(len(targets))
    return text[start:]


def _new_cuts() -> Array:
    return np.array([[0], [0], [0], [0], [WHOLE]], np.uint32)


@kernel
def _code_base(model: Model, coder: Coder, cuts: Array, matches: Array, base: Array) -> None:
    """Encode `base[0]`, or decode into it."""
    predict_base(model, matches)
    odds = model.probabilities
    scale, below = WHOLE / (odds[0] + odds[1] + odds[2] + odds[3]), 0.0
    for each in range(3):
        below += odds[each]
        cuts[each + 1, 0] = i64(below * scale)
    code_bases(coder, cuts, base, 1)
    learn_base(model, base[0])


@kernel
def _encode(model: Model, coder: Coder, cuts: Array, tallies: Array, bases: Array) -> None:
    for each in range(len(tallies)):
        _code_base(model, coder, cuts, tallies[each], bases[each:])


@kernel
def _decode(
    model: Model,
    coder: Coder,
    cuts: Array,
    library: Library,
    work: Workspace,
    targets: Array,
    earlier: Array,
    tallies: Array,
) -> None:
    for each in range(len(targets)):
        position = targets[each]
        for at in range(0, tallies.size, LANES):
            store(tallies, at, splat(i32(0), LANES))
        earlier[0, 0, 1] = position
        add_matches(library, work, targets[each : each + 1], earlier, tallies)
        _code_base(model, coder, cuts, tallies[0], library.text[position:])
        shelve(library, position, position + 1)
