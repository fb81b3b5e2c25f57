"""Version 2 archives: a shared past, appending, references and damage."""

import io
import tarfile

import numpy as np
import pytest

import cdnazip
from cdnazip.archive import blocks, container, writer
from cdnazip.archive.container import Codec, Cursor, read_header
from cdnazip.archive.contents import Contents
from cdnazip.archive.linked import assemblies, text
from cdnazip.archive.linked import writer as linked_writer
from cdnazip.archive.linked.frames import FrameWriter, Kind, read_frames
from cdnazip.archive.streams.packing import Effort
from cdnazip.errors import ArchiveError, InputError
from cdnazip.levels import recipe_id
from cdnazip.progress import ignore
from cdnazip.sequence.packed import MARGIN, PackedText
from tests.archive import samples
from tests.archive.linked.strains import collection, drafts, family, salvaged

FILES = drafts(60)
VIRUSES = b"".join(samples.fasta(genome, b"v%d" % n) for n, genome in enumerate(family(80)))


@pytest.fixture(scope="module")
def archive():
    return collection(FILES)


def frames_of(archive):
    cursor = Cursor(archive)
    header = read_header(cursor)
    return header, list(read_frames(cursor, 0))


def rebuilt(header, frames):
    sink = io.BytesIO()
    out = FrameWriter(sink, header)
    for frame in frames:
        out.write(frame.kind, [frame.body])
    return sink.getvalue()


def test_a_family_costs_little_more_than_one_of_it(archive):
    whole, members, errors = salvaged(archive)
    assert (list(whole.values()), errors) == (FILES, [])
    assert members[59] == ("059.fa", 0o100644, 10**18 + 59)
    assert len(archive) < 2.2 * len(cdnazip.compress(FILES[0], level="fast"))
    assert sum(cdnazip.info(archive).streams.values()) == len(archive)
    assert cdnazip.info(archive).bases == sum(each.count(base) for each in FILES for base in b"ACGT")


def test_the_bytes_do_not_depend_on_the_threads(archive):
    assert collection(FILES, threads=1) == collection(FILES, threads=2) == archive


def test_members_of_every_track_and_size_come_back(monkeypatch):
    monkeypatch.setattr(linked_writer, "MOST_BYTES", 7000)
    protein_midway = samples.fasta(samples.DNA[:17_000]) + samples.PROTEIN * 3 + FILES[1]
    files = [FILES[0], samples.LAMBDA, protein_midway, FILES[2].lower(), samples.HUMHBB_GENBANK, b"", b"\0"]
    stored = collection(files)
    assert list(salvaged(stored)[0].values()) == files
    kinds = [frame.kind for frame in frames_of(stored)[1]]
    assert Kind.WALKS in kinds[kinds.index(Kind.PLAIN) :]


def test_blocks_that_are_not_dna_share_one_allowance_of_time(monkeypatch):
    table = b"".join(b"%d\t%d\tgene\n" % (n, n * n) for n in range(12_000))
    monkeypatch.setitem(blocks._PROSE_NS, "default", Effort.HEAVY.value * len(table))
    monkeypatch.setattr(blocks, "_FLOOR_NS", 0)
    monkeypatch.setattr(linked_writer, "_ENOUGH_OTHER_BYTES", 1)
    pieces = Contents(io.BytesIO(collection([table] * 3, recipe=2)))
    assert [part.codec for each in pieces for part in each.block.parts] == [
        Codec.LZMA2,
        Codec.ZSTD,
        Codec.ZSTD,
    ]


def test_appending_costs_about_what_packing_at_once_does(archive):
    grown = collection(FILES[40:], onto=collection(FILES[30:40], onto=collection(FILES[:30])))
    assert list(salvaged(grown)[0].values()) == FILES
    assert len(grown) < len(archive) + 600


def test_a_seekable_member_needs_only_its_own_part_of_the_text(monkeypatch):
    monkeypatch.setitem(linked_writer.SEEKABLE_BLOCK_BYTES, "fast", 100_000)
    files = [samples.fasta(samples.drawn_from(b"ACGT", 300_000, str(n))) for n in range(3)]
    *_, last = Contents(io.BytesIO(collection(files, seekable=True)))
    decoded, decode = [], text.TextStore._decode
    monkeypatch.setattr(
        text.TextStore, "_decode", lambda *call: (decoded.append(call[2].bases), decode(*call))
    )
    assert last.decode(1, lambda amount: None)[: last.size].tobytes() == files[-1]
    assert sum(decoded) == 300_000


def test_compress_walks_only_where_it_pays():
    stored = cdnazip.compress(VIRUSES, level="fast")
    assert stored[4] == 2 and cdnazip.decompress(stored) == VIRUSES
    assert len(stored) < 0.8 * len(cdnazip.compress(VIRUSES, level="fast", block_size=10**9))
    assert cdnazip.compress(samples.fasta(samples.drawn_from(b"ACGT", 1_100_000)), level="fast")[4] == 1
    assert cdnazip.decompress(stored + cdnazip.compress(b"more") + stored) == VIRUSES + b"more" + VIRUSES
    assert cdnazip.info(stored, records=True).records[79] == ("v79", len(family(80)[79]))
    assert cdnazip.extract(stored, "v70:101-140")[0].sequence == family(80)[70][100:140].decode()
    with pytest.raises(ArchiveError, match="max-size"):
        cdnazip.decompress(stored, max_size=len(VIRUSES) - 1)


@pytest.mark.parametrize("early", [1 << 26, 1_500_000], ids=["at a block", "early"])
def test_compress_turns_to_walks_midway(monkeypatch, early):
    monkeypatch.setitem(linked_writer.SEEKABLE_BLOCK_BYTES, "fast", 1_600_000)
    monkeypatch.setattr(writer, "_EARLY_BYTES", early)
    monkeypatch.setattr(writer, "_GAUGED_BYTES", 1_400_000)
    unique = samples.fasta(samples.drawn_from(b"ACGT", 1_600_000)) * (early > 1_500_000)
    content, sink = unique + VIRUSES * 3, io.BytesIO()
    with cdnazip.open(sink, "wb", level="fast", seekable=True) as file:
        for at in range(0, len(content), 99_999):
            file.write(content[at : at + 99_999])
    contents = Contents(io.BytesIO(sink.getvalue()))
    list(contents)
    assert [header.version for header in contents.headers] == ([1, 2] if unique else [2])
    assert cdnazip.decompress(sink.getvalue()) == content


@pytest.mark.parametrize("longest_primer", [10**9, 1000], ids=["short", "long"])
def test_a_reference_is_text_that_is_there_already(monkeypatch, longest_primer):
    monkeypatch.setattr(container, "_LONGEST_PRIMER", longest_primer)
    genome = samples.drawn_from(b"ACGT", 600_001)
    strain = samples.fasta(samples.replaced(genome, 100, b"ACGT") + samples.LAMBDA[:200])
    stored = cdnazip.compress(strain, level="fast", reference=genome)
    assert stored[4] == 2 and len(stored) < 450
    for reference in (genome, [genome[:1000], genome[1000:]], genome + b"TTTT" * 50):
        assert cdnazip.decompress(stored, reference=reference) == strain
    for reference in (None, genome[:-1], b"A" + genome):
        with pytest.raises(ArchiveError, match="needs the reference"):
            cdnazip.decompress(stored, reference=reference)
    with pytest.raises(InputError, match="same bases"):
        cdnazip.compress(samples.fasta(genome), level="fast", reference=genome)
    for other in (b"", samples.noise(50_000), samples.HUMHBB_GENBANK):
        assert (
            cdnazip.decompress(cdnazip.compress(other, level="fast", reference=genome), reference=genome)
            == other
        )


def test_every_truncation_and_changed_byte_is_reported():
    small = collection([*drafts(3, ancestor=samples.LAMBDA[:900]), b"notes"])
    for at in range(len(small)):
        for wrong in (small[:at], small[:at] + bytes([small[at] ^ 1 << at % 8]) + small[at + 1 :]):
            with pytest.raises(ArchiveError):
                cdnazip.info(wrong)


def test_frames_cannot_change_places(archive):
    frames = frames_of(archive)[1]
    first, second, end = (frame.offset for frame in frames[-3:])
    with pytest.raises(ArchiveError):
        cdnazip.info(archive[:first] + archive[second:end] + archive[first:second] + archive[end:])


@pytest.mark.parametrize("where", [0, 2, 20], ids=["marker", "size", "body"])
def test_damage_costs_only_what_depends_on_it(where):
    files = [*FILES, b"notes that need no bases"]
    stored = collection(files)
    saved = {}
    for frame in frames_of(stored)[1][:-1]:
        wrong = bytearray(stored)
        wrong[frame.offset + where] ^= 0x55
        whole, members, errors = salvaged(wrong)
        assert errors and all(content == files[number] for number, content in whole.items())
        assert len(members) == (0 if frame.kind == Kind.MEMBERS else 61)
        saved.setdefault(frame.kind, []).append(len(whole))
    assert (saved[Kind.MEMBERS], saved[Kind.TEXT], saved[Kind.PLAIN]) == ([61], [1], [60])
    assert saved[Kind.WALKS] == sorted(set(saved[Kind.WALKS])) and saved[Kind.WALKS][-1] > 40


def test_wrong_frames_with_right_checksums_decode_to_some_error():
    files = drafts(4, ancestor=samples.LAMBDA[:900])
    header, frames = frames_of(collection(files))
    for number, frame in enumerate(frames):
        for at, byte in enumerate(samples.noise(len(frame.body))):
            body = frame.body[:at] + bytes([byte]) + frame.body[at + 1 :]
            wrong = rebuilt(header, [*frames[:number], frame._replace(body=body), *frames[number + 1 :]])
            try:
                cdnazip.unpack(wrong, joined := io.BytesIO(), threads=1, max_size=10_000)
                assert (
                    joined.getvalue() == b"".join(files) or frame.kind == Kind.MEMBERS
                )  # a mode may hide one
            except ArchiveError as error:
                assert "archive" in str(error)


def test_a_failure_on_another_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(assemblies.WalkFinder, "find", lambda *_: bytearray(1 << 60))
    with pytest.raises(MemoryError):
        collection(FILES, threads=2)


def test_a_tar_of_strains_is_walked():
    files, tar = drafts(60), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as bundle:
        for number, content in enumerate([*files, b"Sixty strains, 2 of them twice\n" * 9]):
            member = tarfile.TarInfo(f"strains/{number}.fa")
            member.size = len(content)
            bundle.addfile(member, io.BytesIO(content))
    archive = cdnazip.compress(tar.getvalue(), level="fast")
    assert cdnazip.decompress(archive) == tar.getvalue()
    assert all(piece.is_walked for piece in Contents(io.BytesIO(archive)))
    assert len(archive) < len(collection(files)) + 30 * len(files)


@pytest.mark.parametrize("reference", [None, "short", "long"])
@pytest.mark.parametrize("kind", ["strains", "reads", "words"])
def test_content_of_any_size_comes_back_whichever_version_it_takes(monkeypatch, kind, reference):
    for name, size in {"FEWEST_READ_BYTES": 9000, "_EARLY_BYTES": 30_000, "_GAUGED_BYTES": 25_000}.items():
        monkeypatch.setattr(writer, name, size)
    monkeypatch.setattr(writer, "_FEWEST_BASES", 12_000)
    monkeypatch.setattr(container, "_LONGEST_PRIMER", 1000 if reference == "long" else 10**9)
    given = cdnazip.load_reference(samples.LAMBDA[:15_000] if reference else None)
    strains = b"".join(drafts(20, ancestor=samples.LAMBDA[:3000]))
    whole = {"strains": strains, "reads": samples.fastq(200), "words": samples.PROTEIN * 40}[kind]
    for size in (0, 700, 8999, 9000, 16_384, 16_385, 29_999, 30_000, 45_000):
        content, sink = whole[:size], io.BytesIO()
        with cdnazip.open(sink, "wb", level="fast", reference=given) as file:
            file.write(content[:5000])
            file.flush()
            file.write(content[5000:])
        assert sink.getvalue() == cdnazip.compress(content, level="fast", reference=given)
        assert cdnazip.decompress(sink.getvalue(), reference=given) == content


def test_a_writer_that_drops_content_fails(monkeypatch):
    monkeypatch.setattr(linked_writer.Gatherer, "finish", lambda self: None)
    with pytest.raises(cdnazip.CdnazipError, match="a fault in cdnazip"):
        collection(drafts(2))


def test_a_frame_may_arrive_while_another_thread_loads_the_text():
    whole, recipe = PackedText(), recipe_id("fast")
    whole.append(bases := np.random.default_rng(0).integers(0, 4, 9000, np.uint8))
    first, second = (
        text.encode_text(whole, MARGIN + start, MARGIN + stop, 0, recipe, 1, ignore)
        for start, stop in ((0, 100), (100, 9000))
    )
    late = [second]

    class Interrupted(PackedText):
        def reserve(self, count):
            super().reserve(count)
            while late:
                store.add(late.pop())

    store = text.TextStore(recipe, MARGIN, Interrupted)
    store.add(first)
    assert len(store.load_all(1, ignore)) == 100
    assert np.array_equal(store.load_all(1, ignore).bases(MARGIN, whole.end), bases)
