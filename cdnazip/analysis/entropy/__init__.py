"""Bits per base: of a sequence, along it, and over a corpus."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cdnazip.analysis.entropy.measure import entropies as entropies


def __getattr__(name: str) -> Any:
    """Imported at first use, since `--help` needs this package's settings and nothing else of it."""
    if name != "entropies":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cdnazip.analysis.entropy import measure

    return measure.entropies
