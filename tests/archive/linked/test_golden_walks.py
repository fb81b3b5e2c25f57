"""Collections and walks that earlier versions wrote still decode, on any processor."""

import pytest

import cdnazip
from cdnazip.archive.linked.masks import Masking
from cdnazip.engines.walks.branches import FORK, GO_ON, RETURN
from cdnazip.engines.walks.model import LAST_WAY
from tests.archive.linked.golden import CASES, FOLDER, LONG_CASES, PINNED, contents_of
from tests.archive.linked.strains import drafts
from tests.archive.pinning import assert_decodes_on_a_baseline_processor
from tests.archive.samples import HUMHBB


def walked_pieces(name):
    return [piece for piece in contents_of((FOLDER / f"{name}.cdz").read_bytes()) if piece.is_walked]


@pytest.mark.parametrize("name", CASES | LONG_CASES)
def test_golden_walks_decode(name):
    assert PINNED.decodes(name)


def test_golden_walks_decode_on_a_baseline_processor():
    assert_decodes_on_a_baseline_processor("tests.archive.linked.golden", CASES)


def test_a_golden_collection_gives_its_last_member_alone():
    with cdnazip.Collection(FOLDER / "long-branches.cdz") as collection:
        assert collection.read("899.fa") == drafts(900, ancestor=HUMHBB[:2500])[-1]


def test_a_golden_record_starts_by_a_leap():
    *_, last = walked_pieces("leaps")
    last.outline()
    assert last._past._coder._model.state[LAST_WAY] == 7


def test_they_cover_every_masking_and_turn():
    assert {piece.masking for name in CASES for piece in walked_pieces(name)} == set(Masking)
    assert {piece.block.payload[0] for piece in walked_pieces("long-branches")} == {GO_ON, FORK, RETURN}
    assert any(piece.extents.goes_on for piece in walked_pieces("long-member"))
