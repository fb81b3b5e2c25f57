"""Bits per base: of a sequence, along it, and over a corpus."""

from cdnazip.analysis.entropy.measure import entropies as entropies
