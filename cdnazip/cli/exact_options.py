"""Options of entropy, profile, matches and corpus: mostly the settings of the exact model."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from cdnazip.analysis.entropy import settings
from cdnazip.cli.analysis_options import SEQUENCE_HELP

SequenceFile = Annotated[Path, typer.Argument(metavar="FILE", help=SEQUENCE_HELP)]
Given = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Learn from this sequence first. Repeat for more.")
]

Windows = Annotated[
    list[str] | None,
    typer.Option(
        metavar="W,W,...",
        help="Context lengths of cv, segments, two-stage, and online at level exact.  "
        "[default: 2,4,...,24 bases, or 1,2,...,12 amino acids]",
    ),
]
Metric = Annotated[
    settings.MetricName, typer.Option(help="How cv, segments, and online at level exact compare contexts.")
]
Iterations = Annotated[int, typer.Option(metavar="N", help="Rounds of EM in cv, segments and two-stage.")]
TrainSamples = Annotated[
    int, typer.Option(metavar="N", help="Positions that each fold or segment learns its weights from.")
]
TestSamples = Annotated[
    int, typer.Option(metavar="N", help="Positions that cv, segments and two-stage predict, in all.")
]
Folds = Annotated[int, typer.Option(metavar="N", help="Parts of cv, ngram and two-stage.")]
Segments = Annotated[int, typer.Option(metavar="N", help="Parts of segments.")]
Fade = Annotated[
    bool, typer.Option(help="For online at level exact: let old expectations fade, or only accumulate them.")
]


def words(values: Iterable[str]) -> list[str]:
    """The items of an option that may be repeated, and may hold several with commas."""
    return [word for value in values for word in value.replace(",", " ").split()]


def numbers(option: str, values: list[str] | None) -> list[int] | None:
    if not values:
        return None
    try:
        return [int(word) for word in words(values)]
    except ValueError:
        raise typer.BadParameter("give whole numbers with commas between", param_hint=option) from None
