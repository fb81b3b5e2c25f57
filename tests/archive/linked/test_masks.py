"""Soft-masking is paid for once, and not in every member."""

import io

import numpy as np
import pytest

from cdnazip.archive.container import number_bytes
from cdnazip.archive.contents import Contents
from cdnazip.archive.linked.masks import Masking, TextMask
from cdnazip.engines.walks import copies_of
from cdnazip.errors import ArchiveError
from cdnazip.sequence.packed import MARGIN
from tests.archive import samples
from tests.archive.linked.strains import collection, drafts, masked_drafts, salvaged


def decoded_pieces(archive):
    contents = Contents(io.BytesIO(archive))
    pieces = list(contents)
    for piece in pieces:
        piece.decode(1, lambda amount: None)
    return contents, pieces


def test_a_shared_mask_costs_little_in_later_members_and_in_appended_ones():
    files = masked_drafts(60)
    archive = collection(files[50:], onto=collection(files[:50]))
    assert list(salvaged(archive)[0].values()) == files
    contents, pieces = decoded_pieces(archive)
    assert len(pieces) > 3 and {piece.masking for piece in pieces} == {Masking.PREDICTED}
    first = decoded_pieces(collection(files[:1]))[0]
    assert contents.streams["spelling"] < len(files) * first.streams["spelling"] / 4


def test_the_last_member_alone_has_its_case():
    files = masked_drafts(40)
    *_, last = Contents(io.BytesIO(collection(files)))
    assert last.decode(1, lambda amount: None)[: last.size].tobytes().endswith(files[-1])


@pytest.mark.parametrize("change", [bytes.lower, bytes.upper, lambda text: text.replace(b"t", b"u")])
def test_members_that_are_spelled_otherwise_come_back(change):
    files = [change(each) if number % 9 == 4 else each for number, each in enumerate(masked_drafts(30))]
    assert list(salvaged(collection(files))[0].values()) == files


def test_unrelated_masks_are_stored_as_they_are():
    files = [samples.soft_masked(each, 30 + number) for number, each in enumerate(drafts(30))]
    archive = collection(files)
    assert list(salvaged(archive)[0].values()) == files
    assert Masking.LEARNED in {piece.masking for piece in decoded_pieces(archive)[1]}


def test_the_prediction_is_the_one_that_the_format_describes():
    random, ours, mask = np.random.default_rng(0), TextMask(), {}
    for piece in decoded_pieces(collection(drafts(16)))[1]:
        count, places = piece.block.bases, {}
        for first, place, length in copies_of(piece.route).tolist():
            places |= {first + n: place + n if place > 0 else -place - n - 1 for n in range(length)}
        assert MARGIN <= min(places.values()) <= max(places.values()) < piece.text_end
        flips = np.sort(random.choice(count, 500, replace=False))
        cases, last = [], 0
        for letter, surprise in enumerate((np.cumsum(np.bincount(flips, minlength=count)) % 2).tolist()):
            cases.append(surprise ^ (mask.get(places[letter], 0) if letter in places else last))
            if letter in places:
                last = mask[places[letter]] = cases[-1]
        found = ours.decode(Masking.PREDICTED, changes_at(flips), piece.route)
        assert found.tobytes() == changes_at(np.flatnonzero(np.diff(cases, prepend=0))).tobytes()


def changes_at(letters):
    steps = np.diff(letters, prepend=0).tolist()
    return np.frombuffer(b"".join(number_bytes(4 * step + 1) for step in steps), np.uint8).copy()


def test_any_spelling_decodes_to_some_case_or_is_refused():
    random, outcomes = np.random.default_rng(1), set()
    route = decoded_pieces(collection(drafts(3)))[1][0].route
    for _ in range(200):
        stream = random.integers(0, 256, random.integers(5), np.uint8) | np.uint8(random.integers(2))
        try:
            outcomes.add(type(TextMask().decode(Masking.PREDICTED, stream, route)))
        except ArchiveError:
            outcomes.add(ArchiveError)
    assert outcomes == {np.ndarray, ArchiveError}
