"""Finds the walks of one piece after another, and gathers the new text."""

import copy

import numpy as np

from cdnazip.engines.walks.chains import with_room
from cdnazip.engines.walks.graph import Graph, edges_in, empty_graph, grown
from cdnazip.engines.walks.order import LARGEST_BATCH
from cdnazip.engines.walks.search.batches import find_walks
from cdnazip.engines.walks.search.detours import MOST_PATHS, PATH_COLUMNS
from cdnazip.engines.walks.search.follow import PROPOSAL_COLUMNS, Draft
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.records import PLAN_COLUMNS
from cdnazip.engines.walks.search.rejoin import MOST_SEEDS, Finder
from cdnazip.engines.walks.search.survey import CELLS, MOST_PROBES, Survey
from cdnazip.engines.walks.search.trail import EFFORTS, SAMPLE_TEXT, STEPS, TEXT_END, Trail
from cdnazip.engines.walks.walk import RECORD_COLUMNS, Walks
from cdnazip.sequence.kmers import KmerIndex, new_queue
from cdnazip.sequence.packed import MARGIN, PackedText

_MOST_HABIT_BITS = 24


class WalkFinder:
    def __init__(self, text: PackedText, level: str = "default", past: Graph | None = None) -> None:
        """New bases are added to `text`. `past` is the graph of the pieces so far, when there are some."""
        self._text, self._effort = text, EFFORTS[level]
        self._index = KmerIndex(text, self._effort.sparsity)
        self._graph = copy.deepcopy(past) if past else empty_graph()
        self._uses = np.full(edges_in(self._graph), 2, np.uint8)
        self._state = np.zeros(3, np.int64)
        self._state[SAMPLE_TEXT] = text.end
        self._plan = np.zeros((LARGEST_BATCH, PLAN_COLUMNS), np.int64)
        self._survey = Survey(
            np.zeros(MOST_PROBES, np.int64), np.zeros((CELLS, 2), np.int32), np.zeros(3, np.int64)
        )
        self._habits = np.zeros(0, np.int32)

    def find(self, query: Query) -> Walks:
        text, state, used = self._text, self._state, edges_in(self._graph)
        letters, count = int(query.bounds[-1]) - MARGIN, len(query.bounds) - 1
        # Half is for following. The other half is enough for new text: two steps a run, and three a record.
        steps = np.empty(2 * (letters // 8 + 3 * len(query.runs) + 4 * count + 4 * MOST_PATHS), np.int32)
        text.reserve(letters)
        self._index.reserve(letters)
        self._graph = grown(self._graph, len(steps), letters >> 8, text.end)
        self._uses = with_room(self._uses, used, used + len(steps))
        state[TEXT_END], state[STEPS] = text.end, 0
        habits = 1 << min((4 * used + letters // 64).bit_length(), _MOST_HABIT_BITS)
        if habits > len(self._habits):
            self._habits = np.resize(self._habits, habits)  # a slot's number gains bits at the top
        trail = Trail(
            self._graph, self._uses, self._habits, text.words, query.words, steps, state, self._effort
        )
        draft = Draft(
            np.zeros((MOST_PATHS, PATH_COLUMNS), np.int64),
            np.empty((len(steps) // 2, PROPOSAL_COLUMNS), np.int64),
        )
        finder = Finder(trail, draft, self._index.table, np.zeros(MOST_SEEDS, np.int64), new_queue())
        records = np.zeros((RECORD_COLUMNS, count), np.int64)
        find_walks(finder, self._survey, query, records, self._plan, np.zeros((2, LARGEST_BATCH), np.int64))
        text.end = int(state[TEXT_END])
        edges = edges_in(self._graph)
        sources = self._graph.sites.nodes[2 * used : 2 * edges, 0]
        new_edges = np.stack([sources[::2], -sources[1::2], self._graph.inserts[used:edges]], axis=1)
        return Walks(steps[: state[STEPS]], records, new_edges, letters, text.end, 0)
