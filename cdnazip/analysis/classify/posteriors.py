"""From evidence and priors to calls, by Bayes' rule.

In an open set, the hypotheses are that a query is a member of a class that it matches, a relative of one,
or neither. In a closed set they are the classes alone, and the evidence is their full code lengths.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.matching.matcher import ALIGNED, AS_MEMBER, AS_RELATIVE, COPIES, Matches
from cdnazip.analysis.classify.scoring.scorer import CodeLengths
from cdnazip.analysis.classify.spelling import UNCLASSIFIED, Label, canonical
from cdnazip.errors import InputError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array

NONE = -1  # in place of a node's or a class's number
MIN_POSTERIOR = 0.9

_FOREIGN = 0.15  # the prior of being in no class
_DISTANT_STRAINS = 0.25  # the share of a class's own members that have only far matches
# Bits saved beyond what a composition can give come from matches. Related strains share their history,
# so those bits are less than independent evidence.
_TRUSTED_BITS, _DISCOUNT = 30.0, 0.55


class Priors(NamedTuple):
    classes: Array  # they sum to 1
    foreign: float


class Rules(NamedTuple):
    priors: Priors
    least: float  # the posterior that a name needs
    parents: Array  # of `taxonomy.Tree`
    depths: Array


class Calls(NamedTuple):
    """For each query, and from `classes` on for each pair of a query and a class that may hold it."""

    chosen: Array  # a node of the tree, or NONE
    posterior: Array
    best: Array  # the likeliest class, or NONE if none matches
    chosen_bits: Array
    runner_up: Array
    margin: Array
    matched: Array  # the share of its bases that align with the likeliest class
    bases: Array
    background_bits: Array
    unmatched_bits: Array  # under any class that it has no pair with
    offsets: Array  # [query + 1], into the pairs
    classes: Array
    bits: Array
    probabilities: Array
    likelihoods: Array  # in proportion within a query, and summed over the class's places

    def table(self, values: Array, others: Array, classes: int) -> Array:
        """[query, class]: the pairs' values, and elsewhere the query's `others`."""
        table = np.repeat(others[:, None], classes, axis=1)
        table[np.repeat(np.arange(len(table)), np.diff(self.offsets)), self.classes] = values
        return table


def complete_priors(labels: Sequence[Label], given: Mapping[Label, float] | None, closed: bool) -> Priors:
    """Classes without a prior share what the others leave. If all have one, they are only proportions."""
    if given is not None and not hasattr(given, "items"):
        raise InputError("priors must be a mapping from classes to probabilities, such as {'human': 0.9}")
    stated = [] if given is None else list(given.items())
    named = {canonical(label): label for label in labels} | {label: label for label in labels}
    chosen = {named.get(label, named.get(canonical(label), label)): p for label, p in stated}
    if len(chosen) < len(stated):
        raise InputError("a class has two priors, under two encodings of its name")
    for label, prior in chosen.items():
        if label != UNCLASSIFIED and label not in labels:
            known = ", ".join(map(str, labels[:10])) + ", ..." * (len(labels) > 10)
            raise InputError(f"a prior is given for {label!r}, but the classes are {known}")
        if not (math.isfinite(prior) and prior >= 0):
            raise InputError(f"the prior of {label!r} must be a number from 0 up, not {prior}")
    foreign = chosen.pop(UNCLASSIFIED, 0.0 if closed else _FOREIGN)
    if foreign >= 1 or (closed and foreign):
        raise InputError(
            f"the prior of {UNCLASSIFIED} must be below 1, and 0 if the set of classes is closed"
        )
    others, left = len(labels) - len(chosen), 1 - math.fsum(chosen.values())
    if others and left < 0:
        raise InputError("the priors add up to more than 1, which leaves nothing for the other classes")
    priors = np.array([chosen.get(label, left / max(others, 1)) for label in labels], np.float64)
    if not priors.any():
        raise InputError("the priors are all 0")
    return Priors(priors / priors.sum(), foreign)


def decide_open(matches: Matches, rules: Rules) -> Calls:
    offsets, _, pairs, unmatched, background, _ = matches
    bits = np.repeat(background, np.diff(offsets)) - pairs[:, AS_MEMBER]
    return _decide(matches, rules, bits, background - unmatched[:, AS_MEMBER])


def class_bits(lengths: CodeLengths) -> Array:
    """[query, class]."""
    close, distant, _ = lengths
    return -np.logaddexp2(np.log2(1 - _DISTANT_STRAINS) - close, np.log2(_DISTANT_STRAINS) - distant)


def decide_closed(
    lengths: CodeLengths, bases: Array, matches: Matches | None, rules: Rules, places: Array
) -> Calls:
    """A method that follows no matches has none, and its background is infinite."""
    bits, (queries, classes) = class_bits(lengths), lengths.close.shape
    pairs = np.full((queries, classes, 4), np.nan)
    pairs[..., AS_MEMBER], pairs[..., AS_RELATIVE], pairs[..., COPIES] = -bits, -np.inf, 1
    if matches:
        pairs[..., AS_MEMBER] -= np.maximum(lengths.background[:, None] - bits - _TRUSTED_BITS, 0) * _DISCOUNT
        pairs[..., ALIGNED] = 0
        rows = np.repeat(np.arange(queries), np.diff(matches.offsets))
        pairs[rows, matches.classes, ALIGNED] = matches.pairs[:, ALIGNED]
    every = Matches(
        offsets=np.arange(queries + 1) * classes,
        classes=np.tile(np.arange(classes), queries),
        pairs=pairs.reshape(-1, 4),
        unmatched=np.full((queries, 2), -np.inf),
        bits=lengths.background,
        bases=bases,
    )
    calls = _decide(every, rules, bits.ravel(), np.full(queries, np.nan))
    likelihoods = calls.likelihoods.reshape(queries, classes) * places  # code lengths have paid for a place
    if matches:  # an alignment weighs a difference between strains more truly than a discounted code length
        aligned = decide_open(matches, rules._replace(priors=rules.priors._replace(foreign=_FOREIGN)))
        weights = aligned.table(aligned.likelihoods, np.zeros(queries), classes)
        is_matched = aligned.table(aligned.probabilities, np.zeros(queries), classes).sum(axis=1) > 0.5
        likelihoods[is_matched] = weights[is_matched]
    return calls._replace(likelihoods=likelihoods.ravel())


def _decide(matches: Matches, rules: Rules, bits: Array, unmatched_bits: Array) -> Calls:
    queries, priors = len(matches.bases), rules.priors.classes
    probabilities, posterior = np.zeros(len(bits)), np.zeros(queries)
    chosen, first, second = np.full((3, queries), NONE)
    _weigh(matches, rules.priors, probabilities, first, second)
    _choose(matches, rules, probabilities, first, np.zeros(len(rules.parents)), chosen, posterior)

    def of_pairs(values: Array, pairs: Array, otherwise: Array | float) -> Array:
        return np.where(pairs == NONE, otherwise, values[pairs] if len(values) else otherwise)

    best, next_best = (of_pairs(matches.classes, pairs, NONE) for pairs in (first, second))
    best_bits, is_named = of_pairs(bits, first, unmatched_bits), chosen != NONE
    rivals = np.flatnonzero(priors)
    if len(rivals) == 2:  # the other one is next, though it may not match
        next_best = rivals.sum() - best
    lead = of_pairs(bits, second, unmatched_bits if len(rivals) > 1 else np.nan) - best_bits
    weights = probabilities * matches.pairs[:, COPIES]
    return Calls(
        chosen=chosen,
        posterior=posterior,
        best=best,
        chosen_bits=np.where(is_named, best_bits, matches.bits),
        runner_up=np.where(is_named & (chosen == best), next_best, best),
        margin=np.where(best == NONE, 0.0, np.where(is_named, lead, best_bits - matches.bits)),
        matched=of_pairs(matches.pairs[:, ALIGNED], first, 0.0) / np.maximum(matches.bases, 1),
        bases=matches.bases,
        background_bits=matches.bits,
        unmatched_bits=unmatched_bits,
        offsets=matches.offsets,
        classes=matches.classes,
        bits=bits,
        probabilities=probabilities,
        likelihoods=np.divide(weights, priors[matches.classes], out=weights, where=weights > 0),
    )


@kernel
def _weigh(matches: Matches, priors: Priors, probabilities: Array, first: Array, second: Array) -> None:
    """Each pair's posterior, and each query's two likeliest pairs."""
    for query in range(len(first)):
        start, end, pairs = matches.offsets[query], matches.offsets[query + 1], matches.pairs
        top, others = max(matches.unmatched[query, AS_MEMBER], matches.unmatched[query, AS_RELATIVE]), 1.0
        best = next_best = -np.inf
        for pair in range(start, end):
            prior = priors.classes[matches.classes[pair]]
            if prior > 0:
                top, others = max(top, pairs[pair, AS_MEMBER], pairs[pair, AS_RELATIVE]), others - prior
                score = pairs[pair, AS_MEMBER] + math.log2(prior)
                if score > best:
                    first[query], second[query], best, next_best = pair, first[query], score, best
                elif score > next_best:
                    second[query], next_best = pair, score
        odds = max(others, 0.0) * (
            (1 - priors.foreign) * 2.0 ** (matches.unmatched[query, AS_MEMBER] - top)
            + priors.foreign * 2.0 ** (matches.unmatched[query, AS_RELATIVE] - top)
        )
        for pair in range(start, end):
            prior = priors.classes[matches.classes[pair]]
            if prior > 0:
                probabilities[pair] = prior * (1 - priors.foreign) * 2.0 ** (pairs[pair, AS_MEMBER] - top)
                odds += probabilities[pair] + prior * priors.foreign * 2.0 ** (pairs[pair, AS_RELATIVE] - top)
        for pair in range(start, end):
            probabilities[pair] /= odds


@kernel
def _choose(
    matches: Matches,
    rules: Rules,
    probabilities: Array,
    first: Array,
    sums: Array,
    chosen: Array,
    posterior: Array,
) -> None:
    """The likeliest class if it passes, or else the lowest node whose classes do together."""
    root = len(rules.priors.classes)
    for query in range(len(first)):
        start, end = matches.offsets[query], matches.offsets[query + 1]
        for pair in range(start, end):
            node = matches.classes[pair]
            while node != NONE:
                sums[node] += probabilities[pair]
                node = rules.parents[node]
        choice = root if rules.priors.foreign == 0 else NONE
        if first[query] != NONE and probabilities[first[query]] >= rules.least:
            choice = matches.classes[first[query]]
        elif first[query] != NONE and sums[root] >= rules.least:
            choice = root
            for pair in range(start, end):
                node = matches.classes[pair]
                while sums[node] < rules.least:
                    node = rules.parents[node]
                if (rules.depths[node], sums[node]) > (rules.depths[choice], sums[choice]):
                    choice = node
        chosen[query] = choice
        posterior[query] = min(max(1 - sums[root] if choice == NONE else sums[choice], 0.0), 1.0)
        for pair in range(start, end):
            node = matches.classes[pair]
            while node != NONE:
                sums[node], node = 0.0, rules.parents[node]
