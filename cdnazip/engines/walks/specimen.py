"""Walks for the engine's self-test. They owe nothing to the finder, which is free to change."""

import numpy as np

from cdnazip.engines.walks.graph import GHOST, LITERAL, RUN, SUBSTITUTION
from cdnazip.engines.walks.walk import BATCH_SIZE, OPENS_SAMPLE, RECORD_COLUMNS, STEPS_END, Walks
from cdnazip.sequence.packed import MARGIN

_SAMPLES, _SITES, _SPACING = 24, 20, 101
_TEXT_END = MARGIN + (_SITES + 1) * _SPACING

# An edge's advance along the text, its insert, and the letters in that.
_CHANGES = [
    (1, 2 << 2 | SUBSTITUTION, 1),
    (1, 1 << 2 | SUBSTITUTION, 1),
    (0, 0b1101 << 7 | 2 << 2 | LITERAL, 2),
    (40, 0, 0),
    (30, 30 << 10 | ord("N") << 2 | RUN, 30),
]


def specimen_walks() -> Walks:
    """Samples of one record each, in four families, with changes of their own too."""
    halves: dict[tuple[int, int, int], int] = {}
    steps: list[int] = []
    records, letters = np.zeros((RECORD_COLUMNS, _SAMPLES), np.int64), _SAMPLES * (_TEXT_END - MARGIN)
    for sample in range(_SAMPLES):
        edges = [(MARGIN + GHOST, MARGIN, 0)]
        for site in range(_SITES):
            if (sample % 4 * 5 + site * site) % 7 < 3 or (sample * 13 + site * 7) % 19 == 0:
                source = MARGIN + site * _SPACING + site * site % 31
                advance, insert, written = _CHANGES[site % len(_CHANGES)]
                edges.append((source, source + advance, insert))
                letters += written - advance
        edges.append((_TEXT_END, _TEXT_END - GHOST, 0))
        steps += [halves.setdefault(edge, 2 * len(halves) + 2) for edge in edges]
        records[STEPS_END, sample] = len(steps)
    records[BATCH_SIZE] = records[OPENS_SAMPLE] = 1
    return Walks(np.array(steps, np.int32), records, np.array(list(halves), np.int64), letters, _TEXT_END)
