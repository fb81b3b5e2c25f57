"""The exact model's options and limits. The defaults are the paper's, unless a comment says otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal, get_args

from cdnazip.engines.exact.limits import MAX_QUADRATIC_BASES as MAX_QUADRATIC_BASES
from cdnazip.engines.exact.limits import LengthError as LengthError
from cdnazip.engines.exact.limits import check_quadratic_length as check_quadratic_length
from cdnazip.errors import InputError

MetricName = Literal["nucleotide-sense", "nucleotide-both", "amino-sense", "amino-both"]
FirstStage = Literal["cv", "leave-one-out", "pairs"]  # what predicts amino acids: rows 5, 6 and 4 of Table 7

BASE_WINDOWS = tuple(range(2, 25, 2))
AMINO_ACID_WINDOWS = tuple(range(1, 13))
MAX_WINDOW = 64
MAX_TRAINING_SAMPLES = 200_000

# Both limits count a reference too. Each is a few minutes of one core.
MAX_SAMPLED_BASES = 13_000_000  # when only a sample of them is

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

    def refuse_unused(self, used: set[str]) -> None:
        """A setting that was changed and then ignored would pass one figure off as another."""
        for field in fields(self):
            if field.name not in used and getattr(self, field.name) != field.default:
                raise InputError(
                    f"the setting {field.name.replace('_', '-')} has no effect on this method and level; "
                    "its line in --help says where it applies"
                )
