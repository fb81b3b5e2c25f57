"""`cdnazip profile`."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from cdnazip.analysis.entropy.settings import ProfileMethod, Settings
from cdnazip.cli import exact_options
from cdnazip.cli.analysis_options import Annotation, Plot, References, Regions, Seed
from cdnazip.cli.options import Force, Level, Output, Quiet, Threads
from cdnazip.cli.progress import clear_of_the_bar, progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Column, FormatName, tsv_text, write_blocks

if TYPE_CHECKING:
    from cdnazip.analysis.entropy.track import Track

_COLUMNS = [Column("name"), Column("start", ","), Column("end", ","), Column("bits_per_base", ".4f")]
_NOT_DATA = re.compile(r"#|track|browser|$")  # how genome browsers know a header line
_PLAIN_NAMES = re.compile(r"(?:(?!track|browser)\w[!-~]*\n)*+", re.ASCII)
_MOST_REMEMBERED = 1_000_000  # names


def command(
    file: exact_options.SequenceFile,
    method: Annotated[
        ProfileMethod,
        typer.Option(
            "--method",
            "-m",
            help="online predicts a base from those before it, and rest from all the others. "
            "cv is like rest, with a slow, full search, for up to 1 Mb.",
        ),
    ] = "online",
    window: Annotated[int, typer.Option("--window", "-w", min=1, metavar="N", help="Bases in a mean.")] = 100,
    regions_below: Annotated[
        float | None, typer.Option(metavar="BITS", help="Write instead, as BED, the runs of cheaper windows.")
    ] = None,
    regions_above: Annotated[
        float | None, typer.Option(metavar="BITS", help="Write instead, as BED, the runs of dearer windows.")
    ] = None,
    min_length: Annotated[int, typer.Option(min=0, metavar="N", help="Leave out shorter runs.")] = 0,
    region: Annotated[
        str | None,
        typer.Option(metavar="NAME:START-END", help="Write and plot only this. All is still learned from."),
    ] = None,
    plot: Plot = None,
    output: Output = None,
    force: Force = False,
    level: Level = "default",
    regions: Regions = "all",
    annotation: Annotation = None,
    given: exact_options.Given = None,
    reference: References = None,
    windows: exact_options.Windows = None,
    metric: exact_options.Metric = Settings.metric,
    iterations: exact_options.Iterations = Settings.iterations,
    train_samples: exact_options.TrainSamples = Settings.train_samples,
    seed: Seed = Settings.seed,
    fade: exact_options.Fade = Settings.fade,
    format: Annotated[
        Literal["bedgraph", FormatName], typer.Option(help="All count from 0, ends excluded.")
    ] = "bedgraph",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Show code length along a sequence, as bedGraph.

    Coordinates are the file's own, and no interval covers an N. Repeats are cheap: with the default
    method only the later copy is, and with rest every copy.

    \b
    Examples:
      cdnazip profile humhbb.gb --window 500 --plot humhbb.png -o humhbb.bedgraph
      cdnazip profile genome.fa --method rest --regions-below 1 -o repeats.bed
      cdnazip profile strain.fa --given other.fa --regions-above 1 -o islands.bed
    """
    from cdnazip.analysis.entropy.profile import Profiler
    from cdnazip.analysis.entropy.profile_plot import Overview
    from cdnazip.analysis.entropy.track import regions_of

    thresholds = tuple(each for each in (regions_below, regions_above) if each is not None)
    if min_length and not thresholds:
        raise typer.BadParameter("it needs --regions-below or --regions-above", param_hint="--min-length")
    overview = Overview(window)

    def noted(piece: "Track") -> "Track":
        if plot:
            overview.add(piece)
        return piece

    with (
        results_to(output, inputs=[file, annotation, given, reference], force=force, plot=plot) as stream,
        progress_bar("profiling", 1, quiet=quiet) as advance,
    ):
        profiler = Profiler(
            file,
            method,
            window=window,
            level=level,
            region=region,
            regions=regions,
            annotation=annotation,
            given=given or None,
            reference=reference,
            threads=threads,
            progress=advance,
            windows=exact_options.numbers("--windows", windows),
            metric=metric,
            iterations=iterations,
            train_samples=train_samples,
            seed=seed,
            fade=fade,
        )
        pieces: Iterator[Track] = map(noted, profiler.pieces())
        if thresholds:
            pieces = regions_of(pieces, regions_below, regions_above, min_length)
        pieces = clear_of_the_bar(pieces, stream)
        if format == "bedgraph":
            _write_bed(pieces, str(file), stream)
        else:
            write_blocks(_COLUMNS, chain.from_iterable(each.in_columns() for each in pieces), format, stream)
    if plot:
        overview.draw(profiler.caption, plot, thresholds)


def _write_bed(pieces: Iterable["Track"], source: str, stream: TextIO) -> None:
    """bedGraph is BED whose fourth column is a number."""
    seen: set[str] = set()
    warned = False
    for piece in pieces:
        names = piece.names
        if not _PLAIN_NAMES.fullmatch("\n".join([*names, ""])):
            names = ["_".join(name.split()) for name in names]
            names = [tsv_text("_" + name if _NOT_DATA.match(name) else name) for name in names]
        if not warned and len(seen) < _MOST_REMEMBERED:
            expected = len(seen) + len(names) - piece.resumed
            seen.update(names)
            if warned := len(seen) < expected:
                logging.getLogger("cdnazip").warning(
                    "%s: some records share a name, so their intervals overlap", source
                )
        for columns in replace(piece, names=names).in_columns():
            stream.write("".join(map("%s\t%d\t%d\t%.4f\n".__mod__, zip(*columns, strict=True))))
