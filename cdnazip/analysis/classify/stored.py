"""The compression classifier's classes as plain arrays: what is learned, saved and sent to workers.

A class is its bases. Its composition follows from those, so it is saved only where it is the smaller.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from cdnazip.analysis.classify.calibration import Arrays, Stored
from cdnazip.analysis.classify.matching.index import MOST_BASES
from cdnazip.analysis.classify.scoring.composition import (
    LEAST_CHANCE,
    ONE,
    ROWS,
    STATES,
    Composition,
    learn_composition,
)
from cdnazip.errors import ArchiveError, InputError
from cdnazip.executors import LocalExecutor
from cdnazip.progress import Progress
from cdnazip.sequence.packed import MARGIN, PackedText
from cdnazip.sequence.records import Text, offsets_of

_TABLE_BYTES = 2 * ROWS * STATES


def too_many_bases() -> InputError:
    return InputError(f"the classes have more than the limit of {MOST_BASES:,} bases in all")


def train(classes: Iterable[Iterable[Text]], order: list[int], progress: Progress) -> Arrays:
    """Texts are drawn one at a time and kept at two bits a base, and then the classes are put in `order`.
    `progress` counts classes."""
    packed, lengths, count = PackedText(), [], 0
    for texts in classes:
        own = []
        for bases, offsets in texts:
            if (count := count + len(bases)) > MOST_BASES:
                raise too_many_bases()
            packed.append(bases)
            own.append(np.diff(offsets))
        packed.end += -packed.end % 4
        lengths.append(np.concatenate(own))
        progress(1)
    sizes = np.array([own.sum() for own in lengths])
    text = packed.words.view(np.uint8)[MARGIN // 4 : packed.end // 4]
    if order != sorted(order):
        parts = packed_classes({"bases": text, "sizes": sizes})
        text = np.concatenate([parts[number] for number in order])
    runs = np.concatenate([lengths[number] for number in order])
    return {
        "sizes": sizes[order],
        "bases": text,
        "cuts": offsets_of(runs[runs > 0]),
        "tabled": np.zeros(0, np.int64),
        "shares": np.zeros((0, STATES), np.uint16),
        "tables": np.zeros((0, ROWS, STATES), np.uint16),
    }


def packed_classes(arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return np.split(arrays["bases"], offsets_of(-(-arrays["sizes"] // 4))[1:-1])


def compositions(
    arrays: Mapping[str, np.ndarray], classes: Iterable[int], threads: int | None
) -> Iterator[Composition]:
    """Those that were not saved are learned."""
    packed, starts, cuts = packed_classes(arrays), offsets_of(arrays["sizes"]), arrays["cuts"]
    saved = dict(
        zip(arrays["tabled"].tolist(), map(Composition, arrays["shares"], arrays["tables"]), strict=True)
    )

    def composition(number: int) -> Composition:
        first, last = np.searchsorted(cuts, starts[number : number + 2])
        return saved.get(number) or learn_composition(packed[number], cuts[first : last + 1] - starts[number])

    with LocalExecutor(threads) as executor:
        yield from executor.map(composition, classes)


def with_large_tables(arrays: Arrays, threads: int | None) -> Arrays:
    tabled = np.union1d(arrays["tabled"], np.flatnonzero(arrays["sizes"] // 4 >= _TABLE_BYTES))
    if len(tabled) == len(arrays["tabled"]):
        return arrays
    shares, tables = map(np.stack, zip(*compositions(arrays, tabled.tolist(), threads), strict=True))
    return arrays | {"tabled": tabled, "shares": shares, "tables": tables}


def from_version_1(arrays: Arrays, class_count: int) -> Arrays:
    """It has every class's tables, and so no need of cuts within a class."""
    return arrays | {"cuts": offsets_of(_sizes(arrays, class_count)), "tabled": np.arange(class_count)}


def _sizes(arrays: Mapping[str, np.ndarray], class_count: int) -> np.ndarray:
    return Stored(np.int64, (class_count,), 1, MOST_BASES).checked(arrays, "sizes")


def validate(arrays: Mapping[str, np.ndarray], class_count: int) -> None:
    """Raise `ArchiveError` unless the kernels can use these arrays, which came from a file."""
    sizes = _sizes(arrays, class_count)
    if sizes.sum() > MOST_BASES:
        raise ArchiveError("the model is damaged: its classes have more bases than the limit")
    Stored(np.uint8, (int(np.sum(-(-sizes // 4))),), 0, 255).checked(arrays, "bases")
    cuts = Stored(np.int64, (np.size(arrays.get("cuts", ())),), 0, sizes.sum()).checked(arrays, "cuts")
    count = np.size(arrays.get("tabled", ()))
    tabled = Stored(np.int64, (count,), 0, class_count - 1, may_be_empty=True).checked(arrays, "tabled")
    if (np.diff(cuts) < 1).any() or (np.diff(tabled) < 1).any() or not np.isin(offsets_of(sizes), cuts).all():
        raise ArchiveError("the model is damaged: its cuts or its tables are out of order")
    Stored(np.uint16, (count, STATES), 1, ONE, may_be_empty=True).checked(arrays, "shares")
    tables = Stored(np.uint16, (count, ROWS, STATES), LEAST_CHANCE, ONE, may_be_empty=True).checked(
        arrays, "tables"
    )
    sums = tables.reshape(-1, 4, STATES).sum(axis=1, dtype=np.uint32)
    if count and not ONE - 4 <= sums.min() <= sums.max() <= ONE:
        raise ArchiveError("the model is damaged: its tables are not probabilities")
