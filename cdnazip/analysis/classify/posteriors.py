"""From code lengths and priors to calls. Bayes' rule, with two more hypotheses than there are classes.

A query may be foreign and like nothing (the background), or foreign and a relative of some class: it has
that composition, and perhaps a far match. So only near matches lead to a posterior above 0.99.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.classes import UNCLASSIFIED
from cdnazip.analysis.classify.scoring.scorer import CodeLengths
from cdnazip.analysis.classify.spelling import Label, canonical
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array

NONE = -1  # in place of a class's number

_FOREIGN = 0.15  # the prior of being in no class...
_RELATIVES = 1 / 3  # ...and the part of it that goes to the classes' relatives
_DISTANT_STRAINS = 0.25  # the share of a class's own members that look like its relatives
# Bits saved beyond what a composition can give come from matches. Related strains share their history,
# so those bits are less than independent evidence.
_TRUSTED_BITS, _DISCOUNT = 30.0, 0.45
_ROUNDING = 1e-3  # bits


class Priors(NamedTuple):
    classes: Array  # they sum to 1
    foreign: float


class Calls(NamedTuple):
    """For each query. Classes are numbers here, and NONE is `unclassified` or no runner-up."""

    chosen: Array
    posterior: Array
    chosen_bits: Array
    runner_up: Array
    margin: Array  # the runner-up's bits less the chosen class's
    bits: Array  # [query, class], and a last column for the background
    probabilities: Array  # [query, class]; the chance of none is spread by the priors, so rows sum to 1


def complete_priors(labels: Sequence[Label], given: Mapping[Label, float] | None, closed: bool) -> Priors:
    """Classes without a prior share what the others leave. If all have one, they are only proportions."""
    named = {canonical(label): label for label in labels} | {label: label for label in labels}
    chosen = {named.get(label, named.get(canonical(label), label)): p for label, p in (given or {}).items()}
    if len(chosen) < len(given or {}):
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


def decide(lengths: CodeLengths, priors: Priors) -> Calls:
    """A background of infinite length means that the method has none, and no use for `priors.foreign`."""
    close, distant, background = lengths
    bits = -np.logaddexp2(np.log2(1 - _DISTANT_STRAINS) - close, np.log2(_DISTANT_STRAINS) - distant)
    has_background = np.isfinite(background).all()
    foreign = priors.foreign if has_background else 0.0
    doubt = np.maximum(background[:, None] - bits - _TRUSTED_BITS, 0) * _DISCOUNT if has_background else 0.0
    with np.errstate(divide="ignore"):
        members = np.log2(priors.classes * (1 - foreign)) - bits - doubt
        relatives = np.log2(priors.classes * foreign * _RELATIVES) - distant - doubt
        strangers = np.log2(foreign * (1 - _RELATIVES)) - background
    queries, best = np.arange(len(bits)), members.argmax(axis=1)
    scale = np.maximum(members[queries, best], strangers)
    odds = np.exp2(members - scale[:, None])
    odds_of_none = np.exp2(strangers - scale) + np.exp2(relatives - scale[:, None]).sum(axis=1)
    all_odds = odds.sum(axis=1) + odds_of_none

    saved = background - bits[:, priors.classes > 0].min(axis=1)
    is_explained = (saved > _ROUNDING) & (members[queries, best] > strangers)
    chosen = np.where(is_explained | (foreign == 0), best, NONE)
    members[queries, best] = -np.inf
    second = np.where(members.max(axis=1) > -np.inf, members.argmax(axis=1), NONE)
    runner_up = np.where(chosen == NONE, best, second)
    bits = np.column_stack([bits, background])
    return Calls(
        chosen=chosen,
        posterior=np.where(chosen == NONE, odds_of_none, odds[queries, best]) / all_odds,
        chosen_bits=bits[queries, chosen],
        runner_up=runner_up,
        margin=np.where(runner_up == NONE, np.nan, bits[queries, runner_up] - bits[queries, chosen]),
        bits=bits,
        probabilities=(odds + odds_of_none[:, None] * priors.classes) / all_odds[:, None],
    )
