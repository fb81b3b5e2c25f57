"""The split of FASTA into records and side streams."""

import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cdnazip.archive.container import Stream
from cdnazip.archive.linked.tracks import HEAD_BYTES, Track, choose_track
from cdnazip.archive.streams.fasta import FastaSplitter, join_records
from cdnazip.errors import ArchiveError
from cdnazip.kernels.tapes import SLACK, blank_tape
from tests.archive import samples, twins

SPLITTER = FastaSplitter(1 << 18)
PIECES = [
    b"ACGT" * 15,
    b"ACGTU",
    b"acgt",
    b"u",
    b"NNn",
    b"\n",
    b"\n",
    b"\r\n",
    b"\r",
    b">",
    b";x",
    b"\n>len=60 4\n",
    b"\n>04_\0_4\n",
    b" 1\0\xff",
]
FILES = st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join), min_size=1, max_size=4)


def split(*files):
    content = blank_tape(sum(map(len, files)))
    content[:-SLACK], content[-SLACK:] = np.frombuffer(b"".join(files), np.uint8), ord("a")
    return SPLITTER.split(content, np.array([len(each) for each in files]))


def join(records, size, streams=None):
    content = blank_tape(size)
    join_records(records.letters.copy(), records.ends, streams or records.streams, content)
    return content[:size].tobytes()


def slow_join(letters, ends, streams):
    """Written from docs/format-2.md."""
    layout, text, changes = (
        bytes(streams.get(each, b"")) for each in (Stream.LAYOUT, Stream.TEXT, Stream.SPELLING)
    )
    spelled, at, state = bytearray(letters), 0, 0
    for change in twins.all_numbers(changes):
        at, state = at + change // 4, state ^ change % 4
        rest = letters[at:].replace(b"T", b"U") if state & 2 else letters[at:]
        spelled[at:] = rest.lower() if state & 1 else rest
    records = [bytes(spelled[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
    lengths = [len(each) for each in records]
    numbers, lines, content = iter(twins.all_numbers(layout)), io.BytesIO(text), b""
    for width, operation in (divmod(number, 8) for number in numbers):
        ending = [b"\n", b"\r\n", b""][(operation - 2) % 3]
        if operation == 0 and width == 1:
            content += lines.readline().replace(b"\0", b"%d" % lengths[-len(records)], 1)
        elif operation < 2:
            content += lines.readline()[: -1 if operation else None]
        elif operation < 5:
            size = width * next(numbers)
            content, records[0] = content + samples.wrap(records[0][:size], width, ending), records[0][size:]
        else:
            content += samples.wrap(records.pop(0), width or len(letters), ending)
    return content


@settings(derandomize=True, deadline=None, max_examples=300)
@given(FILES)
def test_round_trip_of_any_lines(files):
    records, whole = split(*files), b"".join(files)
    letters = records.letters[: max(records.ends, default=0)].tobytes()
    assert not re.search(b"[a-zU]", letters)
    assert join(records, len(whole)) == slow_join(letters, records.ends.tolist(), records.streams) == whole


def test_an_evenly_wrapped_record_has_the_same_layout_at_any_length():
    layouts = {
        split(samples.fasta(samples.DNA[:size])).streams[Stream.LAYOUT].tobytes() for size in (61, 600, 999)
    }
    assert len(layouts) == 1


def test_a_length_that_headers_state_is_not_stored_again():
    content = b">NODE_1_length_12_cov_12\nACGTAC\nGTACGT\n>2 len=3\r\nACG\r\n>3\nA\n>by chance 2\nAC\n"
    records = split(content)
    assert records.streams[Stream.TEXT].tobytes() == (
        b">NODE_1_length_\0_cov_12\n>2 len=\0\r\n>3\n>by chance 2\n"
    )
    assert join(records, len(content)) == content


def test_records_end_with_their_files():
    records = split(b">a\nACGT", b"", b"GG\n>b\nT\n")
    assert (records.ends.tolist(), records.firsts.tolist()) == ([4, 6, 7], [0, 1, 1, 3])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from([Stream.LAYOUT, Stream.TEXT, Stream.SPELLING]), st.binary(max_size=12), st.integers(0, 12)
)
def test_wrong_streams_decode_to_some_content_or_are_refused(stream, junk, at):
    content = b">a 11\nACgt\nACG\nACG\nA\n>b\r\nAC\r\n"
    records = split(content)
    old = records.streams[stream].tobytes()
    streams = records.streams | {stream: np.frombuffer(old[:at] + junk + old[at + 1 :], np.uint8)}
    try:
        assert len(join(records, len(content), streams)) == len(content)
    except ArchiveError as error:
        assert "do not fit" in str(error)


@pytest.mark.parametrize(
    ("content", "track"),
    [
        (samples.LAMBDA_FASTA, Track.ASSEMBLIES),
        (samples.LAMBDA, Track.ASSEMBLIES),
        (b"\xef\xbb\xbf\r\n>a\r\n" + samples.wrap(samples.LAMBDA.lower(), 70, b"\r\n"), Track.ASSEMBLIES),
        (samples.fasta(samples.replaced(samples.LAMBDA, 50, b"RYK-")), Track.ASSEMBLIES),
        (samples.fasta(b"N" * 100_000 + samples.LAMBDA), Track.ASSEMBLIES),
        (samples.fastq(200), Track.READS),
        (samples.fasta(samples.replaced(samples.LAMBDA, 9000, b"-")), Track.OTHER_DNA),
        (samples.HUMHBB_GENBANK, Track.OTHER_DNA),
        (b"##gff-version 3\n" + b"c\tx\tCDS\t1\t90\t.\t+\t0\tID=a\n" * 900, Track.OTHER_DNA),
        (samples.PROTEIN, Track.OTHER),
        (samples.noise(20_000), Track.OTHER),
    ],
    ids=range(11),
)
def test_tracks(content, track):
    assert choose_track(content[:HEAD_BYTES]) == track
