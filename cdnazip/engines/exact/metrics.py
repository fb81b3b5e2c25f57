"""A notion of distance: the Hamming distance between strings of keys, as in section 6 of the paper."""

from typing import NamedTuple

from cdnazip.kernels.simd import Array


class Metric(NamedTuple):
    """A context is cut into groups of `span` symbols, counting back from the symbol to be predicted."""

    symbols: int  # the size of the text's alphabet
    span: int
    key_of_group: Array  # uint8: a group is a number in base 4, with its first symbol highest
    both_strands: bool
    windows: Array  # int64, rising, in keys

    @property
    def reach(self) -> int:
        """The symbols in the widest context."""
        return int(self.windows[-1]) * self.span
