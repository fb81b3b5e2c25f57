"""`cdnazip distance`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from cdnazip.cli.analysis_options import References
from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.options import Force, Level, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Column, FormatName, columns_of, write_rows
from cdnazip.outputs import atomic_output

if TYPE_CHECKING:
    from cdnazip.analysis.distance.matrix import Distances


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Each file, in a folder too, is one sequence. Of a single file, each record is.",
        ),
    ],
    per_record: Annotated[
        bool, typer.Option("--per-record", help="Compare the records of all files.")
    ] = False,
    pairs: Annotated[
        bool, typer.Option("--pairs", help="Write a row for each pair, with the shares that are explained.")
    ] = False,
    level: Level = "default",
    reference: References = None,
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
    output: Output = None,
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Measure how far apart sequences are, and build their tree.

    The normalised compression distance is near 0 for copies and near 1 for unrelated sequences. Beside
    each is the share of the row's sequence that the column's explains: a part of a genome is far from the
    whole, but all of it is explained.

    \b
    Example:
      cdnazip distance strains/ --pairs --format tsv
      cdnazip distance strains/*.fa --format phylip
      cdnazip distance mitochondria.fa --tree tree.nwk --plot tree.png
    """
    from cdnazip.analysis.distance import trees
    from cdnazip.analysis.distance.matrix import Pair, distance

    if pairs and format == "phylip":
        raise typer.BadParameter("PHYLIP is a matrix; choose another format", param_hint="--pairs")
    with results_to(output, inputs=[files, reference], force=force, plot=plot, tree=tree) as stream:
        with progress_bar("comparing", 1, quiet=quiet) as advance:
            result = distance(
                files,
                per_record=per_record,
                level=level,
                reference=reference,
                threads=threads,
                scheduler=scheduler,
                progress=advance,
            )
        if format == "phylip":
            stream.write(result.phylip())
        elif pairs:
            write_rows(columns_of(Pair, ".4f" if format == "table" else ".6f"), result, format, stream)
        else:
            _write_matrix(result, format, stream)
    if tree or plot:
        joined = result.tree()
        if tree:
            with atomic_output(tree, overwrite=force) as newick:
                newick.write(trees.newick(joined).encode())
        if plot:
            trees.draw(joined, plot)


def _write_matrix(result: "Distances", format: FormatName, stream: TextIO) -> None:
    rows = zip(result.names, result.matrix.tolist(), result.explained.tolist(), strict=True)
    if format == "json":  # a sequence may be called "name"
        write_rows([Column("name"), Column("distances"), Column("explained")], rows, format, stream)
        return
    columns = [Column("name"), *(Column(name, ".6f") for name in result.names)]
    if format == "tsv":
        write_rows(columns, ((name, *distances) for name, distances, _ in rows), format, stream)
    else:
        cells = (
            (name, *map("{:.4f} ({:.1%})".format, distances, shares)) for name, distances, shares in rows
        )
        write_rows(columns, cells, format, stream)
