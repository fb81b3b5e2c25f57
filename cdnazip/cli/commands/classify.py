"""`cdnazip classify`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cdnazip.cli import labelling
from cdnazip.cli.analysis_options import Annotation
from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.options import Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.tables import Column, Format, write_rows

_COLUMNS = [
    Column("query"),
    Column("class"),
    Column("posterior", ".6f"),
    Column("bits_per_base", ".4f"),
    Column("runner_up"),
    Column("margin", ".2f"),
    Column("bases", ","),
]


def command(
    queries: Annotated[
        list[Path],
        typer.Argument(
            metavar="QUERY...", help="FASTA, FASTQ, GenBank or EMBL, maybe compressed; - is standard input."
        ),
    ],
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Classes saved by train.")] = None,
    class_files: labelling.ClassFiles = None,
    class_set: labelling.ClassSet = None,
    labels: labelling.Labels = None,
    label_pattern: labelling.LabelPattern = None,
    by_region: labelling.ByRegion = False,
    annotation: Annotation = None,
    method: labelling.Method = None,
    priors: labelling.Priors = None,
    closed: labelling.Closed = False,
    all_classes: Annotated[
        bool, typer.Option("--all", help="Add every class's code length in bits.")
    ] = False,
    format: Format = "table",
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Assign each record to the class that compresses it best.

    A record that no class explains better than its own composition does is unclassified. The margin is
    how many more bits the runner-up takes.

    \b
    Example:
      cdnazip classify --class human=human.fa --class phage=lambda.fa reads.fq.gz
      cdnazip classify --classes genomes/ --prior human=0.9 reads.fq.gz
      cdnazip classify --model classes.cdm --format tsv reads.fq.gz
    """
    from cdnazip.analysis.classify.classifier import Classifier

    given = labelling.ClassOptions(class_files, class_set, labels, label_pattern, by_region, annotation)
    options = {
        "priors": labelling.parse_priors(priors),
        "closed": closed,
        "threads": threads,
        "scheduler": scheduler,
    }
    for path in queries:
        if path != Path("-"):
            path.stat()  # a mistyped name must not wait for training
    if model is None:
        sources = given.sources()
        with progress_bar("learning", len(sources), quiet=quiet) as advance:
            classifier = Classifier(method or "compress").set_params(**options).fit(sources, progress=advance)
    elif any(given):
        raise typer.BadParameter("--model already holds the classes, so give no others")
    else:
        classifier = Classifier.load(model, **options)
        if method not in (None, classifier.method):
            raise typer.BadParameter(f"{model} was trained with --method {classifier.method}")
    names = [
        *classifier.classes_.tolist(),
        *["unclassified"] * (classifier.method == "compress"),
    ] * all_classes
    columns = [*_COLUMNS, *(Column(f"bits:{name}", ".2f") for name in names)]
    # A bar would be drawn among the rows.
    with progress_bar("classifying", quiet=quiet or sys.stdout.isatty()) as advance:
        calls = classifier.classify(queries, all_classes=all_classes, progress=advance)
        write_rows(columns, ((*call[:-1], *call.bits[: len(names)]) for call in calls), format)
