"""The state that encoder and decoder share, from one piece to the next."""

import numpy as np

from cdnazip.engines.coder import Coder, decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.walks.chains import with_room
from cdnazip.engines.walks.experts import new_experts
from cdnazip.engines.walks.graph import Graph, edges_in, empty_graph, grown
from cdnazip.engines.walks.novelty import FRONTIER, new_novelty
from cdnazip.engines.walks.samples import grown_samples, no_samples
from cdnazip.engines.walks.search.relatives import scratch_size
from cdnazip.engines.walks.spans import new_spans
from cdnazip.engines.walks.spelling import Route
from cdnazip.engines.walks.tuning import TUNE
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


class WalkCoder:
    """It may decode some pieces and then encode more. After an error it is of no further use."""

    def __init__(self, text_end: int, level: str = "default") -> None:
        """`text_end` is the place after the reference. The level affects only an encoder's choices."""
        parts = empty_graph(), no_samples(), new_experts(TUNE), new_spans(TUNE), new_novelty()
        self._model = Model(*parts, *new_registers(), np.zeros((32, 3)))
        self._model.novelty.state[FRONTIER] = text_end
        self._marks = np.zeros(1, np.int32)

    @property
    def graph(self) -> Graph:
        return self._model.graph

    def encode(self, walks: Walks) -> tuple[tuple[int, int, int], bytes]:
        """The piece's *shape*, three numbers that `decode` needs, and its payload."""
        encoder = DecisionEncoder(walks.letters + 64 * len(walks.steps) + (1 << 16))
        edges = edges_in(self.graph) + len(walks.new_edges)
        self._marks = with_room(self._marks, 0, scratch_size(edges + 1))
        self._model.stats[0] = 0
        if not self._code(encoder.state, walks):
            raise CdnazipError("the walks that were found do not fit their records")
        return (walks.records.shape[1], len(walks.steps), len(walks.new_edges)), encoder.finish()

    def decode(self, shape: tuple[int, int, int], payload: bytes, letters: int, text_end: int) -> Route:
        """`text_end` is the place after the text that this piece added. The text itself is not needed."""
        records, steps, edges = shape
        if not max(2 * records, edges) <= steps <= 4 * letters:
            raise ArchiveError("the archive is damaged: its walks have an impossible shape")
        arrays = np.zeros(steps, np.int32), np.zeros((RECORD_COLUMNS, records), np.int64)
        walks = Walks(*arrays, np.zeros((edges, 3), np.int64), letters, text_end, 0)
        if not self._code(decoder(payload), walks):
            raise ArchiveError("the archive is damaged: its walks do not fit their records")
        return Route(self.graph, walks)

    def _code(self, coder: Coder, walks: Walks) -> bool:
        model, edges, more = self._model, edges_in(self.graph), len(walks.new_edges)
        sizes = len(walks.steps), walks.records.shape[1], walks.text_end
        self._model = model._replace(
            graph=grown(model.graph, more, more, walks.text_end),
            samples=grown_samples(model.samples, edges, more, *sizes),
        )
        return code_walks(self._model, coder, walks, self._marks)


def record_costs(walks: Walks) -> tuple[Array, Array]:
    """Of encoded walks, in the file's order: each record's rough share of the payload, and its new bases."""
    records = walks.records
    firsts = np.flatnonzero(records[BATCH_SIZE])
    order = np.repeat(firsts, records[BATCH_SIZE, firsts]) + records[ORDER]
    symbols = np.diff(records[SYMBOLS], prepend=0) + 0.01
    return symbols[order] / symbols.sum(), records[NEW_TEXT, order]
