"""The research options of the exact model, and the metrics that they choose (section 6 of the paper).

The defaults are the paper's, unless a comment says otherwise.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Literal, get_args

from cdnazip.errors import InputError

# `--help` reads the options, so numpy and the engine are imported only when a metric is made.
if TYPE_CHECKING:
    from cdnazip.engines.exact import Metric
    from cdnazip.kernels.simd import Array

MetricName = Literal["nucleotide-sense", "nucleotide-both", "amino-sense", "amino-both"]
ProfileMethod = Literal["online", "rest", "cv"]
FirstStage = Literal["cv", "leave-one-out", "pairs"]  # what predicts amino acids: rows 5, 6 and 4 of Table 7

BASE_WINDOWS = tuple(range(2, 25, 2))
AMINO_ACID_WINDOWS = tuple(range(1, 13))
AMINO_ACIDS = 21  # the stop signal is one
MAX_WINDOW = 64
MAX_TRAINING_SAMPLES = 200_000

# When only a sample of the bases is compared with all others. With any reference, a few minutes of one core.
MAX_SAMPLED_BASES = 13_000_000

SEARCH_SETTINGS = {"windows", "metric"}
ONLINE_SETTINGS = SEARCH_SETTINGS | {"fade"}
TRAINING_SETTINGS = {"iterations", "train_samples", "seed"}


def check_choice(what: str, value: str, choices: object) -> None:
    """`choices` is a Literal."""
    if value not in get_args(choices):
        raise InputError(f"unknown {what} {value!r}: choose from {', '.join(get_args(choices))}")


@dataclass(frozen=True)
class Settings:
    windows: Sequence[int] | None = None  # None: the paper's, for bases or for amino acids
    metric: MetricName = "nucleotide-both"
    iterations: int = 200
    train_samples: int = 5_000  # for each fold or segment
    test_samples: int = 40_000  # in all; the paper's 8,000 leave noise of 0.014 bits
    folds: int = 8
    segments: int = 20
    seed: int = 0
    fade: bool = True  # online only; the paper sketches pure accumulation
    first_stage: FirstStage = "cv"

    def __post_init__(self) -> None:
        if self.windows is not None and not (
            len(self.windows) and all(1 <= window <= MAX_WINDOW for window in self.windows)
        ):
            raise InputError(f"windows must be one or more numbers from 1 to {MAX_WINDOW}")
        check_choice("metric", self.metric, MetricName)
        check_choice("first stage", self.first_stage, FirstStage)
        least = {"iterations": 0, "train_samples": 1, "test_samples": 1, "folds": 2, "segments": 2, "seed": 0}
        for name, bound in least.items():
            if getattr(self, name) < bound:
                raise InputError(f"{name.replace('_', ' ')} must be at least {bound}")
        if self.train_samples > MAX_TRAINING_SAMPLES:
            raise InputError(f"train samples must be at most {MAX_TRAINING_SAMPLES:,}")

    def changes(self, names: set[str]) -> bool:
        """Whether any of these settings is not at its default."""
        return any(getattr(self, each.name) != each.default for each in fields(self) if each.name in names)

    def refuse_unused(self, used: set[str]) -> None:
        """A setting that was changed and then ignored would pass one figure off as another."""
        for field in fields(self):
            if self.changes({field.name} - used):
                raise InputError(
                    f"the setting {field.name.replace('_', '-')} has no effect on this method and level; "
                    "its line in --help says where it applies"
                )


@cache
def amino_acid_of_codon() -> "Array":
    """The standard genetic code, from codons 0 to 63 to amino acids 0 to 20."""
    import numpy as np
    from Bio.Data.CodonTable import standard_dna_table

    codons = map("".join, product("ACGT", repeat=3))
    letters = [standard_dna_table.forward_table.get(codon, "*") for codon in codons]
    return np.unique(letters, return_inverse=True)[1].astype(np.uint8)


def base_metric(settings: Settings) -> "Metric":
    """For a text of bases. The amino metrics round a window up to whole codons."""
    unit, strands = settings.metric.split("-")
    span, keys = (3, amino_acid_of_codon()) if unit == "amino" else (1, range(4))
    windows = (-(-window // span) for window in settings.windows or BASE_WINDOWS)
    return _metric(4, span, keys, strands == "both", windows)


def amino_acid_metric(settings: Settings) -> "Metric":
    """For a text of amino acids."""
    return _metric(AMINO_ACIDS, 1, range(AMINO_ACIDS), False, settings.windows or AMINO_ACID_WINDOWS)


def _metric(
    symbols: int, span: int, keys: Sequence[int], both_strands: bool, windows: Iterable[int]
) -> "Metric":
    import numpy as np

    from cdnazip.engines.exact import Metric

    return Metric(
        symbols, span, np.array(keys, np.uint8), both_strands, np.array(sorted(set(windows)), np.int64)
    )
