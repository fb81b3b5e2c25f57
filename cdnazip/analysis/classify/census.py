"""What a sample holds: counts of calls, Kraken's report of them, and each class's share by EM."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.posteriors import NONE, Calls
from cdnazip.analysis.classify.spelling import UNCLASSIFIED, Label
from cdnazip.analysis.classify.taxonomy import Tree
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, u64
from cdnazip.sequence.records import offsets_of

_STEPS_A_BIT, _LOWEST_BITS = 4, 16  # a likelihood is kept as so many steps below the query's best
_MOST_TERMS = 1 << 21  # beyond so many, patterns that were seen seldom are sampled
_TOLERANCE = 1e-8  # of a share, from one round to the next
_MOST_ROUNDS, _MOST_WORK = 100_000, 2_000_000_000  # the second counts terms


class Abundance(NamedTuple):
    label: Label
    called: int  # queries that were given this very name
    estimated: float  # with its part of those that several classes explain
    share: float  # of all queries
    share_of_classified: float


class _Patterns(NamedTuple):
    """Queries with the same likelihoods, counted together. A *term* is a class and its likelihood."""

    offsets: Array  # int64 [pattern + 1], into the terms
    classes: Array  # int64 [term]
    steps: Array  # int64 [term]
    counts: Array  # float64 [pattern]

    def keys(self) -> Array:
        mixed = (self.classes << 8 | self.steps).view(u64) + u64(1)
        for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ mixed >> u64(31)) * u64(factor)
        return np.add.reduceat(mixed, self.offsets[:-1])

    def take(self, chosen: Array, counts: Array) -> "_Patterns":
        sizes = np.diff(self.offsets)[chosen]
        offsets = offsets_of(sizes)
        terms = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return _Patterns(offsets, self.classes[terms], self.steps[terms], counts)


class Census:
    """It takes bounded memory, however many queries are added. Iterating gives the `abundances`."""

    def __init__(self, tree: Tree, places: Array) -> None:
        """`places` [class] is how many a query of the class may have come from."""
        self._tree, self._places = tree, places
        self._counts = np.zeros(len(tree.labels), np.int64)  # the last is for no call
        self._patterns: list[_Patterns] = []
        self._thinnings = 0

    def add(self, calls: Calls) -> None:
        self._counts += np.bincount(calls.chosen % len(self._counts), minlength=len(self._counts))
        queries = np.repeat(np.arange(len(calls.chosen)), np.diff(calls.offsets))
        kept = (calls.chosen[queries] != NONE) & (calls.likelihoods > 0)
        if not kept.any():
            return
        queries, bits = queries[kept], -np.log2(calls.likelihoods[kept])
        firsts = np.flatnonzero(np.diff(queries, prepend=-1))
        bits -= np.minimum.reduceat(bits, firsts).repeat(np.diff(firsts, append=len(bits)))
        near = bits <= _LOWEST_BITS
        offsets = offsets_of(np.add.reduceat(near, firsts, dtype=np.int64))
        steps = np.rint(bits[near] * _STEPS_A_BIT).astype(np.int64)
        self._patterns.append(_Patterns(offsets, calls.classes[kept][near], steps, np.ones(len(firsts))))
        if sum(len(each.classes) for each in self._patterns) > 2 * _MOST_TERMS:
            self._patterns = [self._merged()]

    def _merged(self) -> _Patterns:
        offsets, *others = zip(*self._patterns, strict=True)
        whole = _Patterns(
            offsets_of(np.concatenate([np.diff(each) for each in offsets])), *map(np.concatenate, others)
        )
        _, firsts, inverse = np.unique(whole.keys(), return_index=True, return_inverse=True)
        whole = whole.take(firsts, np.bincount(inverse, whole.counts))
        while len(whole.classes) > _MOST_TERMS:
            # A rare pattern is kept by lot, and then counts for those that were not.
            self._thinnings += 1
            least = 2 * np.median(whole.counts)
            lots = np.random.default_rng(self._thinnings).random(len(whole.counts)) * least
            chosen = np.flatnonzero(lots < whole.counts)
            whole = whole.take(chosen, np.maximum(whole.counts[chosen], least))
        return whole

    def calls(self) -> list[tuple[Label, int]]:
        """Each call that was made and how often, from the commonest down."""
        counts = zip(self._tree.labels, self._counts.tolist(), strict=True)
        return sorted((each for each in counts if each[1]), key=lambda each: -each[1])

    def __iter__(self) -> Iterator[Abundance]:
        return iter(self.abundances())

    def abundances(self) -> list[Abundance]:
        """The classes from the commonest down, and then the unclassified."""
        shares = np.zeros(len(self._places))
        if self._patterns:
            patterns = self._merged()
            chances = np.exp2(-patterns.steps / _STEPS_A_BIT) / self._places[patterns.classes]
            shares += 1 / len(shares)
            _maximise(patterns, chances, min(_MOST_WORK // len(chances), _MOST_ROUNDS), shares, shares.copy())
        queries, none = int(self._counts.sum()), int(self._counts[NONE])
        estimates = shares * (queries - none)
        rows = [
            Abundance(
                self._tree.labels[at], int(self._counts[at]), estimate, estimate / max(queries, 1), share
            )
            for at, (estimate, share) in enumerate(zip(estimates.tolist(), shares.tolist(), strict=True))
        ]
        rows.sort(key=lambda row: -row.estimated)
        return [*rows, Abundance(UNCLASSIFIED, none, float(none), none / max(queries, 1), np.nan)]

    def report(self) -> str:
        """Kraken's six columns: percent, queries in the clade, queries called so, rank, number and name."""
        return "".join(self._report_lines())

    def _report_lines(self) -> Iterator[str]:
        tree, own = self._tree, self._counts.tolist()
        clades, children = own.copy(), [list[int]() for _ in own]
        for node in np.argsort(-tree.depths, kind="stable")[:-1].tolist():
            clades[tree.parents[node]] += clades[node]
            children[tree.parents[node]] += [node] * (clades[node] > 0)
        queries = max(sum(own), 1)

        def line(node: int, rank: str, number: int, name: str) -> str:
            percent = 100 * clades[node] / queries
            return f"{percent:6.2f}\t{clades[node]}\t{own[node]}\t{rank}\t{number}\t{name}\n"

        yield line(NONE, "U", 0, UNCLASSIFIED)
        waiting = [(int(tree.depths.argmin()), "R", -1)]
        while waiting:
            node, rank, below = waiting.pop()
            taxon = tree.taxa[node]
            rank, below = (taxon.rank, 0) if taxon.rank else (rank, below + 1)
            name = " ".join("".join(each if each.isprintable() else " " for each in taxon.name).split())
            yield line(node, f"{rank}{below or ''}", taxon.id, "  " * tree.depths[node] + name)
            waiting += [
                (child, rank, below) for child in sorted(children[node], key=lambda c: (clades[c], -c))
            ]


@kernel
def _maximise(patterns: _Patterns, chances: Array, rounds: int, shares: Array, expected: Array) -> None:
    for _ in range(rounds):
        queries = 0.0
        for label in range(len(shares)):
            expected[label] = 0
        for pattern in range(len(patterns.counts)):
            first, end, chance = patterns.offsets[pattern], patterns.offsets[pattern + 1], 0.0
            for term in range(first, end):
                chance += element(chances, term) * element(shares, element(patterns.classes, term))
            scale = patterns.counts[pattern] / chance
            for term in range(first, end):
                expected[u64(element(patterns.classes, term))] += element(chances, term) * scale
            queries += patterns.counts[pattern]
        change = 0.0
        for label in range(len(shares)):
            share = max(shares[label] * expected[label] / queries, 1e-30)  # clear of slow, denormal numbers
            change, shares[label] = max(change, abs(share - shares[label])), share
        if change < _TOLERANCE:
            break
