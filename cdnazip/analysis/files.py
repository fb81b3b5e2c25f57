"""The files that a path stands for: itself, those in a folder, or the members of a collection."""

import contextlib
import errno
import os
import posixpath
import re
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from cdnazip.archive.decoding import is_collection, naming_damage, open_decoded
from cdnazip.archive.reference import Reference
from cdnazip.archive.sources import SUFFIX
from cdnazip.errors import ArchiveError, InputError
from cdnazip.opening import CHUNK_BYTES, COMPRESSED_SUFFIXES
from cdnazip.outputs import StrPath
from cdnazip.sequence.alphabet import DNA
from cdnazip.sequence.reader import EmptyError, read_text

_COMPRESSED_ENDING = f"({'|'.join(map(re.escape, (*COMPRESSED_SUFFIXES, SUFFIX)))})"
_FORMAT_ENDINGS = re.compile(
    rf"(?<=.)(\.(fa|fas|fasta|fna|ffn|fsa|mfa|fq|fastq|gb|gbk|gbff|genbank|embl|seq|txt))?({_COMPRESSED_ENDING})*$",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"(^|/)\.")
_NOT_SEQUENCE = re.compile(
    r""".+\.(
        fai | fqi | gzi | fxi | dict | tbi | csi | bai | crai  # samtools, pyfastx, Picard
      | amb | ann | bwt | pac | sa | 0123 | bwt\.2bit\.64  # BWA
      | (bt2|ebwt|ht2)l? | mmi | msh  # Bowtie, HISAT2, minimap2, Mash
      | n(al|db|hd|hi|hr|in|js|nd|ni|og|os|ot|sd|si|sq|tf|to)  # BLAST
      | gff3? | gtf | bed | bedgraph | vcf | sizes | cdm
      | md5 | sha1 | sha256 | md | log | tsv | csv | jsonl? | xlsx | html | png | svg | pdf
    )
    | (readme|license|(md5|sha1|sha256)(check)?sums?|checksums)
    | thumbs\.db | desktop\.ini""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class File:
    name: str  # in results and messages
    content: StrPath | IO[Any] | Callable[[], IO[bytes]]  # the last opens a member
    reference: Reference | None = None  # for an archive that needs one
    found_as: str = ""  # its path within the folder or collection in which it was found, if it was
    share: float = 1.0  # of the files found there
    size: int = 0  # roughly, in bases, for progress; 0 if unknown

    @property
    def is_compressed(self) -> bool:
        """By its name, or as a collection's member."""
        return callable(self.content) or bool(re.search(f"{_COMPRESSED_ENDING}$", self.name))

    @contextlib.contextmanager
    def open(self) -> Iterator[Iterator[bytes]]:
        """Its content, decompressed."""
        with contextlib.ExitStack() as stack:
            content = self.content
            if callable(content):
                stack.enter_context(naming_damage(self.name))
                content = stack.enter_context(content())
            yield stack.enter_context(open_decoded(content, self.name, self.reference))[1]


class _Members:
    """A collection that stays open as long as any of its files may be read."""

    def __init__(self, file: File) -> None:
        from cdnazip.archive.collection.reading import Collection

        with naming_damage(file.name):
            self._collection = Collection(file.name, reference=file.reference)
            weakref.finalize(self, self._collection.close)
            self._collection.check_reference()
        self._file = file

    def files(self) -> list[File]:
        """In the archive's order, which is the quickest to read."""
        members = self._collection.infolist()
        names, outer = {member.name for member in members}, self._file
        # The folder that was packed may itself be hidden.
        shared = len(posixpath.commonpath([posixpath.dirname(name).lstrip("/") for name in names] or [""]))
        files = [
            File(
                f"{outer.name}/{member.name}",
                partial(self._open, member.name),
                outer.reference,
                os.path.join(outer.found_as, member.name),  # noqa: PTH118 (for speed)
                size=_rough_size(member.name, member.size),
            )
            for member in members
            if not _HIDDEN.search(member.name[shared:])
        ]
        start = len(outer.name) + 1
        kept = [each for each in files if not _is_passed_over(each, each.name[start:], names)]
        return [replace(each, share=outer.share / len(kept)) for each in kept]

    def _open(self, name: str) -> IO[bytes]:
        return self._collection.open(name)


def files_in(path: StrPath, reference: Reference | None = None) -> Iterator[File]:
    """A folder gives its files at any depth, in order, and a collection its members.

    Those that `folder_entries` passes over are left out of both.
    """
    name, any_found = os.fspath(path), False
    if name == "-":
        yield File("stdin", name, reference)
        return
    if isinstance(path, str) and not os.path.lexists(path):
        raise FileNotFoundError(errno.ENOENT, "No such file, and not plainly a sequence", path)
    paths, is_folder = paths_in(name), Path(name).is_dir()
    for each in paths:
        shown, found_as = (str(each), str(each.relative_to(name))) if is_folder else (name, "")
        size = _rough_size(each.name, each.stat().st_size)
        file = File(shown, shown, reference, found_as, 1 / len(paths), size)
        for found in _Members(file).files() if is_collection(each) else [file]:
            any_found = True
            yield found
    if not any_found:
        raise EmptyError(name, "sequence files")


def paths_in(path: StrPath, above: frozenset[Path] = frozenset()) -> list[Path]:
    """The files that reading `path` opens. A link to a folder `above` is not followed."""
    if not Path(path).is_dir():
        return [Path(path)]
    if (real := Path(path).resolve()) in above:
        return []
    # A named pipe or a device might never answer, and a broken link is an error to report.
    entries = (each for each in folder_entries(path) if each.is_dir() or each.is_file() or not each.exists())
    return [each for entry in entries for each in paths_in(entry, above | {real})]


def _rough_size(name: str, size: int) -> int:
    compressed, reads = re.search(f"{_COMPRESSED_ENDING}$", name), re.search(r"\.f(ast)?q\b", name)
    return size * (4 if compressed else 1) // (2 if reads else 1)


def bare_name(path: StrPath) -> str:
    """A file's name without the endings that tell its format."""
    return _FORMAT_ENDINGS.sub("", PurePath(path).name, count=1)


def folder_entries(folder: StrPath) -> list[Path]:
    """Its folders and files, sorted, but for hidden ones, indexes, annotations and notes."""
    paths = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    names = {path.name for path in paths}
    return [
        path
        for path in paths
        if path.is_dir() or not _is_passed_over(File(str(path), path), path.name, names)
    ]


def _is_passed_over(file: File, name: str, neighbours: set[str]) -> bool:
    """Other tools' indexes are named after the file that they index.

    Only what one holds tells it from sequence, such as x.fa.masked.
    """
    own_name = name.rpartition("/")[2]
    if _is_companion(own_name):
        return True
    stems = (name[: dot.start()] for dot in re.finditer(r"\.", name))
    follows_a_file = any(stem in neighbours and bare_name(stem) != PurePath(stem).name for stem in stems)
    return follows_a_file and bare_name(own_name) == own_name and not holds_sequence(file)


def _is_companion(name: str) -> bool:
    """x.gff.gz and README.txt are, but strain.sa.fa is not."""
    bare = bare_name(name)
    is_plainly_sequence = re.search(r"\.(f\w+|gb\w*|embl)\b", name[len(bare) :], re.IGNORECASE)
    return bool(_NOT_SEQUENCE.fullmatch(name) or (_NOT_SEQUENCE.fullmatch(bare) and not is_plainly_sequence))


def holds_sequence(file: File) -> bool:
    """By its start. An archive is taken to."""
    try:
        with file.open() as chunks:
            return bool(len(next(read_text(chunks, file.name, DNA, CHUNK_BYTES, split_records=True)).bases))
    except InputError:
        return False
    except ArchiveError:
        return True
