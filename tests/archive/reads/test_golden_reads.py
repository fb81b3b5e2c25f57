"""Archives of reads that earlier versions wrote still decode, on any processor."""

import numpy as np
import pytest

from cdnazip.archive.blocks import unpack_streams
from cdnazip.archive.container import Cursor, Stream, read_block
from cdnazip.archive.linked.frames import Kind
from cdnazip.archive.reads.bases import Flags, read_bases_frame
from cdnazip.archive.reads.gathering import Pairing
from cdnazip.archive.reads.scanning import WIDTH
from cdnazip.archive.reads.sides import read_layout
from cdnazip.progress import ignore
from tests.archive.pinning import assert_decodes_on_a_baseline_processor
from tests.archive.reads.golden import CASES, FOLDER, LONG_CASES, PINNED
from tests.archive.reads.runs import frames_of


@pytest.mark.parametrize("name", CASES | LONG_CASES)
def test_golden_reads_decode(name):
    assert PINNED.decodes(name)


def test_golden_reads_decode_on_a_baseline_processor():
    assert_decodes_on_a_baseline_processor("tests.archive.reads.golden", CASES)


def test_they_cover_every_flag_form_stream_and_model():
    frames, parts, forms = [], [], 0
    for name in CASES:
        for frame in frames_of((FOLDER / f"{name}.cdz").read_bytes()):
            if frame.kind == Kind.BASES:
                frames.append(read_bases_frame(frame.body))
                chunks = iter(frames[-1].chunks)
            elif frame.kind == Kind.READS:
                block, chunk = read_block(Cursor(frame.body), 0, has_checksum=False), next(chunks)
                layout = read_layout(unpack_streams(block, 1, ignore), chunk.reads, bool(chunk.pairing))
                parts, forms = parts + block.parts, forms | np.bitwise_or.reduce(layout.forms)
    chunks = [chunk for frame in frames for chunk in frame.chunks]
    assert {flag for frame in frames for flag in frame.flags} == set(Flags)
    assert {Flags.REFERENCE_PRIMES in frame.flags for frame in frames if frame.primer} == {False, True}
    assert {chunk.pairing for chunk in chunks} == set(Pairing)
    assert (
        {bool(chunk.walks) for chunk in chunks}
        == {bool(chunk.lengths[0]) for chunk in chunks}
        == {False, True}
    )
    assert forms % WIDTH == WIDTH - 1 < forms
    assert {part.stream for part in parts} == set(Stream) - {Stream.RUNS}
    assert {part.stored[0] for part in parts if part.stream == Stream.QUALITIES} >= {2, 3, 4, 5}
