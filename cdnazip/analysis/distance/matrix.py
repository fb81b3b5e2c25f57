"""Normalised compression distances between sequences."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.distance import trees
from cdnazip.analysis.entropy.estimators import Estimator, check_length
from cdnazip.analysis.inputs import Source, each_source, is_path
from cdnazip.analysis.samples import bare_name, read_sample
from cdnazip.errors import InputError
from cdnazip.executors import open_executor
from cdnazip.levels import Level, recipe_id
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

if TYPE_CHECKING:
    from Bio.Phylo.BaseTree import Tree

MOST_SEQUENCES = 5_000
_TASK_BASES = 1 << 19  # short sequences go several to a task
_SET_UP_BASES = 5_000  # what starting the model costs
_log = logging.getLogger("cdnazip")


@dataclass(frozen=True, eq=False)
class Distances:
    names: list[str]
    matrix: NDArray[np.float64]  # symmetric, from 0 to 1

    def phylip(self) -> str:
        """The square matrix, with names of any length as one word each."""
        words = [
            "".join(c if c.isprintable() and c not in " ()[]:;," else "_" for c in n) for n in self.names
        ]
        rows = (" ".join(f"{value:.6f}" for value in row) for row in self.matrix)
        return f"{len(words)}\n" + "".join(map("{:<10} {}\n".format, _distinct(words), rows))

    def tree(self) -> "Tree":
        """By neighbour joining, rooted at its midpoint."""
        return trees.join_neighbours(self.names, self.matrix)

    def newick(self) -> str:
        return trees.newick(self.tree())

    def plot(self, path: StrPath) -> None:
        trees.draw(self.tree(), path)


def distance(
    sources: Source,
    *,
    per_record: bool = False,
    level: Level = "default",
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Distances:
    """Between the sources, which may be a mapping from names, or between the records of a single one.

    `progress` is told what further share of the work is done.
    """
    estimator = Estimator("online", level)
    names, sequences = named_sequences(sources, per_record)
    sizes = np.array([len(bases) for bases in sequences])
    second, longest = (sequences[each] for each in np.argsort(sizes)[-2:])
    check_length(recipe_id(level), longest, second)

    def tasks() -> Iterator[tuple[int, list[int]]]:
        for coded, size in enumerate(sizes):
            costs = np.cumsum(sizes + size + _SET_UP_BASES) // _TASK_BASES
            for givens in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(costs)) + 1):
                yield coded, givens.tolist()

    measured: list[float] = []
    with open_executor(scheduler, workers=threads) as executor:
        for part in executor.map(_measure, tasks(), executor.share(sequences), estimator):
            measured += part
            if progress:
                progress(len(part) / len(sizes) ** 2)
    given = np.reshape(measured, (len(sizes), len(sizes)))  # [x, y]: C(x | y), and C(x) on the diagonal
    alone = given.diagonal()
    matrix = np.clip(np.maximum(given, given.T) / np.maximum.outer(alone, alone), 0, 1)
    np.fill_diagonal(matrix, 0)
    return Distances(names, matrix)


def _measure(task: tuple[int, list[int]], sequences: list[Bases], estimator: Estimator) -> list[float]:
    coded, givens = task
    bases = sequences[coded]
    references = (None if given == coded else sequences[given] for given in givens)
    return [estimator(bases, each, 1, lambda share: None).bits_per_base * len(bases) for each in references]


def named_sequences(sources: Source, per_record: bool) -> tuple[list[str], list[Bases]]:
    named = (
        list(sources.items()) if isinstance(sources, Mapping) else [(None, s) for s in each_source(sources)]
    )
    names: list[str] = []
    sequences: list[Bases] = []
    for name, source in named:
        records = read_sample(source, among_several=len(named) > 1)
        if isinstance(records, str):
            continue
        is_split = per_record or len(named) == 1
        if max(len(named), len(names) + len(records) * is_split) > MOST_SEQUENCES:
            raise InputError(f"every pair is compressed, so at most {MOST_SEQUENCES:,} sequences are taken")
        if is_split:
            for record in records:
                if len(record.bases):
                    names.append(record.name)
                    sequences.append(record.bases)
                else:
                    _log.warning(
                        "%s: the record %r has no bases, and is passed over", records.source, record.name
                    )
        else:
            own_name = bare_name(records.source) if is_path(source) else records.names[0]
            names.append(own_name if name is None else str(name))
            sequences.append(records.bases)
    if len(names) < 2:
        raise InputError(
            "a distance needs two sequences or more: give several files, or one of several records"
        )
    return _distinct([name or "sequence" for name in names]), sequences


def _distinct(names: list[str]) -> list[str]:
    """A name that occurs again gets _2, _3 and so on."""
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}_{seen[name]}" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
        taken.add(distinct[-1])
    return distinct
