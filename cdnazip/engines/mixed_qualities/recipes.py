"""The three strengths of the network: its contexts, its sizes and how fast it learns."""

from typing import NamedTuple

from cdnazip.engines.mixed_qualities import features
from cdnazip.engines.mixed_qualities.layers import Pace


class Field(NamedTuple):
    """Some bits of a feature. A grade takes only as many values as the alphabet needs."""

    feature: int
    shift: int
    bits: int
    is_grade: bool = False


Context = tuple[Field, ...]


class Recipe(NamedTuple):
    direct: tuple[Context, ...]  # their rows are added to the logits
    direct_pace: Pace
    hidden: tuple[Context, ...]  # their rows are summed into the first layer
    first: int  # units in a hidden layer, or 0 for none
    second: int
    eager_steps: int  # the network learns at each of these, and then ever more rarely,
    rest: int  # down to one step in this many


def _grade(back: int) -> Field:
    """The quality `back` places before this one."""
    return Field(features.GRADES if back <= 4 else features.OLDER_GRADES, (back - 1) % 4 * 8, 7, True)


def _coarse(feature: int, bits: int) -> Field:
    """The highest bits of a byte."""
    return Field(feature, 8 - bits, bits)


def _bases(first: int, last: int) -> Field:
    """Bases at these distances after the current one, inclusive."""
    return Field(features.BASES, 2 * (features.AHEAD - last), 2 * (last - first + 1))


_PLACE = (Field(features.PLACE, 0, 9), Field(features.MATE, 0, 1))
_LANE = Field(features.LANE, 0, 4)
_FLAGS = (Field(features.ODD, features.AHEAD, 1), Field(features.DIFFERS, features.AHEAD, 1))

_DIRECT: tuple[Context, ...] = (
    (_grade(1), _grade(2)),
    (_bases(-3, 2),),
    # A stripe stays for long in one long read, or in one part of the flow cell.
    (*_PLACE, _LANE),
    (_bases(-1, 1), _LANE),
)
_HIDDEN: tuple[Context, ...] = (
    (_grade(1),),
    (_grade(1), _bases(-2, 1)),
    (_grade(2), _bases(-2, 0)),
    (_grade(3),),
    _PLACE,
    (_bases(-5, -2),),
    (_bases(-2, 1),),
    (_bases(0, 3),),
    (_coarse(features.QUICK, 6),),
    (_coarse(features.MEAN, 6),),
    (_coarse(features.ROUGHNESS, 5), Field(features.RUN, 0, 3)),
    (_coarse(features.BASE_MEAN, 6), _bases(0, 0)),
    (Field(features.SAME_BASE, 0, 7, True),),
    (Field(features.LEFT, 0, 6),),
    (Field(features.DIFFERS, features.AHEAD - 2, 5), Field(features.ODD, features.AHEAD - 1, 3)),
)

HIDDEN_PACE = Pace(0.05, 1.0, 1e5)
DENSE_PACE = Pace(0.045, 2.0, 1e5)

RECIPES = {
    "fast": Recipe(
        direct=(
            (_grade(1), _grade(2)),
            _PLACE,
            (_grade(1), _bases(-1, 1)),
            (_bases(-4, 0),),
            (_coarse(features.BASE_MEAN, 4), _bases(0, 0), *_FLAGS),
            (_coarse(features.QUICK, 4), _coarse(features.MEAN, 4)),
        ),
        direct_pace=Pace(0.08, 2.0, 3e4),
        hidden=(),
        first=0,
        second=0,
        eager_steps=1 << 16,
        rest=4,
    ),
    "default": Recipe(
        direct=_DIRECT,
        direct_pace=Pace(0.02, 2.0, 3e4),
        hidden=_HIDDEN,
        first=32,
        second=0,
        eager_steps=1 << 18,
        rest=4,
    ),
    "best": Recipe(
        direct=(*_DIRECT, (Field(features.WORD, 16, 16),), (_grade(1), _bases(-1, 1))),
        direct_pace=Pace(0.015, 2.0, 3e4),
        hidden=(
            *_HIDDEN,
            *((_grade(back),) for back in (2, 4, 5, 6)),
            (_bases(-3, 2),),
            (_bases(2, 5),),
            (_coarse(features.SLOW, 6),),
            (_coarse(features.MEAN_BEFORE, 5), Field(features.MATE, 0, 1)),
            (Field(features.BEST, 0, 7, True),),
        ),
        first=64,
        second=32,
        eager_steps=1 << 20,
        rest=2,
    ),
}
