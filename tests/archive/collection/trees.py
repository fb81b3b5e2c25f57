"""Folders to pack, and what they hold."""

import io
import os
from pathlib import Path

from cdnazip.archive.container import Cursor, read_header
from cdnazip.archive.linked.frames import Kind, read_frames
from cdnazip.archive.linked.members import Member
from cdnazip.archive.linked.tracks import Track
from cdnazip.archive.linked.writer import LinkedWriter
from tests.archive import samples
from tests.archive.linked.strains import drafts

STRAINS = {f"set/s{number:02}.fa": content for number, content in enumerate(drafts(40))}
MIXED = {
    **dict(list(STRAINS.items())[:4]),
    "set/reads/r.fq": samples.fastq(30),
    "set/notes.txt": b"Notes\n> a quotation\n",
    "set/empty": b"",
    "set/deep/er/noise.bin": samples.noise(3000),
}
ODD_NAMES = [
    "-rf",
    "a b",
    "line\nfeed",
    "tab\t\r",
    "é.fa",
    "\udcff\udcfe",
    "x@y:1-5",
    "A.fa",
    "a.fa",
    "[a].fa",
    "*",
]


def plant(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def files_in(folder):
    """Hidden ones too, so a partial file shows."""
    paths = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if not path.is_symlink()}


def named(*members):
    """An archive of (name, content) or (name, content, mode), with names that `pack` might never give."""
    sink = io.BytesIO()
    writer = LinkedWriter(sink, 1, is_collection=True)
    writer.list_members([Member(name, mode[0] if mode else 0o100644, 10**18) for name, _, *mode in members])
    for _, content, *_ in members:
        writer.begin(Track.OTHER)
        writer.add(io.BytesIO(content))
        writer.end()
    writer.finish()
    return sink.getvalue()


def with_damage(archive, kind: Kind, which=-1):
    cursor = Cursor(archive)
    read_header(cursor)
    at = [frame.offset for frame in read_frames(cursor, 0) if frame.kind == kind][which] + 8
    return archive[:at] + bytes([archive[at] ^ 1]) + archive[at + 1 :]
