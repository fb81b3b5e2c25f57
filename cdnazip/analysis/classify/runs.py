"""One pass over some queries: their calls as rows, and what is counted and written on the way."""

import contextlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cdnazip.analysis.classify.batches import Batch, Reading, query_batches
from cdnazip.analysis.classify.census import Census
from cdnazip.analysis.classify.judging import Judge
from cdnazip.analysis.classify.letters import Queries
from cdnazip.analysis.classify.posteriors import Calls
from cdnazip.analysis.classify.spelling import Label
from cdnazip.analysis.classify.splitting import Splitter, splitting_into
from cdnazip.analysis.classify.taxonomy import Tree
from cdnazip.analysis.files import paths_in
from cdnazip.analysis.inputs import Source, is_path
from cdnazip.executors import open_executor
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress


class Call(NamedTuple):
    query: str
    label: Label  # a class, a taxon, "ambiguous" or "unclassified"
    posterior: float
    bits_per_base: float  # NaN for a query without bases
    runner_up: Label | None  # the next class or, if the label is no class, the likeliest
    margin: float  # in bits; 0 if no class matches
    bases: int
    bits: list[float]  # under each of `classes_`, then the background; empty unless asked for
    matched: float  # the share of its bases that align with the likeliest class
    start: int  # in its record, from 0
    end: int  # of a pair, the letters of both mates
    file: str


class Run:
    def __init__(self, judge: Judge, tree: Tree, reading: Reading, scheduler: str | None) -> None:
        reading.check()
        self.judge, self.tree, self._reading, self._scheduler = judge, tree, reading, scheduler
        self._census: Census | None = None
        self._splitter: Splitter | None = None

    @contextlib.contextmanager
    def recording(
        self,
        queries: Source,
        *,
        census: bool,
        split: StrPath | None,
        force: bool,
        inputs: Sequence[StrPath] = (),
    ) -> Iterator[Census]:
        """Calls that are made in the block are counted if `census`, and their reads written if `split`."""
        counts = Census(self.tree, self.judge.places)
        self._census = counts if census else None
        with contextlib.ExitStack() as stack:
            if split is not None:
                self._reading = self._reading._replace(verbatim=True)
                self._reading.check()
                listed = list(queries.values()) if isinstance(queries, Mapping) else queries
                given = listed if isinstance(listed, list | tuple) else [listed]
                files = [path for each in given if is_path(each) for path in paths_in(each)]
                files += self._reading.reference.paths if self._reading.reference else ()
                self._splitter = stack.enter_context(
                    splitting_into(split, self.tree.labels, inputs=[*inputs, *files], overwrite=force)
                )
            yield counts

    def calls(self, queries: Source, progress: Progress | None = None) -> Iterator[tuple[Batch, Calls]]:
        waiting: deque[Batch] = deque()

        def batches() -> Iterator[Queries]:
            for batch in query_batches(queries, self.judge.batch_size, self._reading):
                waiting.append(batch)
                yield batch.queries

        with open_executor(self._scheduler, workers=self.judge.threads) as executor:
            for calls in self.judge.calls(batches(), executor):
                batch = waiting.popleft()
                if self._census:
                    self._census.add(calls)
                if self._splitter:
                    self._splitter.write(calls.chosen, batch.verbatim)
                if progress:
                    progress(int(calls.bases.sum()))
                yield batch, calls

    def blocks(
        self, queries: Source, all_classes: bool, progress: Progress | None
    ) -> Iterator[dict[str, list[Any]]]:
        """A batch at a time: a list for each field of `Call`."""
        labels, classes = np.array(self.tree.labels, object), self.judge.classes.labels
        rivals = np.array([*classes, None], object)
        for batch, calls in self.calls(queries, progress):
            count = len(batch.names)
            bits = np.empty((count, 0))
            if all_classes:
                table = calls.table(calls.bits, calls.unmatched_bits, len(classes))
                bits = np.column_stack([table, calls.background_bits])
            starts = np.zeros(count, np.int64) if batch.starts is None else batch.starts
            columns = (
                labels[calls.chosen],
                calls.posterior,
                calls.chosen_bits / np.where(calls.bases, calls.bases, np.nan),
                rivals[calls.runner_up],
                calls.margin,
                calls.bases,
                bits,
                calls.matched,
                starts,
                starts + np.diff(batch.queries.spans).sum(axis=(1, 2)),
            )
            lists = [batch.names, *(each.tolist() for each in columns), [batch.source] * count]
            yield dict(zip(Call._fields, lists, strict=True))
