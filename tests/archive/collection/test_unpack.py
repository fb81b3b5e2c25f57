import errno
import gzip
import io
import os
import resource
from pathlib import Path

import pytest

import cdnazip
from cdnazip import ArchiveError, InputError
from cdnazip.archive.collection import restoring
from cdnazip.archive.linked.frames import Kind
from cdnazip.outputs import PartialFile
from tests.archive.collection.trees import STRAINS, files_in, named, plant, with_damage

ALL = STRAINS | {"set/notes.txt": b"notes"}
FOLDER = 0o040755


def unpack(archive, output="out", **options):
    """The report, and the errors as text."""
    errors = []
    return cdnazip.unpack(archive, output, on_error=errors.append, **options), list(map(str, errors))


@pytest.mark.parametrize(
    ("members", "names"),
    [
        ("set/s07.fa", ["set/s07.fa"]),
        (["./set/s39.fa", Path("set/s01.fa.gz"), "set/s39.fa"], ["set/s01.fa", "set/s39.fa"]),
        ("*3[89].fa", ["set/s38.fa", "set/s39.fa"]),
        ("set/", list(ALL)),
        ([], []),
    ],
)
def test_members_are_chosen_by_name_folder_or_pattern(strains, members, names):
    report = cdnazip.unpack(strains, "out", members=members)
    assert files_in("out") == {name: ALL[name] for name in names}
    assert report == (len(names), sum(len(ALL[name]) for name in names), ())
    cdnazip.unpack(strains, joined := io.BytesIO(), members=members)
    assert joined.getvalue() == b"".join(ALL[name] for name in names)


def test_an_unknown_name_is_refused_before_anything_is_written(program, strains):
    Path("set.cdz").write_bytes(strains)
    assert "did you mean set/s01.fa?" in program.fails(
        "unpack", "set.cdz", "set/s00.fa", "s01.fa", "-C", "out"
    )
    assert "no member set/s" in program.fails("unpack", "set.cdz", "set/s")
    assert "max-size" in program.fails("unpack", "set.cdz", "--max-size", "100k")
    assert program.files() == ["set.cdz"]


def test_it_reads_a_pipe(program, strains):
    assert program("unpack", "-", "-cq", "set/s20.fa", data=strains).stdout == ALL["set/s20.fa"]
    assert "stdin: OK" in program("test", "-", data=strains).stderr


def test_existing_files_need_force_and_do_not_stop_the_rest(program, strains, tmp_path):
    mine = dict.fromkeys(list(STRAINS)[5:25], b"mine")
    plant(tmp_path, mine | {"set.cdz": strains})
    *lines, last = program("unpack", "set.cdz", status=1).stderr.splitlines()
    assert "set/s05.fa already exists" in lines[0] and len(lines) == 10
    assert last.endswith("21 members restored, and 20 not")
    assert files_in(".") == ALL | mine | {"set.cdz": strains}
    with pytest.raises(InputError, match="already exists"):
        cdnazip.unpack(strains)
    program("unpack", "-f", "set.cdz")
    assert files_in(".") == ALL | {"set.cdz": strains}


def test_no_name_leads_outside(tmp_path):
    unsafe = ["../x", "a/../../x", f"{tmp_path}/x", "", ".", "a//x", "a/.."]
    archive = named(*((name, b"bad") for name in unsafe), ("../d", b"", FOLDER), ("..x", b"good"))
    report, errors = unpack(archive, force=True)
    assert list(report.failed) == unsafe and len(errors) == len(unsafe) + 1
    assert files_in(".") == {"out/..x": b"good"} and not Path("d").exists()


@pytest.mark.parametrize("force", [False, True])
def test_no_link_leads_outside(tmp_path, force):
    plant(tmp_path, outside := {"outside/file": b"mine"})
    before = Path("outside").stat()
    Path("out/real").mkdir(parents=True)
    for name, target in {
        "d": "outside",
        "real/d": "outside",
        "file": "outside/file",
        "new": "outside/new",
    }.items():
        Path("out", name).symlink_to(tmp_path / target)
    os.link("outside/file", "out/hard")
    names = "d/x", "d/e/x", "real/d/file", "file", "new", "hard"
    report, _ = unpack(named(("d", b"", 0o040700), *((name, b"theirs") for name in names)), force=force)
    assert report.failed == (names[:3] if force else names)
    assert files_in(".") == outside | (
        {f"out/{n}": b"theirs" for n in names[3:]} if force else {"out/hard": b"mine"}
    )
    assert (Path("outside").stat().st_mode, Path("outside").stat().st_mtime_ns) == (
        before.st_mode,
        before.st_mtime_ns,
    )


def test_a_member_is_only_ever_a_plain_file():
    cdnazip.unpack(
        named(("link", b"/", 0o120777), ("device", b"", 0o020666), ("suid", b"x", 0o106755)), "out"
    )
    assert {path.lstat().st_mode & ~0o777 for path in Path("out").iterdir()} == {0o100000}


@pytest.mark.parametrize("force", [False, True])
def test_members_never_replace_each_other_or_the_archive(force):
    archive = named(("a", b"first"), ("b", b"file"), ("b/c", b"inner"), ("set.cdz", b"")) + named(
        ("a", b"second")
    )
    Path("set.cdz").write_bytes(archive)
    report, errors = unpack("set.cdz", ".", force=force)
    assert report.failed == ("b", "set.cdz", "a") and len(errors) == 3
    assert files_in(".") == {"a": b"first", "b/c": b"inner", "set.cdz": archive}


def test_a_name_too_long_for_the_disk_costs_only_its_member():
    report, (error,) = unpack(named(("x" * 300, b"1"), ("y" * 255, b"2")))
    assert report.members == 1 and "too long" in error and files_in("out") == {"y" * 255: b"2"}


@pytest.mark.parametrize("gzipped", [False, True])
def test_members_written_ahead_of_their_turn_are_the_same(strains, monkeypatch, gzipped):
    monkeypatch.setattr(restoring, "_WRITTEN_AHEAD_BYTES", 100)
    cdnazip.unpack(strains, "out", gzip=gzipped, threads=2)
    undo = gzip.decompress if gzipped else bytes
    assert {name.removesuffix(".gz"): undo(content) for name, content in files_in("out").items()} == ALL


def test_no_space_stops_it_at_once_and_leaves_only_whole_members(strains, monkeypatch):
    def write(file, data):
        if bytes(data) == ALL["set/s03.fa"]:
            raise OSError(errno.ENOSPC, "No space")
        really_write(file, data)

    really_write = PartialFile.write
    monkeypatch.setattr(restoring, "_WRITTEN_AHEAD_BYTES", 100)
    monkeypatch.setattr(PartialFile, "write", write)
    with pytest.raises(OSError, match=r"No space: 'out/set/s03\.fa'"):
        unpack(strains, threads=2)
    assert files_in("out") == dict(list(ALL.items())[:3])


def test_a_file_size_limit_leaves_no_partial_file(program):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    archive = named(("large", b"x" * 300_000), ("small", b"x"))
    assert "large: File too large" in program("unpack", "-", data=archive, preexec_fn=fill, status=1).stderr
    assert program.files() == ["small"]


@pytest.mark.parametrize("harm", ["walks", "text", "cut"])
def test_after_damage_test_names_the_lost_and_unpack_saves_the_rest(program, strains, harm):
    kinds = {"walks": Kind.WALKS, "text": Kind.TEXT}
    Path("set.cdz").write_bytes(with_damage(strains, kinds[harm]) if harm in kinds else strains[:-200])
    lines = program("test", "set.cdz", status=1).stderr.splitlines()
    lost = {line.split()[2] for line in lines if " is lost: " in line}
    assert (
        0 < len(lost) < len(ALL)
        and f"{len(lost)} of the 41 members that it still lists are lost" in lines[-1]
    )
    assert program("unpack", "set.cdz", "-C", "out", status=1).stderr.count(" is lost: ") == len(lost)
    saved = {name: content for name, content in ALL.items() if name not in lost}
    assert files_in("out") == saved
    assert program("unpack", "-c", "set.cdz", status=1).stdout == b"".join(saved.values())
    with pytest.raises(ArchiveError):
        cdnazip.unpack("set.cdz", "again")
    assert files_in("again") == saved


def test_content_outlives_its_names(strains):
    report, errors = unpack(with_damage(strains, Kind.MEMBERS))
    assert errors and not report.failed and sorted(files_in("out").values()) == sorted(ALL.values())


def test_an_archive_joined_to_a_collection_is_a_member_too():
    other = cdnazip.compress(b"other", level="fast")
    for number, archive in enumerate((other + named(("a", b"1")), named(("a", b"1")) + other)):
        with pytest.raises(InputError, match="cdnazip unpack"):
            cdnazip.decompress(archive)
        cdnazip.unpack(archive, str(number))
        assert files_in(str(number)) == {"a": b"1", "unnamed": b"other"}


def test_gzip_is_written_where_its_name_is_free(program):
    archive = named(("a", b"1" * 70_000), ("b", b"2"), ("b.gz", b"3"), ("empty", b""))
    program("unpack", "--gzip", "-", data=archive)
    files = files_in(".")
    assert (gzip.decompress(files.pop("a.gz")), gzip.decompress(files.pop("empty.gz"))) == (
        b"1" * 70_000,
        b"",
    )
    assert files == {"b": b"2", "b.gz": b"3"}
    assert gzip.decompress(program("unpack", "-cz", "-", data=archive).stdout) == b"1" * 70_000 + b"23"


def test_each_kind_of_archive_is_sent_to_its_own_command(program, strains, tmp_path):
    plant(tmp_path, {"set.cdz": strains, "one.cdz": cdnazip.compress(b"ACGT", level="fast")})
    for command in (["decompress", "--rm"], ["cat"], ["-dc"]):
        assert "cdnazip unpack" in program.fails(*command, "set.cdz")
    assert "cdnazip decompress" in program.fails("unpack", "one.cdz")
    assert "not a collection" in program.fails("info", "--members", "one.cdz")
    for mode in "ra":
        with pytest.raises(InputError, match="it is a collection"):
            cdnazip.open("set.cdz", mode)
    with pytest.raises(InputError, match="it is a collection"):
        cdnazip.open(io.BytesIO(strains)).read()
    assert program.files() == ["one.cdz", "set.cdz"] and Path("set.cdz").read_bytes() == strains


def test_a_damaged_header_is_not_reported_as_no_loss(program, strains):
    Path("set.cdz").write_bytes(strains[:7] + bytes([strains[7] ^ 1]) + strains[8:])
    assert "none of its members can be found" in program("test", "set.cdz", status=1).stderr
