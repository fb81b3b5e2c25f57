"""How long work reports to its caller."""

from collections.abc import Callable

# Told, from any thread, how much more is done. The function that takes one names the unit.
Progress = Callable[[float], object]


def ignore(_amount: float) -> None:
    """The progress of work that nobody watches."""
