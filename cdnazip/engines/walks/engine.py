"""The state that encoder and decoder share, from one piece to the next."""

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.known_answer import KnownAnswer
from cdnazip.engines.walks.branches import FORK, GO_ON, RETURN, Piece, add_to_way, choose_turn
from cdnazip.engines.walks.departure import grown_predictor
from cdnazip.engines.walks.effort import Effort, effort_for
from cdnazip.engines.walks.graph import Graph, edges_in, grown_graph, is_full
from cdnazip.engines.walks.growth import copied, with_room
from cdnazip.engines.walks.model import Model, new_model
from cdnazip.engines.walks.novelty import FRONTIER
from cdnazip.engines.walks.numbering import Numbering
from cdnazip.engines.walks.piece import code_walks
from cdnazip.engines.walks.samples import MOST_SAMPLES, PRESENT, grown_samples, remembered_steps
from cdnazip.engines.walks.search.relatives import scratch_size
from cdnazip.engines.walks.specimen import specimen_walks
from cdnazip.engines.walks.spelling import Route
from cdnazip.engines.walks.walk import (
    BATCH_SIZE,
    NEW_TEXT,
    OPENS_SAMPLE,
    ORDER,
    RECORD_COLUMNS,
    SYMBOLS,
    Walks,
)
from cdnazip.errors import ArchiveError, CdnazipError
from cdnazip.kernels.simd import Array
from cdnazip.sequence.packed import MARGIN

_LONGEST_TEXT = 1 << 40  # far short of the ghost strand
_SPECIMEN_EFFORT = Effort(3, 3, 1, 1, 1, 3, 3, 2, 4, 1, 16)
_MOST_STEPS = 1 << 27  # in a piece, so that half-edges and rows of stops fit in 31 bits


class WalkCoder:
    """It may decode some pieces and then encode more. After an error it is of no further use."""

    def __init__(self, text_end: int, level: str = "default") -> None:
        """`text_end` is the place after the reference. `level` affects only an encoder's choices."""
        self._level, self._text_end = level, text_end
        self.seekable = False  # an encoder's choice too, which each append makes anew
        self._model = new_model()
        self._trunk: Model | None = None
        self._returns = 0
        self._has_left_trunk = False  # whether the model has begun afresh since it was saved
        self._way: list[Piece] = []
        self._numbering: Numbering | None = None
        self._marks = np.zeros(1, np.int32)

    @property
    def graph(self) -> Graph:
        """After the last piece."""
        self.catch_up()
        return self._model.graph

    def encode(self, walks: Walks) -> tuple[tuple[int, int, int], bytes]:
        """The piece's *shape*, three numbers that `decode` needs, and its payload.

        The steps are renumbered in place, to suit `graph`.
        """
        _KNOWN_ANSWER.check()
        self.catch_up()
        before = remembered_steps(self._model.samples)
        return self._encode(walks, effort_for(self._level, before, len(walks.steps), walks.letters))

    def _encode(self, walks: Walks, effort: Effort) -> tuple[tuple[int, int, int], bytes]:
        self._numbering = self._numbering or Numbering(self.graph)
        turn = GO_ON
        # The numbering can follow the model back to the trunk only while it has the trunk's edges.
        may_turn = (self.seekable or self._level != "best") and not self._has_left_trunk
        if may_turn and walks.records[OPENS_SAMPLE, :1].any():
            turn = choose_turn(self._model, self._trunk, self._returns, self.seekable)
        self._returns += turn == RETURN
        self._take_turn(turn)
        edges = edges_in(self._model.graph)
        walks = self._numbering.renumbered(walks, edges)
        shape = walks.records.shape[1], len(walks.steps), len(walks.new_edges)
        if not self._prepare(Piece(turn, shape, b"", walks.letters, self._text_end, walks.text_end)):
            raise CdnazipError("the walks that were found are beyond the format's limits")
        self._text_end = walks.text_end
        self._model.predictor.effort[:] = effort
        self._marks = with_room(self._marks, 0, scratch_size(edges + shape[2] + 1))
        encoder = DecisionEncoder(64 * len(walks.steps) + (1 << 16))
        if not code_walks(self._model, encoder.state, walks, self._marks):
            raise CdnazipError("the walks that were found do not fit their records")
        return shape, bytes([turn]) + encoder.finish()

    def decode(self, shape: tuple[int, int, int], payload: bytes, letters: int, text_end: int) -> Route:
        """`text_end` is the place after the text that this piece added. The text itself is not needed."""
        self.pass_over(shape, payload, letters, text_end)
        piece = self._way.pop()
        self.catch_up()
        return self._decode(piece)

    def pass_over(self, shape: tuple[int, int, int], payload: bytes, letters: int, text_end: int) -> None:
        """In place of `decode`, for a piece that is not wanted. It waits until a later one needs it."""
        if not payload or payload[0] > RETURN or (payload[0] == RETURN and not self._has_forked):
            raise ArchiveError("the archive is damaged: its walks take an impossible turn")
        add_to_way(self._way, Piece(payload[0], shape, payload[1:], letters, self._text_end, text_end))
        self._text_end, self._returns = text_end, self._returns + (payload[0] == RETURN)

    def catch_up(self) -> None:
        """Decode what the next piece may need."""
        way, self._way = self._way, []
        for piece in way:
            self._decode(piece)

    @property
    def _has_forked(self) -> bool:
        return self._trunk is not None or any(piece.turn == FORK for piece in reversed(self._way))

    def _decode(self, piece: Piece) -> Route:
        self._take_turn(piece.turn)
        if not self._prepare(piece):
            raise ArchiveError("the archive is damaged: its walks have an impossible shape")
        records, steps, edges = piece.shape
        arrays = np.empty(steps, np.int32), np.zeros((RECORD_COLUMNS, records), np.int64)
        walks = Walks(*arrays, np.zeros((edges, 3), np.int64), piece.letters, piece.text_end)
        if not code_walks(self._model, decoder(piece.code), walks, self._marks):
            raise ArchiveError("the archive is damaged: its walks do not fit their records")
        return Route(self._model.graph, walks)

    def _take_turn(self, turn: int) -> None:
        if turn == FORK:
            self._trunk = copied(self._model)
        elif turn == RETURN:
            self._model = copied(self._trunk)
        if is_full(edges_in(self._model.graph)):
            self._model, self._has_left_trunk = new_model(), self._trunk is not None

    def _prepare(self, piece: Piece) -> bool:
        """Make room for it. False if it is impossible."""
        records, steps, more = piece.shape
        model, edges = self._model, edges_in(self._model.graph)
        if not (
            0 <= records <= min(steps // 2, MOST_SAMPLES - int(model.samples.state[PRESENT]))
            and 0 <= more <= steps <= min(4 * piece.letters, _MOST_STEPS)
            and piece.letters <= _LONGEST_TEXT
            and MARGIN <= piece.text_start <= piece.text_end <= _LONGEST_TEXT
        ):
            return False
        model.novelty.state[FRONTIER] = piece.text_start
        self._model = model._replace(
            graph=grown_graph(model.graph, more),
            samples=grown_samples(model.samples, edges, more, steps, records),
            predictor=grown_predictor(model.predictor, model.graph, more, piece.text_end),
        )
        return True


def record_costs(walks: Walks) -> tuple[Array, Array]:
    """Of encoded walks, in the file's order: each record's rough share of the payload, and its new bases."""
    records = walks.records
    firsts = np.flatnonzero(records[BATCH_SIZE])
    order = np.repeat(firsts, records[BATCH_SIZE, firsts]) + records[ORDER]
    symbols = np.diff(records[SYMBOLS], prepend=0) + 0.01
    return symbols[order] / symbols.sum(), records[NEW_TEXT, order]


def _encode_specimen() -> bytes:
    return WalkCoder(MARGIN)._encode(specimen_walks(), _SPECIMEN_EFFORT)[1]


_KNOWN_ANSWER = KnownAnswer("the engine for walks", _encode_specimen, "0a29bfed7b4cf418", may_flush=True)
