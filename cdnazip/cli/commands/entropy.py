"""`cdnazip entropy`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cdnazip.analysis.entropy.settings import FirstStage, Settings
from cdnazip.cli import exact_options
from cdnazip.cli.analysis_options import Annotation, PerRecord, Regions, Seed, Sequences
from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.options import Level, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.tables import Column, Format, write_rows

_COLUMNS = [
    Column("name"),
    Column("method"),
    Column("bases", ","),
    Column("bits_per_base", ".4f"),
    Column("standard_error", ".4f"),
    Column("order"),
    Column("skipped", ","),
]


def command(
    files: Sequences,
    method: Annotated[
        list[str] | None,
        typer.Option("--method", "-m", metavar="NAME,...", help="One or more of the above."),
    ] = None,
    level: Level = "default",
    per_record: PerRecord = False,
    regions: Regions = "all",
    annotation: Annotation = None,
    given: exact_options.Given = None,
    given_regions: Annotated[
        Literal["all", "coding", "noncoding"], typer.Option(help="As --regions, for --given.")
    ] = "all",
    given_annotation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For --given.  [default: --annotation, if needed]")
    ] = None,
    order: Annotated[
        list[str] | None, typer.Option(metavar="K,...", help="Word lengths of ngram.  [default: 1,4,6]")
    ] = None,
    windows: exact_options.Windows = None,
    metric: exact_options.Metric = Settings.metric,
    iterations: exact_options.Iterations = Settings.iterations,
    train_samples: exact_options.TrainSamples = Settings.train_samples,
    test_samples: exact_options.TestSamples = Settings.test_samples,
    folds: exact_options.Folds = Settings.folds,
    segments: exact_options.Segments = Settings.segments,
    seed: Seed = Settings.seed,
    fade: exact_options.Fade = Settings.fade,
    first_stage: Annotated[
        FirstStage, typer.Option(help="What predicts the amino acid in two-stage.")
    ] = Settings.first_stage,
    format: Format = "table",
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Measure sequences in bits per base.

    \b
    Methods:
      compress   the size of a real archive of the bases, at --level
      online     the same model's code length, without the container
      cv         the paper's model: each eighth predicted from the rest
      segments   the paper's model: each twentieth predicted from those before
      ngram      each base from the K-1 before it, by counts from other eighths
      two-stage  for coding sequence: the amino acid, and then its codon

    With no --method it is compress, but online for --per-record and wherever the container would be over
    1% of the figure.

    \b
    Example:
      cdnazip entropy genome.fa
      cdnazip entropy humhbb.gb --method cv,ngram --regions noncoding
      cdnazip entropy strain.fa --given reference.fa --format json
    """
    from cdnazip.analysis.entropy.measure import Entropy, entropies

    methods: Any = exact_options.words(method) if method else None
    for path in [*files, *(given or ()), *filter(None, [annotation, given_annotation])]:
        if path != Path("-"):
            path.stat()  # a mistyped last name must not wait for all the others
    rows: list[Entropy] = []
    try:
        with progress_bar("measuring", len(files), quiet=quiet) as advance:
            rows += entropies(
                files,
                methods,
                level=level,
                orders=exact_options.numbers("--order", order),
                per_record=per_record,
                regions=regions,
                annotation=annotation,
                given=given or None,
                given_regions=given_regions,
                given_annotation=given_annotation,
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
                fade=fade,
                first_stage=first_stage,
            )
    finally:
        # What was measured before a failure is still shown.
        if rows:
            # A table for reading drops the columns that these methods leave empty.
            kept = [
                i for i in range(len(_COLUMNS)) if format != "table" or i < 4 or any(row[i] for row in rows)
            ]
            write_rows([_COLUMNS[i] for i in kept], ([row[i] for i in kept] for row in rows), format)
