"""How a model is fitted to inputs too slow to decode at every level. These numbers are part of the format."""

import hashlib

import numpy as np
import pytest

from cdnazip.engines.seeded.index import new_indexes
from cdnazip.engines.seeded.payload import encode_bases
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.striping import cut_into_stripes, stripe_count
from cdnazip.engines.seeded.tables import TableSpace
from tests.archive.golden import copies


def plan(recipe, bases):
    """Stripes, round, the highest order of counts, buckets, and each seed's mask and period."""
    striping = cut_into_stripes(bases, stripe_count(bases))
    (index,) = new_indexes(RECIPES[recipe], bases, 1)  # its pages are never touched
    seeds = " ".join(f"{s.newer_mask:08x}{s.older_mask:08x}/{s.insert_period}" for s in index.seeds)
    order = TableSpace(bases).affordable_order(11)
    return f"{len(striping.starts)} {striping.round_steps} {order} {len(index.buckets)} {seeds}"


PLANS = {
    (1, 10_000_000): "32 128 11 340429 f7df7c0000000000/12",
    (1, 100_000_000): "64 512 11 2098176 f7df7dc000000000/12",
    (1, 500_000_000): "128 512 11 7813524 f7df7df000000000/16",
    (2, 10_000_000): "32 128 11 632096 f7df7c0000000000/5",
    (2, 100_000_000): "64 512 11 5132096 f7df7df000000000/5",
    (2, 500_000_000): "128 512 11 15626024 f7df7df000000000/8",
    (
        3,
        10_000_000,
    ): "32 128 11 6382096 f7df7dc000000000/1 fffffc0000000000/2 5d5d5d5d40000000/2 f3cf3cf300000000/2",
    (
        3,
        100_000_000,
    ): "64 512 11 27215429 f7df7dc000000000/3 ffffff0000000000/4 5d5d5d5d5c000000/4 f3cf3cf3c0000000/4",
    (
        3,
        500_000_000,
    ): "128 512 11 30003419 f7df7dc000000000/16 ffffff0000000000/17 5d5d5d5d5c000000/17 f3cf3cf3c0000000/17",
}


@pytest.mark.parametrize(("recipe", "bases"), PLANS)
def test_the_plan_is_frozen(recipe, bases):
    assert plan(recipe, bases) == PLANS[recipe, bases]


@pytest.mark.parametrize(
    ("power", "stripes"), [(13, 2), (14, 4), (15, 8), (16, 16), (20, 32), (26, 64), (28, 128)]
)
def test_the_stripes_double_at_these_sizes(power, stripes):
    assert (stripe_count(2**power - 1), stripe_count(2**power)) == (stripes // 2, stripes)


@pytest.mark.parametrize(
    ("recipe", "stripes", "digest"),
    [
        (2, 64, "0d229a36c316492b"),
        (2, 128, "4c5a756ab48bcb91"),
        (3, 64, "d60f448407fe75e4"),
        (3, 128, "c08ec5a608529f1b"),
    ],
)
def test_four_and_eight_groups_average_their_mixers_as_in_release_1(recipe, stripes, digest):
    bases = np.frombuffer(copies(300_000).translate(bytes.maketrans(b"ACGT", bytes(range(4)))), np.uint8)
    assert hashlib.sha256(encode_bases(bases, recipe, stripes=stripes)).hexdigest().startswith(digest)
