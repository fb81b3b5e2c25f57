"""The notions of distance in section 6 of the paper, each a Hamming distance between strings of keys."""

from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from cdnazip.engines.exact.settings import AMINO_ACID_WINDOWS, BASE_WINDOWS, Settings
from cdnazip.kernels.simd import Array
from cdnazip.sequence.alphabet import LETTERS

AMINO_ACIDS = 21  # the stop signal is one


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


@cache
def amino_acid_of_codon() -> Array:
    """The standard genetic code, from codons 0 to 63 to amino acids 0 to 20."""
    from Bio.Data.CodonTable import standard_dna_table

    codons = map("".join, product(LETTERS.decode(), repeat=3))
    letters = [standard_dna_table.forward_table.get(codon, "*") for codon in codons]
    return np.unique(letters, return_inverse=True)[1].astype(np.uint8)


def base_metric(settings: Settings) -> Metric:
    """For a text of bases. The amino metrics round a window up to whole codons."""
    unit, strands = settings.metric.split("-")
    span, keys = (3, amino_acid_of_codon()) if unit == "amino" else (1, np.arange(4, dtype=np.uint8))
    windows = _rising(-(-window // span) for window in settings.windows or BASE_WINDOWS)
    return Metric(4, span, keys, strands == "both", windows)


def amino_acid_metric(settings: Settings) -> Metric:
    """For a text of amino acids."""
    windows = _rising(settings.windows or AMINO_ACID_WINDOWS)
    return Metric(AMINO_ACIDS, 1, np.arange(AMINO_ACIDS, dtype=np.uint8), False, windows)


def _rising(windows: Iterable[int]) -> Array:
    return np.array(sorted(set(windows)), np.int64)
