"""Finds the walks of one piece after another, and gathers the new text."""

import copy

import numpy as np

from cdnazip.engines.walks.graph import INSERT, SOURCE, Graph, edges_in, empty_graph, grown_graph, is_full
from cdnazip.engines.walks.growth import with_room
from cdnazip.engines.walks.order import LARGEST_BATCH
from cdnazip.engines.walks.search.batches import find_walks
from cdnazip.engines.walks.search.detours import MOST_PATHS
from cdnazip.engines.walks.search.follow import new_draft
from cdnazip.engines.walks.search.query import Query
from cdnazip.engines.walks.search.records import PLAN_COLUMNS
from cdnazip.engines.walks.search.rejoin import MOST_SEEDS, Finder
from cdnazip.engines.walks.search.survey import new_survey
from cdnazip.engines.walks.search.trail import EFFORTS, MOST_SCANNED, SCANS_LEFT, STEPS, TEXT_END, Trail
from cdnazip.engines.walks.sites import fitted_sites, no_sites
from cdnazip.engines.walks.walk import RECORD_COLUMNS, Walks
from cdnazip.sequence.kmers import KmerIndex, new_queue
from cdnazip.sequence.packed import MARGIN, PackedText

_LETTERS_PER_EDGE = 256  # a guess at the new ones, which only sizes hash tables
_SPARE_SCANS = 1 << 16
_HABITS_PER_EDGE, _MOST_HABIT_BITS = 4, 24


class WalkFinder:
    def __init__(self, text: PackedText, level: str = "default", past: Graph | None = None) -> None:
        """New bases are added to `text`. `past` is the graph of the pieces so far, when there are some."""
        self._text, self._effort = text, EFFORTS[level]
        self._index = KmerIndex(text, self._effort.sparsity)
        self._begin_with(copy.deepcopy(past) if past else empty_graph())
        self._survey, self._state = new_survey(self._graph), np.array([text.end, text.end, 0, 0], np.int64)
        self._plans = np.zeros((LARGEST_BATCH, PLAN_COLUMNS), np.int64)

    def find(self, query: Query) -> Walks:
        if is_full(edges_in(self._graph)):
            self._begin_with(empty_graph())
        letters, count, known = int(query.bounds[-1]) - MARGIN, len(query.bounds) - 1, edges_in(self._graph)
        # Half is for following. The other half is enough for new text: two steps a run, and three a record.
        steps = np.empty(2 * (letters // 8 + 3 * len(query.runs) + 4 * count + 4 * MOST_PATHS), np.int32)
        self._make_room(letters, len(steps), letters // _LETTERS_PER_EDGE + len(query.runs) + count)

        text, graph, state = self._text, self._graph, self._state
        state[TEXT_END], state[STEPS], state[SCANS_LEFT] = text.end, 0, letters + _SPARE_SCANS
        trail = Trail(
            graph,
            self._sites,
            np.empty((MOST_SCANNED, 2), np.int64),
            self._uses,
            self._habits,
            text.words,
            query.words,
            steps,
            state,
            self._effort,
        )
        seeds, records = np.zeros(MOST_SEEDS, np.int64), np.zeros((RECORD_COLUMNS, count), np.int64)
        finder = Finder(trail, new_draft(len(steps)), self._index.table, seeds, new_queue())
        find_walks(finder, self._survey, query, records, self._plans, np.zeros((2, LARGEST_BATCH), np.int64))
        text.end = int(state[TEXT_END])

        halves = graph.halves[2 * known : 2 * edges_in(graph)]
        new_edges = np.stack([halves[::2, SOURCE], -halves[1::2, SOURCE], halves[::2, INSERT]], axis=1)
        return Walks(steps[: state[STEPS]], records, new_edges, letters, text.end)

    def _begin_with(self, graph: Graph) -> None:
        self._graph, self._uses = graph, np.full(edges_in(graph), 2, np.uint8)
        self._sites, self._habits = no_sites(), np.zeros(1, np.int32)

    def _make_room(self, letters: int, steps: int, likely_edges: int) -> None:
        """For every letter to be new text, and every step a new edge."""
        known = edges_in(self._graph)
        self._text.reserve(letters)
        self._index.reserve(letters)
        self._graph = grown_graph(self._graph, steps)
        self._sites = fitted_sites(self._sites, self._graph, steps, self._text.end, self._text.end + letters)
        self._uses = with_room(self._uses, known, known + steps)
        slots = 1 << min((_HABITS_PER_EDGE * (known + likely_edges)).bit_length(), _MOST_HABIT_BITS)
        if slots > len(self._habits):  # a slot's number gains bits at the top, so repeating keeps each habit
            self._habits = np.tile(self._habits, slots // len(self._habits))
