import gzip
import io
import lzma
import os
import resource
import signal
import time
from pathlib import Path

import pytest

import cdnazip
from cdnazip import InputError
from cdnazip.archive.collection import writing
from cdnazip.archive.collection.removing import remove_sources
from tests.archive import samples
from tests.archive.collection.laboratory import try_seed
from tests.archive.collection.trees import MIXED, ODD_NAMES, STRAINS, files_in, plant

PACK = "pack", "--level", "fast"
FIRST, SECOND, THIRD = list(STRAINS.values())[:3]


def pack(paths, output="set.cdz", **options):
    return cdnazip.pack(paths, output, **{"level": "fast"} | options)


def held(archive="set.cdz", **options):
    with cdnazip.Collection(archive, **options) as collection:
        return {info.name: file.read() for info, file in collection}


def test_there_and_back_with_modes_times_and_empty_folders(program, tmp_path):
    plant(tmp_path, MIXED)
    Path("set/hollow").mkdir(0o750)
    Path("set/notes.txt").chmod(0o4751)
    os.utime("set/s01.fa", ns=(0, -123_456_789_012))
    paths = [Path("set"), *Path("set").rglob("*")]
    Path("set/deep").chmod(0o555)
    assert program(*PACK, "set", "-o", "set.cdz").stderr.startswith("set.cdz: 8 members, ")
    assert "8 members" in program("unpack", "set.cdz", "-C", "new/out").stderr
    assert files_in("new/out") == MIXED
    for path in paths:
        before, after = path.stat(), ("new/out" / path).stat()
        assert (after.st_mode, after.st_mtime_ns) == (before.st_mode & ~0o4000, before.st_mtime_ns)


def test_odd_names_come_back(program, tmp_path):
    files = {name: b">r\nACGT\n" + os.fsencode(name).hex().encode() for name in ODD_NAMES}
    plant(tmp_path, files)
    program(*PACK, "-o", "set.cdz", "--", *files)
    program("unpack", "set.cdz", "-C", "out")
    assert files_in("out") == files
    assert (
        program("unpack", "-c", "set.cdz", "--", "-rf", "\udcff\udcfe").stdout
        == files["-rf"] + files["\udcff\udcfe"]
    )
    assert len(program("info", "--members", "--format", "tsv", "set.cdz").stdout.splitlines()) == 1 + len(
        files
    )
    with cdnazip.Collection("set.cdz") as collection:
        for name in files:  # a name counts before a pattern
            assert [info.name for info, _ in collection.members(name)] == [name]


def test_names_are_relative_and_distinct(tmp_path, monkeypatch):
    plant(tmp_path, {"a/x": b"1", "a/b/x": b"2", "x": b"3", "a/b/a": b"4"})
    monkeypatch.chdir("a/b")
    pack([".", "./x", "../b/x", tmp_path / "x"], archive := io.BytesIO())
    assert held(archive.getvalue()) == {"a": b"4", "x": b"2", "b/x": b"2", str(tmp_path / "x")[1:]: b"3"}
    with pytest.raises(InputError, match="would both be named x"):
        pack(["x", "../x"])
    with pytest.raises(InputError, match="both a file and a folder"):
        pack(["a", "../../a/x"])


def test_compressed_files_are_stored_by_content_unless_that_would_lose_one(tmp_path):
    zipped = gzip.compress(SECOND)
    as_they_are = {
        "d/x.fa": FIRST,
        "d/x.fa.gz": zipped,
        "d/plain.gz": b"no gzip",
        "d/.gz": zipped,
        "d/0.gz": b"",
    }
    plant(tmp_path, as_they_are | {"d/y.fa.gz": zipped, "d/z.xz": lzma.compress(b"")})
    pack("d")
    assert held() == as_they_are | {"d/y.fa": SECOND, "d/z": b""}
    assert cdnazip.Collection(Path("set.cdz").read_bytes()).read("./d/y.fa.gz") == SECOND


def test_a_cut_gz_stops_it_and_nothing_is_left(program, tmp_path):
    plant(tmp_path, {"a.fa": FIRST, "b.fa.gz": gzip.compress(samples.HUMHBB_GENBANK)[:-9]})
    assert "b.fa.gz: cannot be" in program.fails(*PACK, "--rm", "--rm-packed", ".", "-o", "set.cdz")
    assert program.files() == ["a.fa", "b.fa.gz"]


def test_links_are_followed_and_special_files_passed_over(tmp_path, caplog):
    plant(tmp_path, {"d/a": b"a", "elsewhere/b": b"b", "d/.cdnazip-1.part": b"unfinished"})
    for name, target in {
        "file": "a",
        "folder": "../elsewhere",
        "up": "..",
        "gone": "no",
        "self": "self",
    }.items():
        Path("d", name).symlink_to(target)
    os.mkfifo("d/pipe")
    pack("d", "d/set.cdz")
    pack("d", "d/set.cdz", force=True)
    assert held("d/set.cdz") == {"d/a": b"a", "d/file": b"a", "d/folder/b": b"b"}
    assert {line.split()[0] for line in caplog.messages} == {
        "d/up",
        "d/gone",
        "d/self",
        "d/pipe",
        "d/set.cdz",
    }
    with pytest.raises(InputError, match="not a regular file"):
        pack("d/pipe")


def test_the_output_replaces_nothing_by_a_slip(program, tmp_path):
    plant(tmp_path, {"d/a.fa": FIRST, "d/b.fa": SECOND})
    pack("d/a.fa")
    before = files_in(".")
    assert "already exists" in program.fails(*PACK, "d", "-o", "set.cdz")
    assert "missing: No such file" in program.fails(*PACK, "-f", "d", "missing", "-o", "set.cdz")
    for paths, output in ((["d"], "d/a.fa"), (["d/a.fa"], "d/a.fa"), (["set.cdz", "d"], "set.cdz")):
        with pytest.raises(InputError, match="both an input and the output"):
            pack(paths, output, force=True)
    assert files_in(".") == before


@pytest.mark.parametrize(
    "arguments",
    [["-o", "z"], ["x"], ["x", "-o", "-", "--rm"], ["x", "-o", "-", "--append"], ["-", "-o", "z"]],
)
def test_usage_errors_exit_2(program, arguments):
    assert "Error" in program("pack", *arguments, status=2).stderr


@pytest.mark.parametrize("listing", [b"\xef\xbb\xbfb c\r\n\r\na\r\n", b"b c\0a\0", b"b c \na\t"])
def test_files_from_a_list_to_a_pipe(program, tmp_path, listing):
    plant(tmp_path, {"a": b"1", "b c": b"2", "d": b"3"})
    archive = program(*PACK, "d", "--files-from", "-", "-o", "-", data=listing).stdout
    assert list(held(archive).items()) == [("d", b"3"), ("b c", b"2"), ("a", b"1")]


def test_private_files_make_a_private_archive(tmp_path):
    plant(tmp_path, {"open": b"1", "secret": b"2", "hidden/open": b"3"})
    Path("secret").chmod(0o600)
    Path("hidden").chmod(0o700)
    assert pack("open").output.stat().st_mode == Path("open").stat().st_mode
    assert pack("secret", append=True).output.stat().st_mode & 0o777 == 0o600
    assert pack("hidden", "other.cdz").output.stat().st_mode & 0o777 == 0o600


def test_the_bytes_depend_on_neither_threads_nor_gzip(tmp_path):
    plant(tmp_path, STRAINS)
    archives = [pack(list(STRAINS), f"{threads}.cdz", threads=threads).output for threads in (1, 2)]
    for name, content in STRAINS.items():
        Path(f"{name}.gz").write_bytes(gzip.compress(content, 1))
        os.utime(f"{name}.gz", ns=(0, Path(name).stat().st_mtime_ns))
    archives.append(pack([f"{name}.gz" for name in STRAINS]).output)
    assert len({archive.read_bytes() for archive in archives}) == 1


def test_rm_removes_only_what_can_be_restored(program, tmp_path):
    zipped = gzip.compress(SECOND)
    kept = {"d/z/y.fa.gz": zipped, "elsewhere/b": b"b", "d/ref.fa": THIRD, "d/copy.fa": THIRD.lower()}
    plant(tmp_path, kept | {"d/sub/x.fa": FIRST})
    Path("d/folder").symlink_to("../elsewhere")
    Path("d/to x").symlink_to("sub/x.fa")
    errors = program(*PACK, "--rm", "d", "--reference", "d/ref.fa", "-o", "set.cdz").stderr
    assert errors.count(" is kept: ") == 3 and "needs the reference ref.fa" in errors
    assert files_in(".").keys() == {*kept, "set.cdz"}
    assert sorted(path.name for path in Path("d").iterdir()) == ["copy.fa", "folder", "ref.fa", "z"]
    assert held(reference="d/ref.fa")["d/to x"] == FIRST
    program(*PACK, "--append", "--rm-packed", "d", "--reference", "d/ref.fa", "-o", "set.cdz")
    assert files_in(".").keys() == {*kept, "set.cdz"} - {"d/z/y.fa.gz"}


def test_rm_spares_a_file_that_changed(tmp_path, monkeypatch):
    plant(tmp_path, {"a": b"old", "b": b"same"})
    feed = writing.feed
    monkeypatch.setattr(writing, "feed", lambda *call: (feed(*call), Path("a").write_bytes(b"newer")))
    packer = writing.Packer(["a", "b"], "set.cdz", None, append=False, force=False)
    assert packer.run("fast", 1, False, True, None).changed == ("a",)
    (error,) = remove_sources(packer.sources, None, plain=True, compressed=False)
    assert "a is not removed" in str(error) and files_in(".").keys() == {"a", "set.cdz"}


def test_verifying_sees_what_size_and_time_hide(tmp_path, monkeypatch):
    def swap():
        Path("a").write_bytes(b"new")
        os.utime("a", (0, 0))

    plant(tmp_path, {"a": b"old"})
    os.utime("a", (0, 0))
    feed = writing.feed
    monkeypatch.setattr(writing, "feed", lambda *call: (feed(*call), swap()))
    with pytest.raises(cdnazip.CdnazipError, match="does not match a"):
        pack("a", verify=True)
    assert files_in(".") == {"a": b"new"}


def test_appending_adds_what_is_new_for_about_its_first_cost(program, tmp_path):
    plant(tmp_path, STRAINS)
    at_once = pack("set", "all.cdz").archive_size
    pack(list(STRAINS)[:30], append=True)
    assert "10 members added" in program("pack", "--append", "set", "-o", "set.cdz").stderr
    assert held() == STRAINS
    report = pack("set", append=True, verify=True)
    assert (report.members, report.growth) == (0, 0) and report.archive_size < at_once + 300


def test_appending_refuses_what_contradicts_the_archive(tmp_path):
    plant(tmp_path, {"a": FIRST, "b": SECOND, "c": THIRD, "one.cdz": cdnazip.compress(b"", level="fast")})
    before = pack("a").output.read_bytes()
    plant(tmp_path, {"a": SECOND, "two.cdz": before * 2, "cut.cdz": before[:-1]})
    for paths, options, message in [
        (["b", "a"], {}, "already has a member a"),
        ("b", {"level": "best"}, "at the level fast"),
        ("b", {"reference": "c"}, "without a reference"),
        ("b", {"output": "one.cdz"}, "cannot add to one.cdz: it is not a collection"),
        ("b", {"output": "two.cdz"}, "joined"),
        ("b", {"output": "cut.cdz"}, "truncated"),
    ]:
        with pytest.raises(cdnazip.CdnazipError, match=message):
            pack(paths, append=True, **options)
    Path("a").unlink()
    plant(tmp_path, {"a/x": b""})
    with pytest.raises(InputError, match="both a file and a folder"):
        pack("a", append=True)
    assert Path("set.cdz").read_bytes() == before


def test_a_full_disk_or_a_kill_leaves_the_earlier_members(program, tmp_path):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100,) * 2)

    plant(tmp_path, {"a": FIRST, "b": samples.noise(2_000_000)})
    before = pack("a").output.read_bytes()
    append = "pack", "--append", "--rm", "b", "-o", "set.cdz"
    assert "set.cdz: File too large" in program.fails(*append, preexec_fn=fill)
    assert program.files() == ["a", "b", "set.cdz"]
    with program.start(*append) as process:
        while len(program.files()) == 3 and process.poll() is None:
            time.sleep(0.001)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert Path("set.cdz").read_bytes() == before
    program(*append)
    assert held() == {"a": FIRST, "b": samples.noise(2_000_000)}


def test_rival_appends_take_turns(program, tmp_path):
    plant(tmp_path, files := {"a": FIRST, "b": SECOND, "c": THIRD})
    pack("a")
    for process in [program.start("pack", "--append", name, "-o", "set.cdz") for name in "bc"]:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
    assert held() == files


def test_an_append_adds_to_the_archive_that_a_rival_began_meanwhile(tmp_path, monkeypatch):
    def feed_after_rival(*arguments):
        monkeypatch.setattr(writing, "feed", feed)
        pack("a", append=True)
        feed(*arguments)

    plant(tmp_path, files := {"a": FIRST, "b": SECOND})
    feed = writing.feed
    monkeypatch.setattr(writing, "feed", feed_after_rival)
    assert pack("b", append=True).members == 1
    assert held() == files


def test_the_level_exact_packs_plain_blocks(tmp_path):
    plant(tmp_path, files := {"a": FIRST[:300], "b": SECOND[:300]})
    pack("a", level="exact")
    pack("b", level=None, append=True)
    assert held() == files and cdnazip.info("set.cdz").levels == ("exact",)


@pytest.mark.parametrize("seed", [*range(8), 21])
def test_a_laboratorys_files_come_back_past_every_limit(seed):
    try_seed(seed)


def test_a_collection_is_a_reference_even_after_it_has_grown(tmp_path):
    plant(tmp_path, {"a": FIRST, "b": samples.fasta(samples.HUMHBB[:9000]), "c": SECOND})
    pack(["a", "b"])
    strain = samples.fasta(samples.replaced(samples.HUMHBB[:9000], 3, b"ACGT"))
    archive = cdnazip.compress(strain, level="fast", reference="set.cdz")
    pack("c", append=True)
    assert len(archive) < 200 and cdnazip.decompress(archive, reference="set.cdz") == strain


def test_an_archive_that_needs_a_reference_cannot_be_one(tmp_path):
    plant(tmp_path, {"a": FIRST, "b": SECOND, "c": THIRD})
    pack("b", reference="a")
    for reference in ("set.cdz", cdnazip.compress_file("b", level="fast", reference="a").output):
        with pytest.raises(cdnazip.ArchiveError, match="needs a reference itself"):
            pack("c", "other.cdz", reference=reference)


def test_paths_may_be_bytes_and_members_may_be_named_by_their_infos(tmp_path):
    plant(tmp_path, {"a": FIRST, "b": SECOND})
    with pytest.raises(TypeError, match="takes paths"):
        pack(io.BytesIO(FIRST))
    pack(b"a")
    pack([b"b"], append=True)
    with cdnazip.Collection("set.cdz") as collection:
        first, second = collection.infolist()
        assert (collection.read(second), collection.getinfo(first)) == (SECOND, first)
    cdnazip.unpack("set.cdz", "out", members=second)
    assert files_in("out") == {"b": SECOND}
