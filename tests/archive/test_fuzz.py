"""Seeded properties of the splitter, the side codecs and the container.

For a long run: FUZZ_EXAMPLES=20000 NUMBA_BOUNDSCHECK=1 pytest tests/archive/test_fuzz.py
"""

import contextlib
import io
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cdnazip
from cdnazip.archive.container import Codec, ContainerWriter, Part, Stream
from cdnazip.archive.streams.columns import from_columns, largest_form, to_columns
from cdnazip.archive.streams.packing import unpack
from cdnazip.archive.streams.splitting import Splitter, join
from cdnazip.engines.qualities.model import decode_qualities, encode_qualities, move_qualities
from cdnazip.kernels.tapes import SLACK
from tests.archive import samples, twins
from tests.archive.samples import blocks_of

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)), derandomize=True, deadline=None, database=None
)

_WORDS = [
    *(
        b"\n",
        b"\n",
        b"\n",
        b"\r\n",
        b"\r",
        b" ",
        b"\n>",
        b"\n@",
        b"\n+",
        b"\n;",
        b"\n+\n",
        b"\n//\n",
        b"\xef\xbb\xbf",
    ),
    *(
        b"\nLOCUS ",
        b"\nORIGIN\n",
        b"\nID   ",
        b"\nSQ   \n",
        b"0",
        b"1",
        b"61",
        b"12345678901",
        b"\xf2",
        b"\xf5",
    ),
    *(samples.LAMBDA[:70], samples.LAMBDA[:32] + b"\n", samples.fastq(1), samples.fastq(1, repeat_name=True)),
]
_PIECES = st.one_of(
    st.sampled_from(_WORDS),
    st.text("ACGT", max_size=80).map(str.encode),
    st.text("ACGTUacgtuNn-R", max_size=40).map(str.encode),
    st.binary(max_size=4),
)
files = st.lists(st.tuples(_PIECES, st.sampled_from([1, 1, 1, 2, 5])), max_size=30).map(
    lambda pieces: b"".join(piece * count for piece, count in pieces)
)


def array(data):
    return np.frombuffer(bytes(data), np.uint8).copy()


def ignore(_amount):
    pass


@seeded
@given(files, st.sampled_from([16, 61, 300, None]))
def test_any_bytes_come_back(content, block_size):
    archive = cdnazip.compress(content, level="fast", block_size=block_size, threads=1)
    assert cdnazip.decompress(archive, threads=1) == content
    assert sum(record.length for record in cdnazip.info(archive, records=True).records) <= len(content)


@seeded
@given(files)
def test_the_splitter_agrees_with_its_twin(content):
    split = Splitter().split(array(content + bytes(SLACK)))
    streams = {name: split.streams.get(name, array(b"")).tobytes() for name in Stream}
    letters = twins.letters_of(split.bases.tolist(), *(streams[name] for name in list(Stream)[3:7]))
    qualities = b"".join(content[start : start + length] for start, length in split.spans)
    if streams[Stream.LAYOUT]:
        assert twins.content_of(streams[Stream.LAYOUT], letters, streams[Stream.TEXT], qualities) == content
    else:
        assert content in (letters, letters + b"\n")

    joined, spans = join(split.bases, split.streams, len(content))
    assert spans.tolist() == split.spans.tolist()
    move_qualities(joined, spans, array(qualities), array(qualities), True)
    assert joined[:-SLACK].tobytes() == content


@seeded
@given(st.text("0019:a\n", max_size=200) | st.just("7 " * 50 + "\n999999999\n1\n999999999"))
def test_columns_agree_with_their_twin(text):
    form = to_columns(array(text.encode()))
    assert len(form) <= largest_form(len(text))
    assert from_columns(form, len(text)).tobytes() == twins.text_of_columns(form) == text.encode()


@pytest.mark.parametrize(
    "reads",
    [samples.fastq(12).splitlines()[3::4], [b"I"], [b"I" * 700], [bytes(range(256)), samples.noise(100)]],
    ids=["reads", "one", "constant", "every byte"],
)
def test_qualities_agree_with_their_twin(reads):
    content, lengths = array(b"".join(reads)), [len(read) for read in reads]
    spans = np.column_stack([np.cumsum(lengths) - lengths, lengths]).astype(np.int32)
    qualities, places = np.empty((2, len(content)), np.uint8)
    move_qualities(content, spans, qualities, places, False)
    stored = encode_qualities(qualities, places, ignore)
    assert decode_qualities(stored, places, ignore).tobytes() == content.tobytes()
    assert twins.qualities_of(stored, lengths) == content.tobytes()


edits = st.lists(
    st.tuples(
        st.integers(0, 10**6),
        st.integers(0, 2),
        st.binary(max_size=3) | st.sampled_from(_WORDS[:2] + _WORDS[-6:-4]),
    ),
    min_size=1,
    max_size=3,
)


def edited(data, changes):
    for place, removed, added in changes:
        at = place % (len(data) + 1)
        data = data[:at] + added + data[at + removed :]
    return data


MIXED = samples.fasta(b"NN" + samples.soft_masked(samples.LAMBDA[:900], 2)) + samples.embl(
    samples.LAMBDA[:200]
)
MIXED += samples.fastq(70, repeat_name=True)


@pytest.fixture(scope="module")
def mixed_block():
    ((header, block),) = blocks_of(cdnazip.compress(MIXED, level="fast"))
    assert {part.stream for part in block.parts} == set(Stream) - {Stream.CONTENT, Stream.RUNS}
    return header, block


@seeded
@given(st.integers(0, 99), st.sampled_from(["stored", "decoded", "size", "kind", "bases"]), edits)
def test_damage_under_a_right_checksum_never_gives_wrong_bytes(mixed_block, which, how, changes):
    """What a faulty writer could make: the kernels see it, since the stored bytes pass their check."""
    header, block = mixed_block
    parts, amount = list(block.parts), changes[0][0]
    part = parts[which % len(parts)]
    if how == "bases":
        bases = max(block.bases + amount % 7 - 3, 0)
        block = block._replace(
            payload=edited(block.payload, changes), bases=bases, size=block.size + which % 3 - 1
        )
    elif how == "size":
        part = part._replace(size=max(part.size + amount % 9 - 4, 0))
    elif how == "kind":
        part = part._replace(stream=amount % 10, codec=amount // 10 % 9)
    elif how == "stored" or part.codec == Codec.QUALITY_MODEL:
        part = part._replace(stored=edited(part.stored, changes))
    else:
        data = edited(unpack(part.codec, part.stored, part.size).tobytes(), changes)
        part = Part(part.stream, Codec.STORED, len(data), data)
    parts[which % len(parts)], archive = part, io.BytesIO()
    ContainerWriter(archive, header).write(block._replace(parts=parts))
    with contextlib.suppress(cdnazip.ArchiveError):
        cdnazip.info(archive.getvalue(), records=True)
    with contextlib.suppress(cdnazip.ArchiveError):
        assert cdnazip.decompress(archive.getvalue()) == MIXED


@seeded
@given(
    st.lists(st.sampled_from([0, 1, 2, 3, 10, 127, 255, *range(0xF0, 0xF7)]), max_size=12), st.integers(0, 40)
)
def test_any_layout_ends_and_stays_in_bounds(layout, size):
    streams = {Stream.LAYOUT: array(layout), Stream.TEXT: array(b"ab\n")}
    with contextlib.suppress(cdnazip.ArchiveError):
        content, spans = join(array([0, 1, 2]), streams, size)
        assert len(content) == size + SLACK and (spans.sum(axis=1) <= size).all()


@seeded
@given(edits)
def test_damaged_columns_are_refused_or_fit(changes):
    text = b"".join(b"r%d:%d\n" % (index, index * 77 % 13) for index in range(9))
    with contextlib.suppress(cdnazip.ArchiveError):
        assert len(from_columns(edited(to_columns(array(text)), changes), len(text))) == len(text)
