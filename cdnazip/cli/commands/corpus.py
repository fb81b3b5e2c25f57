"""`cdnazip corpus fetch` and `cdnazip corpus run`."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cdnazip.analysis.entropy.settings import Settings
from cdnazip.cli import exact_options
from cdnazip.cli.analysis_options import Plot, References, Seed
from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.options import Force, Level, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.repeats import StrictCommand
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Column, Format, write_rows
from cdnazip.errors import CdnazipError

if TYPE_CHECKING:
    from cdnazip.analysis.entropy.corpus import Row

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of sequences.")]

_COLUMNS = [
    Column("name"),
    Column("bases", ","),
    Column("paper_bases", ","),
    *chain(
        *(
            (Column(each, ".3f"), Column(f"paper_{each}", ".2f"))
            for each in ("h1", "h4", "h6", "cv", "segments")
        )
    ),
    Column("compress", ".3f"),
    Column("biocompress_2", ".2f"),
    Column("unix_compress", ".2f"),
    Column("kind"),
    Column("group"),
]

command = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="""Fetch a benchmark of 34 sequences, or measure your own.

    The benchmark and its published figures are those of Loewenstern and Yianilos, who devised the CDNA model.

    \b
    Example:
      cdnazip corpus fetch paper/
      cdnazip corpus run paper/ --plot figure2.png
    """,
)


@command.command(cls=StrictCommand)
def fetch(
    folder: Folder,
    loci: Annotated[
        list[str] | None, typer.Argument(metavar="[LOCUS]...", help="Only these.  [default: all 34]")
    ] = None,
    email: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Sent to NCBI, so that it can reach you about a problem."),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            envvar="CDNAZIP_EUTILS_URL",
            help="The base address of a mirror of the E-utilities.",
        ),
    ] = None,
    format: Format = "table",
    quiet: Quiet = False,
) -> None:
    """Download the benchmark's sequences from NCBI, and say where their lengths have changed.

    Files that are already there are kept, so running it again fetches only what is missing.

    \b
    Example:
      cdnazip corpus fetch paper/ HUMHBB HUMRETBLAS
    """
    from cdnazip.analysis.entropy.corpus_fetch import EUTILS, Fetched, fetch_corpus
    from cdnazip.analysis.entropy.manifest import sequences

    rows = []
    with progress_bar("fetching", len(loci or sequences()), quiet=quiet) as advance:
        for row in fetch_corpus(folder, loci or (), email=email, url=url or EUTILS):
            rows.append(row)
            advance(1)
    write_rows([Column(name, "," * name.endswith("bases")) for name in Fetched._fields], rows, format)
    if failed := [row.locus for row in rows if row.status == "failed"]:
        raise CdnazipError(f"could not fetch {', '.join(failed)}")


@command.command(cls=StrictCommand)
def run(
    folder: Folder,
    plot: Plot = None,
    level: Level = "default",
    windows: exact_options.Windows = None,
    metric: exact_options.Metric = Settings.metric,
    iterations: exact_options.Iterations = Settings.iterations,
    train_samples: exact_options.TrainSamples = Settings.train_samples,
    test_samples: exact_options.TestSamples = Settings.test_samples,
    folds: exact_options.Folds = Settings.folds,
    segments: exact_options.Segments = Settings.segments,
    seed: Seed = Settings.seed,
    reference: References = None,
    format: Format = "table",
    output: Output = None,
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Measure every sequence file in a folder, beside the published figures.

    A file is matched to the benchmark by its name or its record's: a locus or an accession. Means are
    weighted by length. The column compress is the size of an archive at --level.

    \b
    Example:
      cdnazip corpus run corpus/ --plot figure2.png
    """
    from cdnazip.analysis.entropy.corpus import plot_corpus, run_corpus

    with results_to(output, inputs=[folder, reference], force=force, plot=plot) as stream:
        with progress_bar("measuring", 1, quiet=quiet) as advance:
            rows = run_corpus(
                folder,
                level=level,
                reference=reference,
                threads=threads,
                scheduler=scheduler,
                progress=advance,
                windows=exact_options.numbers("--windows", windows),
                metric=metric,
                iterations=iterations,
                train_samples=train_samples,
                test_samples=test_samples,
                folds=folds,
                segments=segments,
                seed=seed,
            )
        columns = _COLUMNS
        if format == "table":
            columns = [
                each._replace(name="paper") if each.name.startswith("paper_") else each
                for each in columns[:-2]
            ]
        write_rows(columns, (_cells(row)[: len(columns)] for row in rows), format, stream)
    if plot:
        plot_corpus(rows, plot)


def _cells(row: "Row") -> list[object]:
    ours, paper = row.ours, row.published
    pairs = zip(ours, (paper.h1, paper.h4, paper.h6, paper.cdna, paper.cdna_compress), strict=False)
    others = ours.compress, paper.biocompress_2, paper.unix_compress
    return [row.name, row.bases, paper.bases, *chain(*pairs), *others, row.kind, row.group]
