"""`cdnazip classify`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cdnazip.cli import labelling
from cdnazip.cli.analysis_options import SEQUENCE_HELP, Annotation, References
from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.messages import counted, say
from cdnazip.cli.options import Force, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Block, Column, Format, write_blocks, write_rows
from cdnazip.errors import InputError
from cdnazip.outputs import is_stream

if TYPE_CHECKING:
    from cdnazip.analysis.classify.census import Census
    from cdnazip.analysis.classify.classifier import Classifier

_CALLS_SHOWN = 4
_COLUMNS = [
    Column("query"),
    Column("class"),
    Column("posterior", ".6f"),
    Column("bits_per_base", ".4f"),
    Column("runner_up"),
    Column("margin", ".2f"),
    Column("bases", ","),
    Column("matched", ".3f"),
]
_ABUNDANCES = [
    Column("class"),
    Column("called"),
    Column("estimated", ".1f"),
    Column("share", ".6f"),
    Column("share_of_classified", ".6f"),
]


def command(
    queries: Annotated[list[Path], typer.Argument(metavar="QUERY...", help=SEQUENCE_HELP)],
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
    min_posterior: labelling.MinPosterior = None,
    taxonomy: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE|FOLDER",
            help="A table of each class's lineage, or the folder of NCBI's nodes.dmp and names.dmp.",
        ),
    ] = None,
    paired: Annotated[
        bool,
        typer.Option(
            "--paired", help="Reads are pairs, in two files or interleaved in one. Mates get one call."
        ),
    ] = False,
    window: Annotated[
        int | None,
        typer.Option(min=1, metavar="BASES", help="Classify a long record in pieces of this length."),
    ] = None,
    all_classes: Annotated[
        bool, typer.Option("--all", help="Add every class's code length in bits.")
    ] = False,
    reference: References = None,
    output: Output = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the counts as a Kraken report, for MultiQC or Pavian."),
    ] = None,
    abundance: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each class's estimated share of the sample, as TSV."),
    ] = None,
    split: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Sort the reads into a file for each class, and one of the unclassified."
        ),
    ] = None,
    force: Force = False,
    format: Format = "table",
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Tell which of your genomes each read or contig is from.

    A class is named only if the record matches it more closely than another species would. A record that
    matches several classes alike is ambiguous or, with --taxonomy, gets the taxon that they share. Any
    other is unclassified.

    \b
    Example:
      cdnazip classify --class human=human.fa --paired reads_1.fq.gz reads_2.fq.gz --split sorted -o calls.txt
      cdnazip classify --classes genomes/ --taxonomy taxdump/ --report sample.kreport reads.fq.gz
      cdnazip classify --model classes.cdm --window 5000 --format tsv contigs.fa
    """
    from cdnazip.analysis.classify.batches import Reading
    from cdnazip.analysis.classify.labelled import holds_files
    from cdnazip.analysis.classify.splitting import make_folder
    from cdnazip.analysis.classify.taxonomy import taxonomy_files
    from cdnazip.archive.api import load_reference

    given = labelling.ClassOptions(class_files, class_set, labels, label_pattern, by_region, annotation)
    if model and any(given):
        raise typer.BadParameter("--model already holds the classes, so give no others")
    reading = Reading(paired, window, verbatim=split is not None)
    reading.check()
    written = [path.resolve() for path in (output, report, abundance, split) if path and not is_stream(path)]
    printed = [output or Path("-"), report, abundance].count(Path("-"))
    if len(set(written)) < len(written) or printed > 1:
        raise InputError(
            "each output needs a different file; the calls go to standard output unless -o is given"
        )
    inputs = [
        *queries,
        *([model] if model else given.files()),
        *(taxonomy_files(taxonomy) if taxonomy else ()),
        *(reference or ()),
    ]
    options: dict[str, Any] = {
        "priors": labelling.parse_priors(priors),
        "closed": closed,
        "min_posterior": min_posterior,
        "taxonomy": taxonomy,
        "threads": threads,
        "scheduler": scheduler,
    }
    with contextlib.ExitStack() as stack:
        if split and any(split.resolve() == path.parent for path in written):
            make_folder(split)
        rows, counts, shares = (
            stack.enter_context(results_to(path, inputs=inputs, force=force))
            for path in (output, report, abundance)
        )
        options["reference"] = load_reference(reference)
        classifier = _classifier(model, given, method, options, quiet)
        run = classifier.run(reading)
        recording = run.recording(
            queries, census=bool(written or report or abundance), split=split, force=force, inputs=inputs
        )
        census = stack.enter_context(recording)
        names = [*classifier.classes_.tolist(), *["unclassified"] * (classifier.method == "compress")]
        extras = [Column("start", ","), Column("end", ",")] * bool(window)
        extras += [Column("file")] * (len(queries) > 1 + paired or holds_files(queries[0]))
        bits = [Column(f"bits:{name}", ".2f") for name in names] * all_classes
        # A bar would be drawn among the rows.
        with progress_bar("classifying", quiet=quiet or rows.isatty()) as advance:
            blocks = _blocks(run.blocks(queries, all_classes, advance), extras, len(bits))
            write_blocks([*_COLUMNS, *extras, *bits], blocks, format, rows)
        if report:
            counts.write(census.report())
        if abundance:
            write_rows(_ABUNDANCES, census.abundances(), "tsv", shares)
    if written and not quiet:
        say(_closing_line(census, "pair" if paired else "window" if window else "record"))


def _closing_line(census: "Census", noun: str) -> str:
    calls = census.calls()
    queries = sum(count for _, count in calls)
    shares = [f"{count / queries:.2%} {label}" for label, count in calls[:_CALLS_SHOWN]]
    if rest := sum(count for _, count in calls[_CALLS_SHOWN:]):
        shares.append(f"{rest / queries:.2%} others")
    return f"{counted(queries, noun)}: {', '.join(shares)}"


def _classifier(
    model: Path | None,
    given: labelling.ClassOptions,
    method: labelling.MethodName | None,
    options: dict[str, Any],
    quiet: bool,
) -> "Classifier":
    from cdnazip.analysis.classify.classifier import Classifier

    if model is None:
        sources = given.sources(options["reference"])
        with progress_bar("learning", len(sources), quiet=quiet) as advance:
            return Classifier(method or "compress", **options).fit(sources, progress=advance)
    classifier = Classifier.load(model, **options)
    if method not in (None, classifier.method):
        raise typer.BadParameter(f"{model} was trained with --method {classifier.method}")
    return classifier


def _blocks(batches: Iterator[dict[str, list[Any]]], extras: list[Column], bits: int) -> Iterator[Block]:
    for own in batches:
        by_class = list(zip(*own["bits"], strict=True))[:bits] if bits else []
        yield [
            *(own["label" if each.name == "class" else each.name] for each in (*_COLUMNS, *extras)),
            *by_class,
        ]
