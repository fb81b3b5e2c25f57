"""The compression classifier's classes as plain arrays: what is learned, saved and sent to workers."""

from collections.abc import Iterable, Mapping

import numpy as np

from cdnazip.analysis.classify.calibration import Arrays, Stored
from cdnazip.analysis.classify.scoring.composition import (
    LEAST_CHANCE,
    ONE,
    ROWS,
    STATES,
    Composition,
    learn_composition,
)
from cdnazip.analysis.classify.scoring.scorer import Scorer, new_scorer
from cdnazip.errors import ArchiveError, InputError
from cdnazip.executors import LocalExecutor
from cdnazip.levels import MAX_BASES
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import pack
from cdnazip.sequence.records import Text, offsets_of


def train(classes: Iterable[Text], threads: int | None, progress: Progress) -> Arrays:
    """Classes are drawn one at a time, and kept at two bits a base. `progress` counts them."""
    learned, bases = [], 0
    with LocalExecutor(threads) as executor:
        for size, packed, composition in executor.map(_learn, classes, in_flight=executor.workers):
            learned.append((size, packed, *composition))
            if (bases := bases + size) > MAX_BASES:
                raise InputError(f"the classes have more than the limit of {MAX_BASES:,} bases in all")
            progress(1)
    sizes, texts, shares, tables = zip(*learned, strict=True)
    return {
        "sizes": np.array(sizes, np.int64),
        "bases": np.concatenate(texts),
        "shares": np.stack(shares),
        "tables": np.stack(tables),
    }


def _learn(text: Text) -> tuple[int, np.ndarray, Composition]:
    return len(text[0]), pack(text[0]), learn_composition(*text)


def validate(arrays: Mapping[str, np.ndarray], class_count: int) -> None:
    """Raise `ArchiveError` unless the kernels can use these arrays, which came from a file."""
    sizes = Stored(np.int64, (class_count,), 1, MAX_BASES).checked(arrays, "sizes")
    if sizes.sum() > MAX_BASES:
        raise ArchiveError("the model is damaged: its classes have more bases than the limit")
    Stored(np.uint8, (int(np.sum(-(-sizes // 4))),), 0, 255).checked(arrays, "bases")
    Stored(np.uint16, (class_count, STATES), 1, ONE).checked(arrays, "shares")
    tables = Stored(np.uint16, (class_count, ROWS, STATES), LEAST_CHANCE, ONE).checked(arrays, "tables")
    sums = tables.reshape(-1, 4, STATES).sum(axis=1, dtype=np.uint32)
    if not ONE - 4 <= sums.min() <= sums.max() <= ONE:
        raise ArchiveError("the model is damaged: its tables are not probabilities")


def scorer_of(arrays: Mapping[str, np.ndarray]) -> Scorer:
    packed = np.split(arrays["bases"], offsets_of(-(-arrays["sizes"] // 4))[1:-1])
    compositions = list(map(Composition, arrays["shares"], arrays["tables"]))
    return new_scorer(packed, arrays["sizes"].tolist(), compositions)
