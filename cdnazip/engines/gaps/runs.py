"""The container's three streams of runs to the changes of letter that the model codes, and back."""

from typing import NamedTuple

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import put_byte, put_number, take_number

BASE = 0  # the letter of any base


class Runs(NamedTuple):
    """As in docs/format.md."""

    places: Array
    lengths: Array
    letters: Array


class Changes(NamedTuple):
    """From each place on, counted in letters, the letter is another. Before the first it is BASE."""

    places: Array  # int32
    letters: Array  # uint8


@kernel
def read_runs(runs: Runs, total: int, changes: Changes) -> int:
    """Returns the number of changes, after which it puts one at `total`; or -1 if a run covers bases."""
    at = count = place_at = length_at = i64(0)
    for letter in runs.letters:
        distance, place_at = take_number(runs.places, place_at)
        event, length_at = take_number(runs.lengths, length_at)
        if event & 1:
            return -1
        count -= i64(distance == 0 and count > 0)  # no base since the last run
        changes.places[u64(count)], changes.letters[u64(count)] = at + distance, letter
        at += distance + (event >> 1)
        changes.places[u64(count + 1)], changes.letters[u64(count + 1)] = at, BASE
        count += 2
    count -= i64(at == total and count > 0)
    changes.places[u64(count)] = total
    return count


@kernel
def write_runs(changes: Changes, count: int, total: int, runs: Runs, sizes: Array) -> None:
    """`sizes` gets the bytes that each stream needs, whether or not it has the room."""
    end = place_at = length_at = letter_at = i64(0)
    changes.places[u64(count)] = total
    for index in range(count):
        if element(changes.letters, index) != BASE:
            start = i64(element(changes.places, index))
            place_at = put_number(runs.places, place_at, start - end)
            end = i64(element(changes.places, index + 1))
            length_at = put_number(runs.lengths, length_at, 2 * (end - start))
            letter_at = put_byte(runs.letters, letter_at, element(changes.letters, index))
    sizes[0], sizes[1], sizes[2] = place_at, length_at, letter_at
