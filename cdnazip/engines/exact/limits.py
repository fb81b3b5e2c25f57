"""How long a sequence the linear search takes."""

from collections.abc import Sized

from cdnazip.errors import InputError

MAX_QUADRATIC_BASES = 1_000_000  # a reference included: a few minutes of one core


class LengthError(InputError):
    """A sequence is too short or too long for a method."""


def check_quadratic_length(count: int, reference: Sized | None = None) -> None:
    count += 0 if reference is None else len(reference)
    if count > MAX_QUADRATIC_BASES:
        raise LengthError(
            f"level exact compares every base with all earlier ones, so it takes at most "
            f"{MAX_QUADRATIC_BASES:,} bases, any reference included, and this is {count:,}: "
            "use level fast, default or best"
        )
