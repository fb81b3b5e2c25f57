"""`cdnazip evaluate`."""

import json
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from cdnazip.cli import labelling
from cdnazip.cli.analysis_options import Annotation, Plot, References
from cdnazip.cli.options import Force, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Column, Format, FormatName, Row, write_rows

if TYPE_CHECKING:
    from cdnazip.analysis.classify.evaluate import Evaluation

_SHARES = (
    "accuracy",
    "balanced_accuracy",
    "best_class_accuracy",
    "unclassified",
    "calibration_error",
    "ambiguous",
)
_SUMMARY = [Column("queries", ","), *(Column(name, ".4f") for name in _SHARES)]
_BANDS = [
    Column("low"),
    Column("high"),
    Column("calls", ","),
    Column("mean_posterior", ".4f"),
    Column("accuracy", ".4f"),
]


def command(
    class_files: labelling.ClassFiles = None,
    class_set: labelling.ClassSet = None,
    labels: labelling.Labels = None,
    label_pattern: labelling.LabelPattern = None,
    by_region: labelling.ByRegion = False,
    annotation: Annotation = None,
    method: labelling.Method = None,
    fragment: Annotated[
        int | None, typer.Option(min=1, metavar="BASES", help="Test on pieces this long, not whole records.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2, metavar="N", help="Parts that are held out in turn.")] = 5,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Decides which records share a fold.")] = 0,
    priors: labelling.Priors = None,
    closed: labelling.Closed = False,
    min_posterior: labelling.MinPosterior = None,
    only: Annotated[
        Literal["summary", "calibration", "confusion"] | None,
        typer.Option(help="Show one table.  [default: all, but only the summary as tsv]"),
    ] = None,
    reference: References = None,
    output: Output = None,
    plot: Plot = None,
    force: Force = False,
    format: Format = "table",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Cross-validate a classifier on labelled sequences.

    It reports accuracy, how well posteriors are calibrated, and the confusion matrix. Records are held
    out whole; a class of one record is held out a part at a time.

    \b
    Example:
      cdnazip evaluate --classes genomes.fa --labels genotypes.tsv --fragment 150 --plot confusion.png
      cdnazip evaluate --classes genes.gb --by-region --fragment 54 --closed --method hexamer
    """
    from cdnazip.analysis.classify.evaluate import evaluate
    from cdnazip.archive.api import load_reference

    given = labelling.ClassOptions(class_files, class_set, labels, label_pattern, by_region, annotation)
    with results_to(output, inputs=[given.files(), reference], force=force, plot=plot) as stream:
        loaded = load_reference(reference)
        with progress_bar("evaluating", 1, quiet=quiet) as advance:
            result = evaluate(
                given.sources(loaded),
                method=method or "compress",
                folds=folds,
                fragment=fragment,
                priors=labelling.parse_priors(priors),
                closed=closed,
                min_posterior=min_posterior,
                seed=seed,
                reference=loaded,
                threads=threads,
                progress=advance,
            )
        _write(result, only, format, stream)
    if plot:
        result.plot(plot)


def _write(result: "Evaluation", only: str | None, format: FormatName, stream: TextIO) -> None:
    tables = _tables(result)
    if format == "json" and only is None:
        plain = {
            "calibration": [b._asdict() for b in result.calibration],
            "confusion": result.confusion.tolist(),
        }
        print(json.dumps(vars(result) | plain, indent=2), file=stream)
    elif only or format == "tsv":
        write_rows(*tables[only or "summary"], format, stream)
    else:
        for number, table in enumerate(tables.values()):
            print(end="\n" * bool(number), file=stream)
            write_rows(*table, format, stream)


def _tables(result: "Evaluation") -> dict[str, tuple[list[Column], list[Row]]]:
    called = [Column(str(name), ",") for name in (*result.classes, "unclassified")]
    counts: list[Row] = [
        [name, *row] for name, row in zip(result.classes, result.confusion.tolist(), strict=True)
    ]
    return {
        "summary": (_SUMMARY, [[getattr(result, column.name) for column in _SUMMARY]]),
        "calibration": (_BANDS, list(result.calibration)),
        "confusion": ([Column("true/called"), *called], counts),
    }
