"""A model that has read a reference, or nothing, and has room for more."""

from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.state import Model, padded
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import cut_into_stripes
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.errors import InputError
from cdnazip.kernels.lanes import LANES
from cdnazip.levels import MAX_BASES
from cdnazip.sequence.alphabet import Bases

# Bases at the reference's end that teach the experts and frames. The rest are only indexed and tallied,
# which is several times faster.
_STUDIED = 1 << 21


def primed_model(
    recipe: int, bases: int, groups: int, reference: Bases | None, threads: int | None
) -> tuple[Model, int]:
    """The model, and the position in its text at which `bases` more bases start."""
    known = 0 if reference is None else len(reference)
    if known + bases > MAX_BASES:
        raise InputError(
            f"{known + bases:,} bases, any reference included, are more than the limit of {MAX_BASES:,}"
        )
    model = Model(RECIPES[recipe], padded(known) + bases, groups)
    if reference is not None:
        skimmed = padded(max(known - _STUDIED, 0))
        # The mixer is not trained here, since the input is rich in matches and the reference is not.
        for start, end, predicting in ((0, skimmed, False), (skimmed, known, True)):
            mode = Mode(predicting=predicting, training=False)
            striping = cut_into_stripes(end - start, groups * LANES)
            Run(model, mode, reference[start:end], MARGIN + start, striping).finish(threads)
    return model, MARGIN + padded(known)
