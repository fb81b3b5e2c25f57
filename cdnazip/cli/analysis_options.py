"""Options that the analysis commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

SEQUENCE_HELP = (
    "FASTA, FASTQ, GenBank, EMBL or bare sequence, compressed or not, or a folder or collection of those. "
    "Give - to read standard input."
)
Sequences = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help=SEQUENCE_HELP,
    ),
]
Annotation = Annotated[
    Path | None,
    typer.Option("--annotation", metavar="FILE", help="Take the features from this GFF3 or GTF file."),
]
Regions = Annotated[
    Literal["all", "coding", "noncoding"],
    typer.Option("--regions", help="Use only the bases inside, or outside, the CDS features."),
]
PerRecord = Annotated[bool, typer.Option("--per-record", help="Report on each record, not on each file.")]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Draw to a .png, .svg or .pdf file.")
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", help="Seed of the random choices.")]
References = Annotated[
    list[Path] | None,
    typer.Option("--reference", metavar="FILE", help="The reference that the input archives need."),
]
