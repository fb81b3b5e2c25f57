"""The state that encoder and decoder share, from one piece to the next."""

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.walks.departure import grown_predictor, new_predictor
from cdnazip.engines.walks.effort import EFFORTS
from cdnazip.engines.walks.graph import Graph, edges_in, empty_graph, grown_graph, is_full
from cdnazip.engines.walks.growth import with_room
from cdnazip.engines.walks.novelty import new_novelty
from cdnazip.engines.walks.samples import MOST_SAMPLES, PRESENT, grown_samples, no_samples
from cdnazip.engines.walks.search.relatives import scratch_size
from cdnazip.engines.walks.spelling import Route
from cdnazip.engines.walks.walk import (
    BATCH_SIZE,
    NEW_TEXT,
    ORDER,
    RECORD_COLUMNS,
    SYMBOLS,
    Model,
    Walks,
    code_walks,
    new_registers,
)
from cdnazip.errors import ArchiveError, CdnazipError
from cdnazip.kernels.simd import Array
from cdnazip.sequence.packed import MARGIN

_LONGEST_TEXT = 1 << 40  # far short of the ghost strand
_MOST_NEW_EDGES = 1 << 28  # in a piece, so that half-edges and rows of stops fit in 31 bits


def _new_model(text_end: int) -> Model:
    return Model(empty_graph(), no_samples(), new_predictor(), new_novelty(text_end), *new_registers())


class WalkCoder:
    """It may decode some pieces and then encode more. After an error it is of no further use."""

    def __init__(self, text_end: int, level: str = "default") -> None:
        """`text_end` is the place after the reference. The level affects only an encoder's choices."""
        self._model, self._text_end, self._effort = _new_model(text_end), text_end, EFFORTS[level]
        self._marks = np.zeros(1, np.int32)

    @property
    def graph(self) -> Graph:
        return self._model.graph

    def encode(self, walks: Walks) -> tuple[tuple[int, int, int], bytes]:
        """The piece's *shape*, three numbers that `decode` needs, and its payload."""
        shape = walks.records.shape[1], len(walks.steps), len(walks.new_edges)
        if not self._prepare(shape, walks.letters, walks.text_end):
            raise CdnazipError("the walks that were found are beyond the format's limits")
        self._model.predictor.effort[: len(self._effort)] = self._effort
        self._marks = with_room(self._marks, 0, scratch_size(edges_in(self.graph) + shape[2] + 1))
        encoder = DecisionEncoder(64 * len(walks.steps) + (1 << 16))
        if not code_walks(self._model, encoder.state, walks, self._marks):
            raise CdnazipError("the walks that were found do not fit their records")
        return shape, encoder.finish()

    def decode(self, shape: tuple[int, int, int], payload: bytes, letters: int, text_end: int) -> Route:
        """`text_end` is the place after the text that this piece added. The text itself is not needed."""
        if not self._prepare(shape, letters, text_end):
            raise ArchiveError("the archive is damaged: its walks have an impossible shape")
        records, steps, edges = shape
        arrays = np.zeros(steps, np.int32), np.zeros((RECORD_COLUMNS, records), np.int64)
        walks = Walks(*arrays, np.zeros((edges, 3), np.int64), letters, text_end)
        if not code_walks(self._model, decoder(payload), walks, self._marks):
            raise ArchiveError("the archive is damaged: its walks do not fit their records")
        return Route(self.graph, walks)

    def _prepare(self, shape: tuple[int, int, int], letters: int, text_end: int) -> bool:
        """Make room for a piece. False if it is impossible."""
        records, steps, more = shape
        if is_full(edges_in(self.graph)):
            self._model = _new_model(self._text_end)
        model, edges = self._model, edges_in(self.graph)
        if not (
            0 <= records <= min(steps // 2, MOST_SAMPLES - int(model.samples.state[PRESENT]))
            and 0 <= more <= min(steps, _MOST_NEW_EDGES)
            and steps <= 4 * letters <= 4 * _LONGEST_TEXT
            and MARGIN <= self._text_end <= text_end <= _LONGEST_TEXT
        ):
            return False
        self._text_end = text_end
        self._model = model._replace(
            graph=grown_graph(model.graph, more),
            samples=grown_samples(model.samples, edges, more, steps, records),
            predictor=grown_predictor(model.predictor, model.graph, more, text_end),
        )
        return True


def record_costs(walks: Walks) -> tuple[Array, Array]:
    """Of encoded walks, in the file's order: each record's rough share of the payload, and its new bases."""
    records = walks.records
    firsts = np.flatnonzero(records[BATCH_SIZE])
    order = np.repeat(firsts, records[BATCH_SIZE, firsts]) + records[ORDER]
    symbols = np.diff(records[SYMBOLS], prepend=0) + 0.01
    return symbols[order] / symbols.sum(), records[NEW_TEXT, order]
