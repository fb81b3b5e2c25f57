"""`cdnazip entropy`."""

from collections.abc import Iterator
from itertools import chain, compress
from pathlib import Path
from typing import Annotated, Any, Literal, TextIO

import typer

from cdnazip.analysis.entropy.settings import FirstStage, Settings
from cdnazip.cli import exact_options
from cdnazip.cli.analysis_options import Annotation, PerRecord, References, Regions, Seed, Sequences
from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.options import Force, Level, Output, Quiet, Threads
from cdnazip.cli.progress import clear_of_the_bar, progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Block, Column, Format, FormatName, write_blocks

_COLUMNS = [
    Column("name"),
    Column("method"),
    Column("bases", ","),
    Column("bits_per_base", ".4f"),
    Column("standard_error", ".4f"),
    Column("order"),
    Column("skipped", ","),
]
_HELD_ROWS = 10_000  # before any are written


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
    reference: References = None,
    format: Format = "table",
    output: Output = None,
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Measure sequences in bits per base.

    \b
    Methods:
      compress   the size of an archive of the bases by the model of --level
      online     the same model's cost, without the archive's 30 bytes of overhead
      cv         each eighth predicted from the rest, by a slow, full search
      segments   each twentieth predicted from those before, by that search
      ngram      each base from the K-1 before it, by counts from other eighths
      two-stage  for coding sequence: the amino acid, and then its codon

    With no --method it is compress, but online for --per-record and wherever that overhead would be over
    1% of the figure.

    \b
    Example:
      cdnazip entropy genome.fa
      cdnazip entropy genomes/ --format tsv -o entropies.tsv
      cdnazip entropy humhbb.gb --method cv,ngram --regions noncoding
      cdnazip entropy strain.fa --given reference.fa --format json
    """
    from cdnazip.analysis.entropy.measure import entropies

    methods: Any = exact_options.words(method) if method else None
    inputs: Any = [files, given, annotation, given_annotation, reference]
    with (
        results_to(output, inputs=inputs, force=force) as stream,
        progress_bar("measuring", len(files), quiet=quiet) as advance,
    ):
        results = entropies(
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
            fade=fade,
            first_stage=first_stage,
        )
        _write(results.in_columns, format, stream)


def _write(blocks: Iterator[Block], format: FormatName, stream: TextIO) -> None:
    """What was measured before a failure is still written."""
    from cdnazip.analysis.entropy.tasks import until_failure

    failures: list[Exception] = []
    rest = until_failure(blocks, failures)
    held: list[list[Any]] = [[] for _ in _COLUMNS]
    for block in rest:
        for column, values in zip(held, block, strict=True):
            column += values
        if len(held[0]) >= _HELD_ROWS:
            break
    # A table for reading drops the columns that these methods leave empty. Later rows may yet skip letters.
    needed = [format != "table" or at < 4 or any(values) for at, values in enumerate(held)]
    needed[-1] = needed[-1] or len(held[0]) >= _HELD_ROWS
    if held[0]:
        kept = (list(compress(block, needed)) for block in chain([held], rest))
        write_blocks(list(compress(_COLUMNS, needed)), clear_of_the_bar(kept, stream), format, stream)
    if failures:
        raise failures[0]
