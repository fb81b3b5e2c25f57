"""How much time the model spends for its bytes. Each payload states it, so levels are not in the format."""

from typing import NamedTuple

# An effort as the kernels hold it: an array of `Effort`'s fields, of which the first few are coded.
ROUTINE, CERTAINTY, PATIENCE, PATIENCE_AFTER_NEW, LOOKOUT, NEAR_ROW, RESTLESSNESS, STRIDE = range(8)
CODED_FIELDS, FIELD_BITS = 8, 4
MOST_NAMED, STOP_PRICE, LEAST_GAIN = range(8, 11)


class Effort(NamedTuple):
    routine: int  # the first gate's word stands where it is wrong less than once in 2**routine
    certainty: int  # and likewise the second's
    patience: int  # lookouts after the walk has gone against its relatives
    patience_after_new: int  # and after a new edge
    lookout: int  # a lookout lists 4 * (lookout + 1) half-edges
    near_row: int  # of the windows: on a lookout, the edges of these experts are stops
    restlessness: int  # an edge is restless if it upsets one sample in 2**restlessness
    stride: int  # a span is at most 2**stride times the distance since the last surprise
    most_named: int  # relatives
    stop_price: int  # in sixteenths of a surprise: what a stop costs that a further relative brings
    least_gain: int  # in sixteenths of a surprise: what a further relative must save


class Efforts(NamedTuple):
    usual: Effort
    greater: Effort


# The greater effort is for a diverse species, where it saves more bytes, and for the first steps of any.
_LETTERS_PER_DIVERSE_STEP, _FIRST_STEPS = 256, 250_000
_QUICK = Effort(2, 1, 1, 0, 3, 0, 3, 4, 2, 4, 120)
_BRISK = Effort(3, 3, 1, 0, 3, 0, 3, 4, 2, 4, 60)
_THOROUGH = Effort(8, 7, 4, 2, 7, 15, 3, 1, 4, 1, 60)
_UTMOST = Effort(11, 10, 8, 4, 12, 15, 3, 1, 4, 1, 60)
EFFORTS = {
    "fast": Efforts(_QUICK, _BRISK),
    "default": Efforts(_BRISK, _THOROUGH),
    "best": Efforts(_UTMOST, _UTMOST),
}


def effort_for(level: str, steps_before: int, steps: int, letters: int) -> Effort:
    """For a piece with so many steps and letters."""
    is_greater = steps * _LETTERS_PER_DIVERSE_STEP > letters or steps_before + steps < _FIRST_STEPS
    return EFFORTS[level].greater if is_greater else EFFORTS[level].usual
