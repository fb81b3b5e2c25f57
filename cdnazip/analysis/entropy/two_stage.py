"""Equation 10, for coding sequence: H(codon) = H(amino acid) + H(codon | amino acid)."""

import numpy as np

from cdnazip.analysis.entropy.estimates import Estimate, cross_validate, equal_parts, leave_one_out
from cdnazip.analysis.entropy.settings import AMINO_ACIDS, Settings, amino_acid_metric, amino_acid_of_codon
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

_BASE_PAIRS = 16


def codons_of(bases: Bases) -> Array:
    """Whole codons as the numbers 0 to 63."""
    return bases[0::3] << 4 | bases[1::3] << 2 | bases[2::3]


def two_stage(
    codons: Array,
    settings: Settings,
    *,
    given: Array | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """Bits for each base. Both stages are cross-validated, or else learn from the codons `given` alone."""
    code = amino_acid_of_codon()
    acids, given_acids = code[codons], None if given is None else code[given]
    metric = amino_acid_metric(settings)
    if settings.first_stage == "pairs":
        one_class = np.zeros(AMINO_ACIDS, np.uint8)
        first = Estimate(_add_one_bits(acids, given_acids, AMINO_ACIDS, one_class, settings.folds), 0.0)
        if progress:
            progress(1)
    elif settings.first_stage == "leave-one-out" and given is None:
        first = leave_one_out(metric, acids, settings, threads=threads, progress=progress)
    else:
        first = cross_validate(metric, acids, settings, given=given_acids, threads=threads, progress=progress)
    second = _add_one_bits(codons, given, _BASE_PAIRS, code, settings.folds)
    return Estimate((first.bits + second) / 3, first.standard_error / 3)


def _add_one_bits(text: Array, given: Array | None, contexts: int, class_of: Array, folds: int) -> float:
    """The held-out bits of a symbol, knowing its class and the symbol before it modulo `contexts`."""
    same_class = (class_of[:, None] == class_of).astype(np.int64)

    def count(before: Array, symbols: Array) -> Array:
        cells = before.astype(np.int64) % contexts * len(class_of) + symbols
        return np.bincount(cells, minlength=contexts * len(class_of)).reshape(contexts, -1)

    before = np.roll(text, 1)
    if given is None:
        tests = [count(before[a:b], text[a:b]) for a, b in equal_parts(0, len(text), folds)]
        whole = np.sum(tests, axis=0)
        trials = [(whole - test, test) for test in tests]
    else:
        trials = [(count(np.roll(given, 1), given), count(before, text))]
    bits = sum(np.sum(test * np.log2((seen + 1) @ same_class / (seen + 1))) for seen, test in trials)
    return float(bits) / len(text)
