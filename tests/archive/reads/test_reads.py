"""FASTQ through `compress` and `pack`."""

import gzip
import io
import random

import pytest

import cdnazip
from cdnazip.archive.collection.feeding import mates_among
from cdnazip.archive.container import Cursor, read_header
from cdnazip.archive.linked.frames import FrameWriter, Kind
from cdnazip.archive.reads import pending
from cdnazip.archive.reads.bases import read_bases_frame
from cdnazip.errors import ArchiveError, CdnazipError
from tests.archive import samples
from tests.archive.reads.runs import (
    GENOME,
    HABITS,
    fastq,
    frames_of,
    interleaved,
    kinds_of,
    packed,
    pairs,
    small_blocks,
    unpacked,
)

FIRST, SECOND = pairs(600)
MATES = {"r_1.fq": fastq(FIRST), "r_2.fq": fastq(SECOND)}
WOVEN = fastq(interleaved(FIRST, SECOND))


def compressed(content, size=1 << 20, limits=None, **options):
    with small_blocks(size, **limits or {}):
        archive = cdnazip.compress(content, **{"level": "fast"} | options)
    assert cdnazip.decompress(archive, reference=options.get("reference")) == content
    return archive


def test_a_large_file_takes_reads_by_itself_and_a_small_one_does_not():
    large = WOVEN * 4
    archive = cdnazip.compress(large)
    assert kinds_of(archive) == ["BASES", "READS", "END"]
    assert cdnazip.decompress(archive) == large
    assert len(archive) < 0.9 * len(cdnazip.compress(large, block_size=len(large)))
    assert cdnazip.compress(WOVEN[:20_000]) == cdnazip.compress(WOVEN[:20_000], block_size=1 << 20)


@pytest.mark.parametrize("habit", HABITS)
def test_habits_cost_next_to_nothing(habit):
    assert len(compressed(HABITS[habit](FIRST))) < len(compressed(MATES["r_1.fq"])) + 130


def test_mates_are_smaller_together_in_one_file_or_two(tmp_path):
    apart = sum(len(compressed(content)) for content in MATES.values())
    with small_blocks():
        archive = packed(tmp_path, {"r_1.fq.gz": gzip.compress(MATES["r_1.fq"]), "r_2.fq": MATES["r_2.fq"]})
    assert unpacked(archive) == MATES
    assert abs(len(archive) - len(compressed(WOVEN))) < 150
    assert len(archive) < 0.9 * apart
    paths = [str(tmp_path / name) for name in ("r_1.fq.gz", "absent.fq", "r_2.fq")]
    assert mates_among(paths) == [(paths[0], paths[2])]


def test_a_folder_of_samples_comes_back_whole_and_file_by_file(tmp_path):
    other = pairs(100, seed=1)
    files = {
        "genome.fa": samples.fasta(GENOME),
        "a_1.fq": fastq(other[0]),
        **MATES,
        "woven.fq": fastq(interleaved(*pairs(50, seed=2))),
        "empty.fq": b"",
        "lone.fq": fastq(pairs(50, seed=3)[0]),
        "a_2.fq": fastq(other[1][:40] + pairs(20, seed=4)[1]),
        "notes.txt": b"two samples\n",
    }
    with small_blocks(70_000):
        archive = packed(tmp_path, files, verify=True, output=tmp_path / "all.cdz")
    assert kinds_of(archive).count("READS") > 4
    assert unpacked(archive) == files
    with cdnazip.Collection(archive) as collection:
        assert {name: collection.read(name) for name in reversed(files)} == files


def test_a_run_may_start_with_reads_of_nothing_but_n():
    blanks = fastq([(b"%d" % number, b"N" * 35, b"#" * 35) for number in range(300)])
    assert "READS" in kinds_of(compressed(blanks + MATES["r_1.fq"]))


def test_appended_reads_leave_the_old_ones_as_they_were(tmp_path):
    more = dict(zip(("s_1.fq", "s_2.fq"), map(fastq, pairs(100, seed=1)), strict=True))
    with small_blocks(100_000):
        old = packed(tmp_path, MATES, tmp_path / "all.cdz")
        new = packed(tmp_path, more, tmp_path / "all.cdz", append=True)
    assert new.startswith(old[: frames_of(old)[-1].offset])
    assert unpacked(new) == MATES | more


def test_a_stretch_that_is_not_fastq_takes_plain_blocks(tmp_path):
    content = MATES["r_1.fq"] + samples.fasta(samples.LAMBDA) * 3 + MATES["r_2.fq"]
    assert kinds_of(compressed(content, 60_000)).count("BASES") == 2
    files = {"r_1.fq": content, "r_2.fq": MATES["r_2.fq"][:50_000]}
    with small_blocks(60_000):
        archive = packed(tmp_path, files)
    assert "PLAIN" in kinds_of(archive)
    assert unpacked(archive) == files


def test_the_past_spans_blocks():
    whole, cut = (cdnazip.info(compressed(WOVEN, size)).streams["bases"] for size in (1 << 20, 20_000))
    assert cut < 1.15 * whole


def test_a_full_text_costs_bytes_but_no_data(monkeypatch):
    reads = fastq([read for at in (0, 4000) for read in pairs(300, at, samples.LAMBDA[at : at + 4000])[0]])
    limits = {"_MOST_TEXT": 0}
    monkeypatch.setattr("cdnazip.archive.reads.window.AHEAD_BASES", 0)
    roomy = compressed(reads, 30_000, limits)
    monkeypatch.setattr("cdnazip.archive.reads.past.TEXT_CAP", 3000)
    assert len(compressed(reads, 30_000, limits | {"TEXT_CAP": 3000})) > len(roomy)


def test_neither_threads_nor_the_size_of_writes_change_a_byte():
    sink, told = io.BytesIO(), []
    with small_blocks(50_000):
        with cdnazip.open(sink, "wb", threads=1) as file:
            for at in range(0, len(WOVEN), 7001):
                file.write(WOVEN[at : at + 7001])
                file.flush()
        cdnazip.compress_file(io.BytesIO(WOVEN), other := io.BytesIO(), threads=2, progress=told.append)
    assert sink.getvalue() == other.getvalue()
    assert sum(told) == pytest.approx(len(WOVEN))


@pytest.mark.parametrize("seekable", [False, True])
def test_a_reference_spares_the_genome(seekable):
    reference, alone = samples.fasta(GENOME), compressed(WOVEN, 100_000, seekable=seekable)
    archive = compressed(WOVEN, 100_000, reference=reference, seekable=seekable)
    assert len(archive) < len(alone) - len(GENOME) // 5
    with pytest.raises(ArchiveError, match="needs the reference"):
        cdnazip.decompress(archive)


def test_long_noisy_reads_are_no_larger_than_in_plain_blocks():
    reads = [
        samples.replaced(samples.LAMBDA[at : at + 5000], 600, b"ACGT", str(at)) for at in range(0, 9000, 500)
    ]
    content = fastq([(b"read", each, b"5" * len(each)) for each in reads])
    for options in ({}, {"reference": samples.fasta(samples.LAMBDA)}):
        plain = cdnazip.compress(content, level="fast", block_size=1 << 20, **options)
        sizes = [cdnazip.info(each).streams["bases"] for each in (compressed(content, **options), plain)]
        assert sizes[0] <= sizes[1] + 20


def test_long_reads_walk_on_other_reads_only_where_the_model_no_longer_sees_them(monkeypatch):
    monkeypatch.setattr("cdnazip.archive.linked.text._LONGEST_PRIMER", 0)
    reads = [samples.replaced(samples.LAMBDA[:5000], 10, b"ACGT", str(number)) for number in range(8)]
    content = fastq([(b"read", each, b"5" * len(each)) for each in reads])
    for limits, walking in (({}, False), ({"_MOST_TEXT": 0}, True)):
        frames = [each for each in frames_of(compressed(content, 10_000, limits)) if each.kind == Kind.BASES]
        assert (sum(read_bases_frame(frame.body).text for frame in frames) < 20_000) == walking


@pytest.mark.parametrize("seekable", [False, True])
def test_records_are_listed_and_extracted(seekable):
    archive = compressed(MATES["r_1.fq"], 40_000, seekable=seekable)
    names = [name.split()[0].decode() for name, _, _ in FIRST]
    records = cdnazip.info(archive, records=True).records
    assert records == [(name, len(letters)) for name, (_, letters, _) in zip(names, FIRST, strict=True)]
    found = cdnazip.extract(archive, [f"{{{names[500]}}}:3-20", f"{{{names[200]}}}"])
    assert [each.sequence.encode() for each in found] == [FIRST[500][1][2:20], FIRST[200][1]]


def test_info_adds_up_and_max_size_holds():
    archive = compressed(WOVEN, 100_000)
    info = cdnazip.info(archive, max_size=len(WOVEN))
    assert (info.content_size, info.bases) == (len(WOVEN), sum(len(read[1]) for read in FIRST + SECOND))
    assert 0 < info.streams["container"] < 300
    with pytest.raises(ArchiveError, match="max-size"):
        cdnazip.decompress(archive, max_size=len(WOVEN) - 1)


def test_a_failed_job_is_raised(monkeypatch):
    def fail(*_):
        raise CdnazipError("no qualities today")

    monkeypatch.setattr(pending, "encode_part", fail)
    with pytest.raises(CdnazipError, match="no qualities today"):
        compressed(WOVEN, 50_000)


def reframed(archive, frames):
    """With sound checksums."""
    sink = io.BytesIO()
    frame_writer = FrameWriter(sink, read_header(Cursor(archive)))
    for frame in frames:
        frame_writer.write(frame.kind, [frame.body])
    return sink.getvalue()


def test_forged_frames_decode_to_some_error_or_the_content():
    content = HABITS["junk"](interleaved(*pairs(40)))
    archive, draw, errors = compressed(content, 12_000), random.Random(0), 0
    for _ in range(250):
        frames = frames_of(archive)
        number = draw.randrange(len(frames) - 1)
        body = bytearray(frames[number].body)
        at = draw.randrange(draw.choice([40, len(body)]))
        body[at : at + draw.randrange(3)] = draw.randbytes(draw.randrange(3))
        frames[number] = frames[number]._replace(body=bytes(body))
        try:
            assert cdnazip.decompress(reframed(archive, frames), max_size=1 << 20) == content
        except ArchiveError:
            errors += 1
    assert errors > 150


@pytest.mark.parametrize(("kind", "lost"), [(Kind.READS, "a"), (Kind.BASES, "abc")])
def test_what_damage_costs(tmp_path, kind, lost):
    files = {name: fastq(pairs(100, seed)[0]) for seed, name in enumerate("abc")}
    with small_blocks(min(map(len, files.values())), _MOST_TEXT=-1):
        archive = bytearray(packed(tmp_path, files))
    archive[next(frame.offset for frame in frames_of(bytes(archive)) if frame.kind == kind) + 20] ^= 1
    with cdnazip.Collection(bytes(archive), salvage=True) as collection:
        for name, content in files.items():
            if name in lost:
                with pytest.raises(ArchiveError, match="lost"):
                    collection.read(name)
            else:
                assert collection.read(name) == content
