"""Queries as the classifier takes them: a byte for each letter, in original coordinates.

The lowest two bits are the base, and those above are its *grade*: 0 for a letter such as N, 1 for a base
without a quality, and higher for better qualities.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, u8, u64
from cdnazip.sequence.records import Records, Text, offsets_of

GRADE_SHIFT = 2
UNKNOWN = 0  # the whole letter
UNGRADED = 1
ERROR_RATES = (0.0, 0.0, 0.3, 0.13, 0.045, 0.012, 0.003, 0.0004)  # of each grade
GRADES = len(ERROR_RATES)
LEAST_SOUND_GRADE = 4
_LOWEST_QUALITIES = (7, 12, 17, 23, 30)  # of the grades from 3 up
_QUALITIES = np.arange(256) - np.array([[33], [64]])
# [Phred+33 or Phred+64, FASTQ character], shifted into place.
GRADE_BITS = (2 + np.digitize(_QUALITIES, _LOWEST_QUALITIES) << GRADE_SHIFT).astype(u8)


class Queries(NamedTuple):
    letters: Array  # uint8
    spans: Array  # int64 [query, mate, 2]: where its letters start and end


def spans_of(offsets: Array) -> Array:
    """For queries of one mate each, which lie end to end."""
    return np.stack([offsets[:-1], offsets[1:]], axis=1)[:, None]


def queries_of_text(text: Text) -> Queries:
    return Queries(text[0] | u8(UNGRADED << GRADE_SHIFT), spans_of(text[1]))


def queries_of_records(records: Records) -> Queries:
    if not records.skipped:
        return queries_of_text((records.bases, records.offsets))
    offsets = offsets_of(records.lengths)
    owners = np.searchsorted(records.offsets, records.stretch_offsets[:-1], "right") - 1
    letters = np.zeros(offsets[-1], u8)
    _spread(records.bases, records.stretch_offsets, offsets[owners] + records.stretch_positions, letters)
    return Queries(letters, spans_of(offsets))


def bases_of(queries: Queries) -> Text:
    """Each mate's bases, without its other letters."""
    spans = queries.spans.reshape(-1, 2)
    bases, offsets = np.empty(np.diff(spans).sum() + 1, u8), np.zeros(len(spans) + 1, np.int64)
    _gather(queries.letters, spans, bases, offsets)
    return bases[: offsets[-1]], offsets


@kernel
def _spread(bases: Array, stretches: Array, starts: Array, letters: Array) -> None:
    for stretch in range(len(starts)):
        shift = starts[stretch] - stretches[stretch]
        for at in range(stretches[stretch], stretches[stretch + 1]):
            letters[u64(at + shift)] = element(bases, at) | UNGRADED << GRADE_SHIFT


@kernel
def _gather(letters: Array, spans: Array, bases: Array, offsets: Array) -> None:
    count = 0
    for span in range(len(spans)):
        for at in range(spans[span, 0], spans[span, 1]):
            bases[u64(count)] = element(letters, at) & 3
            count += element(letters, at) != UNKNOWN
        offsets[span + 1] = count
