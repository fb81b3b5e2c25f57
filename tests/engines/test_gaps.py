import contextlib
import random

import numpy as np
import pytest

from cdnazip.archive.container import number_bytes
from cdnazip.engines.gaps import Runs, decode_gaps, encode_gaps
from cdnazip.errors import ArchiveError
from tests.engines.side_twins import Gaps, runs_of


def aligned(count, width, families=4, changes=1, seed=0):
    """Records of a few families, each with some changes of its own. A base is 0."""
    chance = random.Random(seed)
    founders = [chance.choices(b"\0-", k=width) for _ in range(families)]
    for _ in range(count):
        record = bytearray(chance.choice(founders))
        for _ in range(changes):
            record[chance.randrange(width)] = chance.choice(b"\0--NR")
        yield bytes(record)


def ragged(seed, count):
    chance = random.Random(seed)
    pieces = [b"\0", b"\0" * 70, b"N", b"N" * 130, b"-", b"\xff"]
    return [b"".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(count)]


def as_arguments(records):
    runs = list(runs_of(b"".join(records)))
    streams = (
        b"".join(number_bytes(distance) for distance, _, _ in runs),
        b"".join(number_bytes(2 * length) for _, length, _ in runs),
        bytes(letter for _, _, letter in runs),
    )
    return Runs(*(np.frombuffer(each, np.uint8) for each in streams)), np.cumsum([0, *map(len, records)])


def round_trip(records, experts):
    runs, bounds = as_arguments(records)
    stored, size = encode_gaps(runs, bounds, experts), sum(map(len, runs))
    assert [each.tobytes() for each in decode_gaps(stored, size, bounds)] == [each.tobytes() for each in runs]
    return stored, size, bounds


SAMPLES = {
    "alignment": list(aligned(70, 70)),
    "settled sites": list(aligned(150, 20, families=1)),
    "ends": [b"." * (n % 5) + each + b"." * (4 - n % 5) for n, each in enumerate(aligned(40, 30))],
    "one odd record": [*aligned(20, 66), b"N" * 200, b"\0", *aligned(20, 66)],
    "unaligned": ragged(0, 30),
    "all gaps": [b"-" * 9] * 3,
}


@pytest.mark.parametrize("experts", [32, 64])
@pytest.mark.parametrize("name", SAMPLES)
def test_the_decoder_and_its_twin_give_the_runs_back(name, experts):
    assert Gaps(*round_trip(SAMPLES[name], experts)).result == b"".join(SAMPLES[name])


def test_any_runs_come_back():
    for seed in range(40):
        round_trip(ragged(seed, 1 + seed), 64)
        round_trip([(each * 300)[:300] for each in ragged(seed, 1 + 3 * seed)], 1 << seed % 13)
    round_trip([each + b"\0" * 5000 for each in aligned(500, 90, changes=40)], 256)  # in several batches


def test_a_record_costs_little_more_than_its_family_and_its_changes():
    stored, _, _ = round_trip(list(aligned(2000, 256, families=16)), 256)
    assert 8 * len(stored) < 2000 * 25  # where a record on its own has 256 bits


def test_runs_that_cover_bases_are_declined():
    runs = Runs(*(np.array([value], np.uint8) for value in (0, 3, ord("N"))))
    assert encode_gaps(runs, np.array([0, 5]), 32) is None


def test_damage_gives_an_error_or_other_runs():
    chance = random.Random(1)
    for records in SAMPLES.values():
        stored, size, bounds = round_trip(records, 64)
        for _ in range(60):
            broken = bytearray(stored)
            broken[chance.randrange(len(broken))] ^= 1 << chance.randrange(8)
            payload = chance.choice([broken, broken[: len(broken) // 2], broken[:1] + chance.randbytes(99)])
            claimed = chance.choice([size, chance.randrange(2 * size)])
            with contextlib.suppress(ArchiveError):
                runs = decode_gaps(bytes(payload), claimed, bounds[: chance.randint(1, len(bounds))])
                assert sum(map(len, runs)) == claimed
