"""Normalised compression distances between sequences."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.distance import trees
from cdnazip.analysis.distance.copies import LongCopies, Parts, parts_of
from cdnazip.analysis.files import File, bare_name
from cdnazip.analysis.inputs import Source, each_source, read
from cdnazip.analysis.samples import each_sample
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.engines.exact import ExactEngine, LengthError, check_quadratic_length
from cdnazip.engines.seeded import Meter
from cdnazip.engines.table import engine_of
from cdnazip.errors import InputError
from cdnazip.executors import open_executor
from cdnazip.levels import MAX_BASES, Level, recipe_id
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Records

if TYPE_CHECKING:
    from Bio.Phylo.BaseTree import Tree
    from matplotlib.figure import Figure

MOST_SEQUENCES = 5_000
_REPETITIVE_BITS = 1.4  # a base; a genome takes more, and the model finds its copies unaided
_log = logging.getLogger("cdnazip")


class Pair(NamedTuple):
    first: str
    second: str
    distance: float
    first_explained: float  # the share of its code length that knowing the second saves
    second_explained: float


@dataclass(frozen=True, eq=False)
class Distances:
    """Iterating gives each `Pair` once."""

    names: list[str]
    matrix: NDArray[np.float64]  # symmetric, from 0 to 1
    explained: NDArray[np.float64]  # [x, y]: the share of x's code length that knowing y saves

    def __iter__(self) -> Iterator[Pair]:
        matrix, explained = self.matrix.item, self.explained.item
        for (x, first), (y, second) in combinations(enumerate(self.names), 2):
            yield Pair(first, second, matrix(x, y), explained(x, y), explained(y, x))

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

    def plot(self, path: StrPath | None = None) -> "Figure":
        """The tree, also saved to any `path`."""
        return trees.draw(self.tree(), path)


def distance(
    sources: Source,
    *,
    per_record: bool = False,
    level: Level = "default",
    reference: ReferenceLike = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Distances:
    """Between files or sources, which may be a mapping from names, or between the records of a single one.

    `progress` is told what further share of the work is done.
    """
    recipe = recipe_id(level)
    names, sequences = named_sequences(sources, per_record, reference)
    second, longest = sorted((each.bases for each in sequences), key=len)[-2:]
    if isinstance(engine_of(recipe), ExactEngine):
        check_quadratic_length(len(longest), second)
    elif len(longest) + len(second) > MAX_BASES:
        raise LengthError(f"two sequences may have {MAX_BASES:,} bases together: compare chromosomes")
    work, over, columns = len(sequences) * sum(len(each.bases) for each in sequences), threading.Event(), []

    def count_done(bases: float) -> None:
        if over.is_set():  # a task is long, and must not outlast Ctrl-C or a failure
            raise InterruptedError
        if progress:
            progress(bases / work)

    with open_executor(scheduler, workers=threads) as executor:
        measure = partial(_measure_after, recipe=recipe, progress=count_done if executor.is_local else ignore)
        try:
            for column in executor.map(measure, range(len(sequences)), executor.share(sequences)):
                columns.append(column)
                if not executor.is_local:
                    count_done(work / len(sequences))
        finally:
            over.set()
    given = np.transpose(columns)  # [x, y]: C(x | y), and C(x) on the diagonal
    alone = given.diagonal()
    matrix = np.clip(np.maximum(given, given.T) / np.maximum.outer(alone, alone), 0, 1)
    explained = np.clip(1 - given / alone[:, None], 0, 1)
    np.fill_diagonal(matrix, 0)
    np.fill_diagonal(explained, 1)
    return Distances(names, matrix, explained)


def _measure_after(
    known: int, sequences: list[Parts], *, recipe: int, progress: Progress
) -> NDArray[np.float64]:
    """C(x | y) for every x, with y learned once, and C(y) in y's place."""
    engine, given, bits = engine_of(recipe), sequences[known], np.zeros(len(sequences))
    bits[known] = engine.code_length(given.bases, threads=1, progress=progress)
    copies = LongCopies(given.bases) if bits[known] < _REPETITIVE_BITS * len(given.bases) else None
    after_given = (
        partial(engine.code_length, given=given.bases)
        if isinstance(engine, ExactEngine)
        else Meter(recipe, given.bases).code_length
    )

    def measure(bases: Bases, progress: Progress) -> float:
        return after_given(bases, threads=1, progress=progress) if len(bases) else 0.0

    lengths = {number: each.length_without(given) for number, each in enumerate(sequences) if number != known}
    for number in sorted(lengths, key=lengths.__getitem__):
        bases = sequences[number].without_records_of(given)
        progress(len(sequences[number].bases) - len(bases))
        bits[number] = measure(bases, progress)
        if copies and len(bases):
            rest, copy_bits = copies.taken_from(bases)
            if 0 < copy_bits < bits[number]:
                bits[number] = min(bits[number], copy_bits + measure(rest, lambda _: progress(0)))
    return bits


def named_sequences(
    sources: Source, per_record: bool, reference: ReferenceLike = None
) -> tuple[list[str], list[Parts]]:
    names: list[str] = []
    sequences: list[Parts] = []
    loaded = load_reference(reference)
    listed = each_source(sources)
    for sample in each_sample(listed, loaded):
        try:
            records = read(sample.source, reference=loaded)
        except EmptyError as error:
            sample.excuse(error)
            continue
        is_split = per_record or not sample.among_several
        count = len(names) + (len(records) if is_split else 1)
        if max(count, len(listed), round(1 / sample.share)) > MOST_SEQUENCES:
            raise InputError(f"every pair is compressed, so at most {MOST_SEQUENCES:,} sequences are taken")
        if not is_split:
            names.append(records.source if isinstance(sources, Mapping) else _name_of(sample.source, records))
            sequences.append(parts_of(records.bases, records.offsets))
            continue
        for name, record in zip(sample.record_names(records), records, strict=True):
            if len(record.bases):
                names.append(name)
                sequences.append(parts_of(record.bases, np.array([0, len(record.bases)])))
            else:
                _log.warning(
                    "%s: the record %r has no bases, and is passed over", records.source, record.name
                )
    if len(names) < 2:
        raise InputError(
            "a distance needs two sequences or more: give several files, or one of several records"
        )
    return _distinct([name or "sequence" for name in names]), sequences


def _name_of(source: Source, records: Records) -> str:
    """A file keeps the folders below the one that was given, which may be all that tells it apart."""
    if not isinstance(source, File):
        return records.names[0]
    return str(PurePath(source.found_as).parent / bare_name(source.name))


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
