"""`cdnazip profile`."""

import contextlib
import io
import logging
import re
import sys
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from cdnazip.analysis.entropy.settings import Settings
from cdnazip.cli import exact_options
from cdnazip.cli.analysis_options import Annotation, Plot, Regions, Seed
from cdnazip.cli.options import Force, Level, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.tables import Column, FormatName, tsv_text, write_rows
from cdnazip.errors import InputError
from cdnazip.outputs import atomic_output

if TYPE_CHECKING:
    from cdnazip.analysis.entropy.profile import Profile

_COLUMNS = [Column("name"), Column("start", ","), Column("end", ","), Column("bits_per_base", ".4f")]
_BLOCK_ROWS = 1 << 16
_NOT_DATA = re.compile(r"#|track|browser|$")  # how genome browsers know a header line


def command(
    file: exact_options.SequenceFile,
    method: Annotated[
        Literal["online", "cv"],
        typer.Option(
            "--method", "-m", help="online predicts a base from those before it; cv from all the rest."
        ),
    ] = "online",
    window: Annotated[int, typer.Option("--window", "-w", min=1, metavar="N", help="Bases in a mean.")] = 100,
    plot: Plot = None,
    output: Output = None,
    force: Force = False,
    level: Level = "default",
    regions: Regions = "all",
    annotation: Annotation = None,
    given: exact_options.Given = None,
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
    method only the later copy is, and with cv every copy.

    \b
    Example:
      cdnazip profile humhbb.gb --window 500 --plot humhbb.png -o humhbb.bedgraph
    """
    from cdnazip.analysis.entropy.profile import profile
    from cdnazip.analysis.plotting import check_plot_path

    inputs = [path for path in (file, annotation, *(given or ())) if path]
    if plot:
        check_plot_path(plot, inputs=inputs)
        if output and output.resolve() == plot.resolve():
            raise InputError(f"{plot} cannot be both the plot and the output")
    with contextlib.ExitStack() as stack:
        stream: TextIO = sys.stdout
        if output and str(output) != "-":
            stream = io.TextIOWrapper(
                stack.enter_context(atomic_output(output, inputs=inputs, overwrite=force)), "utf-8"
            )
            stack.callback(stream.detach)
        with progress_bar("profiling", 1, quiet=quiet) as advance:
            result = profile(
                file,
                method,
                window=window,
                level=level,
                regions=regions,
                annotation=annotation,
                given=given or None,
                threads=threads,
                progress=advance,
                windows=exact_options.numbers("--windows", windows),
                metric=metric,
                iterations=iterations,
                train_samples=train_samples,
                seed=seed,
                fade=fade,
            )
        if plot:
            result.plot(plot)
        if format == "bedgraph":
            _write_bedgraph(result, stream)
        else:
            write_rows(_COLUMNS, chain.from_iterable(_blocks(result, result.names)), format, stream)


def _blocks(result: "Profile", names: list[str]) -> Iterator[Iterator[tuple[str, int, int, float]]]:
    for first in range(0, len(result.starts), _BLOCK_ROWS):
        records, starts, ends, means = (
            column[first : first + _BLOCK_ROWS].tolist()
            for column in (result.records, result.starts, result.ends, result.bits_per_base)
        )
        yield zip(map(names.__getitem__, records), starts, ends, means, strict=True)


def _write_bedgraph(result: "Profile", stream: TextIO) -> None:
    names = ["_".join(name.split()) for name in result.names]
    names = [tsv_text("_" + name if _NOT_DATA.match(name) else name) for name in names]
    if len(set(names)) < len(names):
        logging.getLogger("cdnazip").warning(
            "%s: some records share a name, so their intervals overlap", result.source
        )
    for block in _blocks(result, names):
        stream.write("".join(map("%s\t%d\t%d\t%.4f\n".__mod__, block)))
