"""Classes of any size as scorers, each of which can address only so many bases.

A larger class is cut into parts, and a query is taken to come from one of them.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify import stored
from cdnazip.analysis.classify.scoring import scorer
from cdnazip.analysis.classify.scoring.composition import ORDER, lay_in_lanes, order_for
from cdnazip.analysis.classify.scoring.scorer import CodeLengths, Scorer
from cdnazip.kernels.simd import Array
from cdnazip.sequence.records import Text

_MOST_BASES = 2_000_000_000  # a whole number of bytes


class Shard(NamedTuple):
    scorer: Scorer
    classes: Array  # [part]
    bits: Array  # [part]: to choose it within its class


def shards_of(arrays: Mapping[str, np.ndarray], threads: int | None) -> list[Shard]:
    sizes, packed = arrays["sizes"], stored.packed_classes(arrays)
    orders = np.array([order_for(size) for size in sizes.tolist()])
    orders[arrays["tabled"]] = ORDER
    groups: list[list[tuple[int, Array, int]]] = [[]]
    room = _MOST_BASES
    for number, size in enumerate(sizes.tolist()):
        for start in range(0, size, _MOST_BASES):
            if (part := min(size - start, _MOST_BASES)) > room:
                groups.append([])
                room = _MOST_BASES
            groups[-1].append((number, packed[number][start // 4 : (start + _MOST_BASES) // 4], part))
            room -= part
    shards = []
    for group in groups:
        numbers, texts, parts = zip(*group, strict=True)
        classes = np.array(numbers)
        lanes = lay_in_lanes(stored.compositions(arrays, numbers, threads), orders[classes].tolist())
        shards.append(Shard(scorer.new_scorer(texts, parts, lanes), classes, np.log2(sizes[classes] / parts)))
    return shards


def code_lengths(shards: list[Shard], text: Text) -> CodeLengths:
    if len(shards) == 1:
        return scorer.code_lengths(shards[0].scorer, *text)
    logs = np.full((2, len(text[1]) - 1, shards[-1].classes[-1] + 1), -np.inf)
    for shard in shards:
        *bits, background = scorer.code_lengths(shard.scorer, *text)
        logs[..., shard.classes] = np.logaddexp2(logs[..., shard.classes], -np.array(bits) - shard.bits)
    return CodeLengths(-logs[0], -logs[1], background)
