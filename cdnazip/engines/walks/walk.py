"""The walks of a piece's records, as the finder, the coder and the speller share them."""

from typing import NamedTuple

from cdnazip.kernels.simd import Array

# The columns of Walks.records, in the order of the walk. A batch's size and whether it opens a sample
# stand at its first record. ORDER[n] of a batch is the number within it of the file's nth record.
STEPS_END, LENGTH, IS_TURNED, ORDER, BATCH_SIZE, OPENS_SAMPLE = range(6)
NEW_TEXT, SYMBOLS = 6, 7  # an encoder's: the bases that it added, and the range coder's symbols up to its end
RECORD_COLUMNS = 8


class Walks(NamedTuple):
    """A piece's walks, which an encoder reads and a decoder writes."""

    steps: Array  # int32: the half-edges taken
    records: Array  # int64 [column, record]
    new_edges: Array  # int64 [edge, (source, target, insert)], in order of first use
    letters: int  # in all
    text_end: int  # after this piece
