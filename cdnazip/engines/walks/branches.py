"""Branches, which shorten the way to a piece.

The model goes on from each piece to the next, so a reader must decode all the pieces before the one that it
wants. But a piece may *fork*, which saves the model, and later ones may *return* to that. The pieces before
the fork are the *trunk*. A reader needs only those and its own branch.
"""

from typing import NamedTuple

from cdnazip.engines.walks.graph import edges_in
from cdnazip.engines.walks.model import Model
from cdnazip.engines.walks.samples import POOL, PRESENT, remembered_steps

GO_ON, FORK, RETURN = range(3)  # a piece's *turn*

# A branch knows nothing of the others, which costs bytes: least if the trunk has nearly filled the pool. A
# few branches save nearly half of a reader's time for 5% of the walks' bytes, and further ones cost more.
# That is worth it only where it brings a member within a second.
_FEWEST_TRUNK_SAMPLES = POOL * 7 // 8
_FEWEST_TRUNK_STEPS, _MOST_TRUNK_STEPS = 1_500_000, 3_000_000
_MOST_TRUNK_EDGES = 1 << 21  # for the model is held twice
_TRUNK_PER_BRANCH = 5  # in samples
_MOST_RETURNS = 6


class Piece(NamedTuple):
    turn: int
    shape: tuple[int, int, int]
    code: bytes  # the range coder's
    letters: int
    text_start: int  # the end of the text before it
    text_end: int


def choose_turn(model: Model, trunk: Model | None, returns: int, is_seekable: bool) -> int:
    """For a piece that opens a sample. If it `is_seekable`, there is no end to the branches."""
    samples = int(model.samples.state[PRESENT])
    if trunk is None:
        steps = remembered_steps(model.samples)
        is_ripe = samples >= _FEWEST_TRUNK_SAMPLES and steps >= _FEWEST_TRUNK_STEPS
        pays = (is_seekable or steps <= _MOST_TRUNK_STEPS) and edges_in(model.graph) <= _MOST_TRUNK_EDGES
        return FORK if is_ripe and pays else GO_ON
    in_trunk = int(trunk.samples.state[PRESENT])
    is_long = (samples - in_trunk) * _TRUNK_PER_BRANCH >= in_trunk
    return RETURN if is_long and (is_seekable or returns < _MOST_RETURNS) else GO_ON


def add_to_way(way: list[Piece], piece: Piece) -> None:
    """Append it to the pieces that wait to be decoded, and drop those of a branch that it leaves."""
    if piece.turn == RETURN:
        while way and way[-1].turn == GO_ON:
            way.pop()
        if way:
            piece = piece._replace(turn=way.pop().turn)
    way.append(piece)
