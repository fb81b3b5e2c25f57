"""`cdnazip distance`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.options import Force, Level, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.tables import Column, write_rows
from cdnazip.errors import InputError
from cdnazip.outputs import atomic_output, check_output


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="Each file is one sequence. Of a single file, each record is."
        ),
    ],
    per_record: Annotated[
        bool, typer.Option("--per-record", help="Compare the records of all files.")
    ] = False,
    level: Level = "default",
    format: Annotated[
        Literal["table", "tsv", "json", "phylip"],
        typer.Option("--format", help="table is for reading; the others are for programs."),
    ] = "table",
    tree: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a neighbour-joining tree here, as Newick.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the tree as .png, .svg or .pdf.")
    ] = None,
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Measure how far apart sequences are, and build their tree.

    The normalised compression distance is near 0 for copies and near 1 for unrelated sequences.

    \b
    Example:
      cdnazip distance strains/*.fa --format phylip
      cdnazip distance mitochondria.fa --tree tree.nwk --plot tree.png
    """
    from cdnazip.analysis.distance import trees
    from cdnazip.analysis.distance.matrix import distance
    from cdnazip.analysis.plotting import check_plot_path

    if plot:
        check_plot_path(plot, inputs=files)
    if tree:
        # `--tree *.fa` takes the first sequence file for the output.
        check_output(tree, inputs=files, overwrite=force)
        if not tree.absolute().parent.is_dir():
            raise InputError(f"{tree}: its folder does not exist")
        if plot and plot.resolve() == tree.resolve():
            raise InputError("--tree and --plot need different files")
    with progress_bar("comparing", 1, quiet=quiet) as advance:
        result = distance(
            files, per_record=per_record, level=level, threads=threads, scheduler=scheduler, progress=advance
        )
    if format == "phylip":
        sys.stdout.write(result.phylip())
    else:
        rows = list(zip(result.names, result.matrix.tolist(), strict=True))
        if format == "json":  # a sequence may be called "name"
            write_rows([Column("name"), Column("distances")], rows, format)
        else:
            columns = [Column(name, ".4f" if format == "table" else ".6f") for name in result.names]
            write_rows([Column("name"), *columns], ((name, *row) for name, row in rows), format)
    if tree or plot:
        joined = result.tree()
        if tree:
            with atomic_output(tree, overwrite=force) as stream:
                stream.write(trees.newick(joined).encode())
        if plot:
            trees.draw(joined, plot)
