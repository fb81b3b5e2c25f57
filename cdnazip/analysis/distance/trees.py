"""Trees from distances. Biopython joins, writes and draws them."""

import io
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath

if TYPE_CHECKING:
    from Bio.Phylo.BaseTree import Clade, Tree
    from matplotlib.figure import Figure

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
            _root_at_midpoint(tree)
        tree.ladderize()
    except RecursionError as error:
        raise InputError(
            "this tree is too deep to build here: give the PHYLIP matrix to a tree program"
        ) from error
    return tree


def _root_at_midpoint(tree: "Tree") -> None:
    """Halfway between the two farthest leaves. Biopython's own method can count a branch twice."""
    from Bio.Phylo.BaseTree import Clade

    branches: dict[Clade, dict[Clade, float]] = {clade: {} for clade in tree.find_clades()}
    for parent in branches:
        for child in parent.clades:
            branches[parent][child] = branches[child][parent] = child.branch_length

    def seen_from(origin: "Clade") -> tuple[dict["Clade", float], dict["Clade", "Clade"]]:
        """Each node's distance from `origin`, and its neighbour on the way there."""
        depths, parents, waiting = {origin: 0.0}, {}, [origin]
        for node in waiting:
            for neighbour, length in branches[node].items():
                if neighbour not in depths:
                    depths[neighbour], parents[neighbour] = depths[node] + length, node
                    waiting.append(neighbour)
        return depths, parents

    # The leaf farthest from any node is one end of a longest path.
    leaves = tree.get_terminals()
    depths, parents = seen_from(max(leaves, key=seen_from(tree.root)[0].__getitem__))
    far = max(leaves, key=depths.__getitem__)
    middle = depths[far] / 2
    while depths[parents[far]] > middle:
        far = parents[far]
    near, root = parents[far], Clade(0.0)
    del branches[near][far], branches[far][near]
    branches[root] = {near: middle - depths[near], far: depths[far] - middle}

    for node in branches:
        node.clades = []
    for node, parent in seen_from(root)[1].items():
        node.branch_length = branches[parent][node]
        parent.clades.append(node)
    tree.root, tree.rooted = root, True


def newick(tree: "Tree") -> str:
    from Bio import Phylo

    text = io.StringIO()
    Phylo.write(tree, text, "newick", format_branch_length="%.6f")
    return text.getvalue()


def draw(tree: "Tree", path: StrPath | None) -> "Figure":
    from Bio import Phylo

    with figure_saved(path, size=(8, min(1.5 + 0.2 * tree.count_terminals(), _MOST_INCHES))) as figure:
        axes = figure.subplots()
        Phylo.draw(tree, lambda clade: clade.name and plain(clade.name), do_show=False, axes=axes)
        axes.set(xlabel="compression distance", ylabel="", yticks=[])
        axes.spines[["left", "top", "right"]].set_visible(False)
    return figure
