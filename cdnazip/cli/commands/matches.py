"""`cdnazip matches`."""

from typing import Annotated

import typer

from cdnazip.analysis.entropy.settings import MAX_WINDOW, Settings
from cdnazip.cli import exact_options
from cdnazip.cli.analysis_options import Annotation, References, Regions, Seed
from cdnazip.cli.options import Force, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Column, Format, write_rows

_COLUMNS = [
    Column("distance"),
    Column("expected", ".5g"),
    Column("observed", ".3f"),
    Column("percent_hit", ".1f"),
    Column("percent_correct", ".2f"),
]


def command(
    file: exact_options.SequenceFile,
    window: Annotated[
        int, typer.Option("--window", "-w", min=1, max=MAX_WINDOW, metavar="N", help="Bases in a context.")
    ] = 20,
    both_strands: Annotated[bool, typer.Option("--both-strands", help="Count inverted matches too.")] = False,
    samples: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most contexts to search for.")
    ] = Settings.test_samples,
    seed: Seed = Settings.seed,
    regions: Regions = "all",
    annotation: Annotation = None,
    reference: References = None,
    format: Format = "table",
    output: Output = None,
    force: Force = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Count near matches, and see how well they predict.

    Contexts from the first eighth of the sequence are compared with all those in the rest. For each
    Hamming distance, this shows the matches that a context would have in random DNA and those that it
    has, the share of contexts with any, and how often a match is followed by the context's next base.

    \b
    Example:
      cdnazip matches humhbb.gb --window 16
    """
    from cdnazip.analysis.entropy.matches import matches

    with results_to(output, inputs=[file, annotation, reference], force=force) as stream:
        with progress_bar("searching", 1, quiet=quiet) as advance:
            rows = matches(
                file,
                window=window,
                both_strands=both_strands,
                samples=samples,
                seed=seed,
                regions=regions,
                annotation=annotation,
                reference=reference,
                threads=threads,
                progress=advance,
            )
        write_rows(_COLUMNS, rows, format, stream)
