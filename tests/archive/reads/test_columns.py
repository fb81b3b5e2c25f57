"""Any bytes come back from the columns, however they arrive."""

import io
import random

import pytest

from cdnazip.archive.reads import gathering
from cdnazip.archive.reads.columns import join_columns
from cdnazip.archive.reads.gathering import Pairing, ReadGatherer
from cdnazip.archive.reads.mates import find_mates
from cdnazip.errors import ArchiveError
from tests.archive.reads.runs import HABITS, fastq, interleaved, pairs

FIRST, SECOND = pairs(60, length=40)


def gathered(members, enough=1 << 20, step=1 << 20):
    """Each of `members` is one file or two."""
    blocks = []
    gatherer = ReadGatherer(0, enough, blocks.append)
    for files in members:
        if len(files) == 2:
            gatherer.add_mates(*map(io.BytesIO, files))
            continue
        for at in range(0, len(files[0]), step):
            gatherer.add(io.BytesIO(files[0][at : at + step]))
        gatherer.end_member()
    gatherer.finish()
    return blocks


def joined(blocks):
    files, ended = {}, set()
    for block in blocks:
        size = int(block.extents.sizes.sum())
        content, sizes = join_columns(block.columns, block.counts, block.pairing.files, size)
        assert sizes == block.extents.sizes.tolist()
        for member, offset, size, is_last in block.extents.stretches():
            assert len(files.setdefault(member, b"")) == offset
            assert member not in ended
            files[member], content = files[member] + content[:size].tobytes(), content[size:]
            ended |= {member} if is_last else set()
    assert ended == files.keys()
    return [files[number] for number in range(len(files))]


def mangled(draw):
    content = bytearray(draw.choice(list(HABITS.values()))(draw.choice([FIRST, interleaved(FIRST, SECOND)])))
    for _ in range(draw.randrange(30)):
        at = draw.randrange(len(content))
        content[at : at + draw.randrange(3)] = bytes(draw.choices(b"\n\n\r@+\0A 1", k=draw.randrange(4)))
    return bytes(content[: draw.choice([0, 7, draw.randrange(len(content)), None, None, None])])


def test_round_trip_of_mangled_members(monkeypatch):
    monkeypatch.setattr(gathering, "_LONGEST_RECORD", 700)
    for seed in range(150):
        draw = random.Random(seed)
        members = [[mangled(draw) for _ in range(draw.choice([1, 2]))] for _ in range(draw.randrange(1, 4))]
        blocks = gathered(members, draw.choice([300, 2000]), draw.choice([100, 10_000]))
        assert joined(blocks) == [each for files in members for each in files], seed


def test_round_trip_of_a_tiny_alphabet():
    draw = random.Random(0)
    words = b"@", b"+", b"\n", b"\n", b"\r\n", b"A", b"\0", b" length=1", b"@\nA\n+", b"\nA\n"
    members = [[b"".join(draw.choices(words, k=draw.randrange(40)))] for _ in range(3000)]
    assert joined(gathered(members)) == [content for (content,) in members]


@pytest.mark.parametrize("habit", HABITS)
def test_habits_leave_the_reads_as_reads(habit):
    (block,) = gathered([[HABITS[habit](FIRST)]])
    assert len(block.columns.junk) <= 100
    assert block.columns.lengths[block.columns.lengths > 0].tolist()[:59] == [
        len(s) for _, s, _ in FIRST[:59]
    ]


def test_blocks_do_not_depend_on_how_the_bytes_arrive():
    content = HABITS["junk"](interleaved(FIRST, SECOND))
    digests = [[each.digest for each in gathered([[content]], 3000, step)] for step in (1, 333, 1 << 20)]
    assert len(digests[0]) > 3
    assert digests[0] == digests[1] == digests[2]


@pytest.mark.parametrize("is_one_file", [False, True])
def test_mates_find_each_other_after_one_is_missing(is_one_file):
    first, second = FIRST[:10] + FIRST[13:], SECOND[:30] + SECOND[31:55]
    one_file = [read for read in interleaved(FIRST, SECOND) if read in first + second]
    (block,) = gathered([[fastq(one_file)] if is_one_file else [fastq(first), fastq(second)]])
    names = [name.partition(b" ")[0] for name in block.columns.names.tobytes().splitlines()]
    assert block.pairing == (Pairing.INTERLEAVED if is_one_file else Pairing.TWO_FILES)
    assert sum(map(bytes.__eq__, names[::2], names[1::2])) == 60 - 3 - 1 - 5


def test_any_forms_join_to_some_bytes_or_an_error():
    (block,) = gathered([[HABITS["junk"](FIRST)]])
    draw, errors = random.Random(0), 0
    for _ in range(2000):
        forms = block.columns.forms.copy()
        forms[draw.randrange(len(forms)) :] = draw.getrandbits(draw.choice([7, 10, 31]))
        size = draw.choice([int(block.extents.sizes[0]), draw.randrange(9000)])
        try:
            assert join_columns(block.columns._replace(forms=forms), block.counts, 1, size)[1] == [size]
        except ArchiveError:
            errors += 1
    assert errors > 1000


def test_files_are_paired_by_their_reads_and_then_by_their_names():
    def renamed(reads, pattern):
        return fastq([(pattern % number, s, q) for number, (_, s, q) in enumerate(reads)])

    other = pairs(60, seed=1)
    heads = {
        "a_I1.fq": fastq(FIRST),
        "a_R1.fq": fastq(FIRST),
        "a_R2.fq": fastq(SECOND[2:]),
        "forward.fq": fastq(other[0]),
        "lone_1.fq": fastq(pairs(60, seed=2)[0]),
        "lone_2.fq": fastq(pairs(60, seed=3)[1]),
        "reverse.fq": fastq(other[1]),
        "s1_1.fq": renamed(FIRST, b"r%d/1"),
        "s1_2.fq": renamed(SECOND, b"r%d/2"),
        "s2_1.fq": renamed(FIRST, b"r%d/1"),
        "s2_2.fq": renamed(SECOND, b"r%d/2"),
        "woven.fq": fastq(interleaved(FIRST, SECOND)),
    }
    assert find_mates(heads) == [
        ("a_R1.fq", "a_R2.fq"),
        ("forward.fq", "reverse.fq"),
        ("s1_1.fq", "s1_2.fq"),
        ("s2_1.fq", "s2_2.fq"),
    ]
