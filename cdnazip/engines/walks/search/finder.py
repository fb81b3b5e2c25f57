"""Finds the walks of one piece after another, and gathers the new text."""

import copy

import numpy as np

from cdnazip.engines.walks.chains import with_room
from cdnazip.engines.walks.graph import Graph, edges_in, empty_graph, grown
from cdnazip.engines.walks.order import LARGEST_BATCH
from cdnazip.engines.walks.search.batches import MOST_PROBES, STATE_SIZE, find_walks
from cdnazip.engines.walks.search.follow import MOST_PATHS, PATH_COLUMNS
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.records import PLAN_COLUMNS, Finder
from cdnazip.engines.walks.search.trail import SAMPLE_TEXT, STEPS, TEXT_END, Trail
from cdnazip.engines.walks.walk import RECORD_COLUMNS, Walks
from cdnazip.sequence.kmers import KmerIndex, new_queue
from cdnazip.sequence.packed import MARGIN, PackedText


class WalkFinder:
    def __init__(self, text: PackedText, level: str = "default", past: Graph | None = None) -> None:
        """New bases are added to `text`. `past` is the graph of the pieces so far, when there are some."""
        self._text, self._index = text, KmerIndex(text)
        self._graph = copy.deepcopy(past) if past else empty_graph()
        self._uses = np.full(edges_in(self._graph), 2, np.uint8)
        self._state = np.zeros(STATE_SIZE, np.int64)
        self._state[SAMPLE_TEXT] = text.end
        self._plan = np.zeros((LARGEST_BATCH, PLAN_COLUMNS), np.int64)
        self._probes, self._cells = np.zeros(MOST_PROBES, np.int64), np.zeros(1 << 22, np.int32)
        self._growth = 1.0

    def find(self, query: Query) -> Walks:
        text, state, used = self._text, self._state, edges_in(self._graph)
        letters, count = int(query.bounds[-1]) - MARGIN, len(query.bounds) - 1
        # The first half is for following. Past that the rest is new text, which needs few steps.
        steps = np.empty(2 * (letters // 8 + 3 * len(query.runs) + 4 * count + 4 * MOST_PATHS), np.int32)
        text.reserve(letters)
        self._index.reserve(int(letters * self._growth))
        self._graph = grown(self._graph, len(steps), int(letters * self._growth) >> 8, text.end)
        self._uses = with_room(self._uses, used, used + len(steps))
        state[TEXT_END], state[STEPS] = text.end, 0
        trail = Trail(self._graph, self._uses, text.words, query.words, steps, state)
        paths, seeds = np.zeros((MOST_PATHS, PATH_COLUMNS), np.int64), np.zeros(64, np.int64)
        records = np.zeros((RECORD_COLUMNS, count), np.int64)
        finder = Finder(trail, self._index.table, paths, seeds, new_queue(), self._probes)
        find_walks(finder, query, records, self._plan, np.zeros((2, LARGEST_BATCH), np.int64), self._cells)
        self._growth, text.end = int(state[TEXT_END] - text.end) / max(letters, 1), int(state[TEXT_END])
        edges = edges_in(self._graph)
        sources = self._graph.sites.nodes[2 * used : 2 * edges, 0]
        new_edges = np.stack([sources[::2], -sources[1::2], self._graph.inserts[used:edges]], axis=1)
        return Walks(steps[: state[STEPS]], records, new_edges, letters, text.end, 0)
