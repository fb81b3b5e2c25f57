"""Slow, obvious versions of the scorer's kernels, for a query of one window."""

import numpy as np

from cdnazip.analysis.classify.scoring import background as bg
from cdnazip.analysis.classify.scoring import composition, copies


def background(query):
    """Each base's probability, and what the classes borrow: P(drawn) and P(copied as it is)."""
    past, weights, repeats, counts = [0] * 32, bg._SHARES.astype(float), np.zeros(64), {}
    for base in query:
        each, chance = bg._FIXED[base].astype(float), 0.25
        for order in range(3):
            seen = counts.setdefault(tuple(past[len(past) - order :]), np.zeros(4))
            each[13 + order] = chance = (seen[base] + 4 * chance) / (seen.sum() + 4)
            seen[base] += 1
        drawn = weights @ each
        weights = weights * each / drawn * (1 - bg._SWITCH) + bg._SHARES * bg._SWITCH
        copied = np.where(np.array(past[-32:] * 2) == base, bg._FIDELITY, 0)
        borrowed = 1 - repeats @ bg._FIDELITY, repeats @ copied
        chance = borrowed[0] * drawn + borrowed[1]
        yield chance, *borrowed
        repeats = repeats * (copied + (1 - bg._FIDELITY) * drawn) / chance * (1 - bg._REPEAT_ENDS)
        repeats += bg._PERIOD_SHARES * (1 - repeats.sum()) * bg._REPEAT_STARTS
        past.append(base)


def by_composition(query, shares, table):
    belief = shares = shares / shares.sum()
    for at, (_, drawn, copied) in enumerate(background(query)):
        word = query[max(at - 5, 0) : at + 1]
        row = sum(4**size for size in range(1, len(word))) + int("".join(map(str, word)), 4)
        joint = belief * table[row] / 2**16
        yield drawn * joint.sum() + copied
        moved = np.concatenate([np.roll(joint[:3], 1), np.roll(joint[3:6], 1), joint[6:]]) / joint.sum()
        belief = moved * (1 - composition._SWITCH) + shares * composition._SWITCH


def with_one_match(query, source, chances, places, begins, transition, drawn):
    """P(query) over the paths that copy `source` or nothing."""
    matched, unmatched = 0.0, 1.0
    for at, (base, theirs, chance) in enumerate(zip(query, source, chances, strict=True)):
        if at % 8 == 0:
            begun = begins if at else copies._BEGINS_WITH_WINDOW
            matched, unmatched = (
                (matched * (1 - copies._ENDS) + unmatched * begun / places) * (1 - copies._SHIFTS),
                unmatched * (1 - begun) + matched * copies._ENDS,
            )
        copied = {0: 1 - transition - drawn, 2: transition}.get(base ^ theirs, 0)
        matched *= copied + drawn * chance
        unmatched *= chance
    return matched + unmatched
