from typing import Annotated

import typer

from cdnazip.cli.analysis_options import Annotation, PerRecord, Plot, References, Regions, Seed, Sequences
from cdnazip.cli.options import Force, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Format, columns_of, write_rows

# A table must fit a terminal; TSV and JSON have every column.
_SHOWN = "name", "q", "entropy", "limit_entropy", "quality", "shuffled_quality", "shuffled_quality_sd"


def command(
    files: Sequences,
    max_length: Annotated[int, typer.Option(metavar="Q", help="The longest word.")] = 10,
    from_length: Annotated[
        int | None, typer.Option(metavar="J", help="Reconstruct from words of this length.  [default: q - 1]")
    ] = None,
    shuffles: Annotated[int, typer.Option(metavar="N", help="Shuffled texts to compare with.")] = 100,
    words: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="List instead the N words furthest from their reconstruction."),
    ] = None,
    word_length: Annotated[int, typer.Option(min=2, max=12, metavar="Q", help="Their length.")] = 6,
    per_record: PerRecord = False,
    per_gene: Annotated[bool, typer.Option("--per-gene", help="Report on each spliced CDS.")] = False,
    regions: Regions = "all",
    annotation: Annotation = None,
    plot: Plot = None,
    seed: Seed = 0,
    reference: References = None,
    format: Format = "table",
    output: Output = None,
    force: Force = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Measure how well shorter words predict longer ones.

    For each word length q: the entropy of the words, and the quality of their maximum-entropy
    reconstruction from shorter words, beside that of shuffled sequence.

    \b
    Examples:
      cdnazip dictionary phage.fa --plot quality.png
      cdnazip dictionary phage.fa --words 10 --word-length 4
    """
    from cdnazip.analysis.companions.dictionary import Departure, DictionaryRow, dictionary

    with results_to(output, inputs=[files, annotation, reference], force=force, plot=plot) as stream:
        with progress_bar("counting", 1, quiet=quiet) as advance:
            found = dictionary(
                files,
                max_length=max_length,
                from_length=from_length,
                shuffles=0 if words and not plot else shuffles,
                seed=seed,
                per="gene" if per_gene else "record" if per_record else "file",
                regions=regions,
                annotation=annotation,
                reference=reference,
                threads=threads,
                progress=advance,
            )
        if plot:
            found.plot(plot)
        if words:
            write_rows(columns_of(Departure, ".2f"), found.departures(word_length, words), format, stream)
        else:
            columns = [each for each in columns_of(DictionaryRow) if format != "table" or each.name in _SHOWN]
            write_rows(
                columns, ([getattr(row, each.name) for each in columns] for row in found), format, stream
            )
