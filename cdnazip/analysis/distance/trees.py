"""Trees from distances, built, written and drawn by Biopython."""

import io
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath

if TYPE_CHECKING:
    from Bio.Phylo.BaseTree import Tree

_MOST_INCHES = 200


def join_neighbours(names: list[str], matrix: NDArray[np.float64]) -> "Tree":
    from Bio.Phylo.TreeConstruction import DistanceMatrix, DistanceTreeConstructor

    # Leaves are numbered until the tree is built, since Biopython gives its inner nodes names too.
    numbers = [str(number) for number in range(len(names))]
    triangle = [row[: number + 1] for number, row in enumerate(matrix.tolist())]
    try:
        tree = DistanceTreeConstructor().nj(DistanceMatrix(numbers, triangle))
        for clade in tree.find_clades():
            name = names[int(clade.name)] if clade.is_terminal() else None
            clade.name = name and "".join(each if each.isprintable() else "?" for each in name)
            clade.branch_length = max(clade.branch_length or 0.0, 0.0)
        if len(names) > 2 and tree.total_branch_length():
            tree.root_at_midpoint()
        tree.ladderize()
    except RecursionError as error:
        raise InputError(
            "this tree is too deep to build here: give the PHYLIP matrix to a tree program"
        ) from error
    return tree


def newick(tree: "Tree") -> str:
    from Bio import Phylo

    text = io.StringIO()
    Phylo.write(tree, text, "newick", format_branch_length="%.6f")
    return text.getvalue()


def draw(tree: "Tree", path: StrPath) -> None:
    from Bio import Phylo

    with figure_saved(path, size=(8, min(1.5 + 0.2 * tree.count_terminals(), _MOST_INCHES))) as figure:
        axes = figure.subplots()
        Phylo.draw(tree, lambda clade: clade.name and plain(clade.name), do_show=False, axes=axes)
        axes.set(xlabel="compression distance", ylabel="", yticks=[])
        axes.spines[["left", "top", "right"]].set_visible(False)
