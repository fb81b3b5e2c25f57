"""Looking into a collection: its members, their records and regions."""

import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cdnazip
from cdnazip import ArchiveError, InputError
from cdnazip.archive.collection import reading
from cdnazip.archive.collection.index import Entry
from cdnazip.archive.collection.turns import Portion, Turns
from cdnazip.archive.linked import writer
from cdnazip.archive.linked.frames import Kind
from cdnazip.archive.linked.members import Member
from cdnazip.archive.linked.past import WalkedPiece
from tests.archive import samples
from tests.archive.collection.trees import MIXED, STRAINS, plant, with_damage
from tests.archive.samples import HUMHBB, LAMBDA, fasta


def packed(files, **options):
    plant(Path(), files)
    cdnazip.pack(list(files), archive := io.BytesIO(), level="fast", **options)
    return archive.getvalue()


@pytest.fixture
def decoded(monkeypatch):
    """The blocks of walks that are spelled out."""
    numbers, decode = [], WalkedPiece.decode
    monkeypatch.setattr(
        WalkedPiece, "decode", lambda self, *rest: numbers.append(self.number) or decode(self, *rest)
    )
    return numbers


@pytest.mark.parametrize("remembered", [0, 10**9])
def test_members_open_in_any_order_and_on_several_threads(strains, monkeypatch, remembered):
    monkeypatch.setattr(reading, "_REMEMBERED_BYTES", remembered)
    names = random.Random(1).sample(list(STRAINS), len(STRAINS))
    with cdnazip.Collection(strains) as collection, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(collection.read, names)) == [STRAINS[name] for name in names]
        assert len(collection) == 41 and names[0] in collection and "set" not in collection
        assert collection.getinfo(names[0]).size == len(STRAINS[names[0]])
        assert collection.test() == []
    with pytest.raises(ValueError, match="closed"):
        collection.read(names[0])


def test_a_member_of_many_blocks_is_a_seekable_file(monkeypatch):
    monkeypatch.setattr(writer, "MOST_BYTES", 7000)
    content = fasta(LAMBDA)
    with cdnazip.Collection(packed({"a": fasta(HUMHBB[:900]), "b": content})).open("b") as file:
        for start in (40_000, 3, 13_990, len(content) - 5, len(content) + 5):
            assert (file.seek(start), file.read(9000)) == (start, content[start : start + 9000])
        file.seek(0)
        assert list(io.TextIOWrapper(file)) == content.decode().splitlines(keepends=True)


def test_one_member_needs_one_block(strains, decoded):
    cdnazip.unpack(strains, "out", members="set/s39.fa")
    assert cdnazip.Collection(strains).read("set/s39.fa") == STRAINS["set/s39.fa"]
    assert cdnazip.extract(strains, "s39.0@set/s39.fa:1-9")
    assert decoded == [decoded[0]] * 3 and decoded[0] > 0
    assert len(cdnazip.info(strains, records=True).records) == 160 and len(decoded) == 3


def test_members_may_be_left_unread(strains):
    heads = {info.name: file.read(9) for info, file in cdnazip.Collection(strains).members("*.fa")}
    assert heads == {name: content[:9] for name, content in STRAINS.items()}


def test_interleaved_members_come_one_at_a_time():
    first, second = entries = [Entry(Member(name, 0, 0)) for name in "ab"]
    for entry in entries:
        entry.size, entry.is_whole = 2, True
    parts = [(first, b"1", False), (second, b"3", False), (second, b"4", True), (first, b"2", True)]
    turns = Turns(Portion(entry, memoryview(data), is_last) for entry, data, is_last in parts)
    assert [b"".join(turns.chunks(entry)) for entry in entries] == [b"12", b"34"]
    turns.close()


def test_a_damaged_collection_opens_only_for_salvage(strains):
    damaged = with_damage(strains, Kind.WALKS)
    with pytest.raises(ArchiveError):
        cdnazip.Collection(damaged)
    collection = cdnazip.Collection(damaged, salvage=True)
    assert collection.damage and collection.read("set/s00.fa") == STRAINS["set/s00.fa"]
    with pytest.raises(ArchiveError, match=r"s39\.fa is lost"):
        collection.read("set/s39.fa")


def test_info_lists_members_and_what_they_cost(program, strains):
    Path("set.cdz").write_bytes(strains)
    rows = json.loads(program("info", "--members", "--format", "json", "set.cdz").stdout)
    assert [(row["name"], row["size"]) for row in rows[:40]] == [(n, len(c)) for n, c in STRAINS.items()]
    assert rows[0]["cost"] > 10 * rows[1]["cost"]
    assert sum(row["cost"] for row in rows) == pytest.approx(len(strains), rel=0.15)
    (row,) = json.loads(program("info", "--format", "json", "set.cdz").stdout)
    assert row["members"] == 41
    assert sum(size for name, size in row.items() if name.startswith("stored_")) == len(strains)
    assert b"s39.0@set/s39.fa" in program("info", "--members", "--records", "set.cdz").stdout


@pytest.mark.parametrize("most_bytes", [None, 1000])
def test_records_and_regions_are_those_of_each_member_alone(monkeypatch, most_bytes):
    if most_bytes:
        monkeypatch.setattr(writer, "MOST_BYTES", most_bytes)
        monkeypatch.setitem(writer.SEEKABLE_BLOCK_BYTES, "fast", most_bytes)
    sequences = {
        "unended.fa": fasta(LAMBDA[:2500], b"GATTACA").rstrip(),
        "next.fa": fasta(LAMBDA[100:2600], b"CAT x") + b">void\n",
        "crlf.fa": b"\xef\xbb\xbf" + fasta(LAMBDA[:300].lower(), b"CAT").replace(b"\n", b"\r\n"),
        "then reads.fa": fasta(LAMBDA[:17_000], b"TAG") + b" >CAG\nACGT\n" + samples.embl(LAMBDA[:99]),
        "cut.fq": samples.fastq(12).rpartition(b"+")[0] + b"+\n",
        "whole.fq": samples.fastq(12),
        "x.embl": samples.embl(LAMBDA[:1300]),
        "protein.faa": samples.PROTEIN[:700],
    }
    others = {name: content for name, content in MIXED.items() if not name.endswith((".fa", ".fq"))}
    archive, records, regions = packed(sequences | others, seekable=True), set(), {}
    for member, content in sequences.items():
        alone = cdnazip.compress(content, level="fast")
        for name, length in cdnazip.info(alone, records=True).records:
            records.add((f"{name}@{member}", length))
            for part in ("", ":20-2100"):
                regions[f"{name}@{member}{part}"] = cdnazip.extract(alone, name + part)[0].sequence
    assert set(cdnazip.info(archive, records=True).records) == records
    assert dict(cdnazip.extract(archive, regions)) == regions


def test_names_may_hold_the_signs_that_divide_a_region(program):
    files = {
        "a@b:1-2": fasta(b"AAAC", b"r") + fasta(b"CCCA", b"u@v:7") + fasta(b"GGGA", b"both"),
        "c": fasta(b"TTTA", b"r@b") + fasta(b"ACAC", b"both"),
        "b@c": fasta(b"GTGT", b"r"),
    }
    archive = packed(files)
    expected = {"r@a@b:1-2": "AAAC", "r@a@b:1-2:3-4": "AC", "u@v:7@a@b:1-2:4": "A", "u@v:7:1-2": "CC"}
    expected |= {"{r@b}@c:3-4": "TA", "{r}@b@c": "GTGT", "both@./c": "ACAC"}
    assert dict(cdnazip.extract(archive, expected)) == expected
    for region, message in [
        ("r@b@c", "ambiguous"),
        ("both:1-2", "2 members have a record both"),
        ("r@d:1-2", "no member d"),
        ("s@c", "no record"),
    ]:
        with pytest.raises(InputError, match=message):
            cdnazip.extract(archive, region)
    assert program("extract", "-i", "-", "both@c:1-3", data=archive).stdout == b">both@c:1-3/rc\nTGT\n"
