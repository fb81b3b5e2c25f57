"""How much time the model spends for its bytes. Each payload states it, so levels are not in the format."""

from typing import NamedTuple

# An effort as the kernels hold it: an array of `Effort`'s fields, of which the first few are coded.
ROUTINE, CERTAINTY, PATIENCE, PATIENCE_AFTER_NEW, LOOKOUT, NEAR_ROW, RESTLESSNESS = range(7)
CODED_FIELDS, FIELD_BITS = 7, 4
MOST_NAMED, STOP_PRICE, LEAST_GAIN = range(7, 10)


class Effort(NamedTuple):
    routine: int  # the first gate's word stands where it is wrong less than once in 2**routine
    certainty: int  # and likewise the second's
    patience: int  # lookouts after the walk has gone against its relatives
    patience_after_new: int  # and after a new edge
    lookout: int  # a lookout lists 4 * (lookout + 1) half-edges
    near_row: int  # of the windows: on a lookout, the edges of these experts are stops
    restlessness: int  # an edge is restless if it upsets one sample in 2**restlessness
    most_named: int  # relatives
    stop_price: int  # in sixteenths of a surprise: what a stop costs that a further relative brings
    least_gain: int  # in sixteenths of a surprise: what a further relative must save


class Efforts(NamedTuple):
    sparse: Effort
    dense: Effort  # a diverse species has many steps, where thought saves more bytes and every peer is slower


_LETTERS_PER_DENSE_STEP = 256
_QUICK = Effort(2, 1, 1, 0, 3, 0, 3, 2, 4, 120)
_BRISK = Effort(3, 3, 1, 0, 3, 0, 3, 2, 4, 60)
_THOROUGH = Effort(8, 6, 4, 1, 5, 15, 3, 4, 1, 60)
_UTMOST = Effort(11, 9, 6, 2, 7, 15, 4, 4, 1, 60)
EFFORTS = {
    "fast": Efforts(_QUICK, _BRISK),
    "default": Efforts(_BRISK, _THOROUGH),
    "best": Efforts(_UTMOST, _UTMOST),
}


def effort_for(level: str, steps: int, letters: int) -> Effort:
    """For a piece of that size."""
    return EFFORTS[level].dense if steps * _LETTERS_PER_DENSE_STEP > letters else EFFORTS[level].sparse
