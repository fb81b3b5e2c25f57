"""The files that a path stands for: itself, or those in a folder."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from cdnazip.archive.container import MAGIC
from cdnazip.archive.reader import ContentStream
from cdnazip.archive.reference import Reference
from cdnazip.errors import ArchiveError, InputError
from cdnazip.opening import CHUNK_BYTES, open_chunks, stream_of
from cdnazip.outputs import StrPath
from cdnazip.sequence.alphabet import DNA
from cdnazip.sequence.reader import EmptyError, read_text

_PACKED_ENDING = r"\.(gz|bgz|bz2|xz|zst|cdz)"
_FORMAT_ENDINGS = re.compile(
    rf"(?<=.)(\.(fa|fas|fasta|fna|ffn|fsa|mfa|fq|fastq|gb|gbk|gbff|genbank|embl|seq|txt))?({_PACKED_ENDING})*$",
    re.IGNORECASE,
)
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
    content: StrPath | IO[Any]
    reference: Reference | None = None  # for an archive that needs one
    found_as: str = ""  # its path within the folder in which it was found, if it was
    share: float = 1.0  # of that folder's files
    size: int = 0  # roughly, in bases, for progress; 0 if unknown

    @contextlib.contextmanager
    def open(self) -> Iterator[Iterator[bytes]]:
        """Its content, unpacked and decoded."""
        with open_chunks(self.content, self.name) as (_, chunks):
            head = next(chunks, b"")
            chunks = chain([head], chunks) if head else chunks
            yield self._decoded(chunks) if head.startswith(MAGIC) else chunks

    def _decoded(self, archive: Iterator[bytes]) -> Iterator[bytes]:
        try:
            with ContentStream(stream_of(archive), self.reference, None) as content:
                yield from iter(lambda: content.read(CHUNK_BYTES), b"")
        except ArchiveError as error:
            raise ArchiveError(f"{self.name}: {error}") from error


def files_in(path: StrPath, reference: Reference | None = None) -> Iterator[File]:
    """A folder gives its files at any depth, in order, but for those that `folder_entries` passes over."""
    name = os.fspath(path)
    if name == "-":
        yield File("stdin", name, reference)
    elif isinstance(path, str) and not os.path.lexists(path):
        raise FileNotFoundError(errno.ENOENT, "No such file, and not plainly a sequence", path)
    elif Path(name).is_dir():
        if not (paths := paths_in(name)):
            raise EmptyError(name, "sequence files")
        for each in paths:
            found_as = str(each.relative_to(name))
            yield File(str(each), each, reference, found_as, 1 / len(paths), _rough_size(each))
    else:
        yield File(name, name, reference, size=_rough_size(Path(name)))


def paths_in(path: StrPath, above: frozenset[Path] = frozenset()) -> list[Path]:
    """The files that reading `path` opens. A link to a folder `above` is not followed."""
    if not Path(path).is_dir():
        return [Path(path)]
    if (real := Path(path).resolve()) in above:
        return []
    # A named pipe or a device might never answer, and a broken link is an error to report.
    entries = (each for each in folder_entries(path) if each.is_dir() or each.is_file() or not each.exists())
    return [each for entry in entries for each in paths_in(entry, above | {real})]


def _rough_size(path: Path) -> int:
    packed, reads = re.search(f"{_PACKED_ENDING}$", path.name), re.search(r"\.f(ast)?q\b", path.name)
    return path.stat().st_size * (4 if packed else 1) // (2 if reads else 1)


def bare_name(path: StrPath) -> str:
    """A file's name without the endings that tell its format."""
    return _FORMAT_ENDINGS.sub("", PurePath(path).name, count=1)


def folder_entries(folder: StrPath) -> list[Path]:
    """Its folders and files, sorted, but for hidden ones, indexes, annotations and notes."""
    paths = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    names = {path.name for path in paths}
    return [
        path for path in paths if path.is_dir() or not (_is_companion(path.name) or _is_index(path, names))
    ]


def _is_companion(name: str) -> bool:
    """x.gff.gz and README.txt are, but strain.sa.fa is not."""
    bare = bare_name(name)
    is_plainly_sequence = re.search(r"\.(f\w+|gb\w*|embl)\b", name[len(bare) :], re.IGNORECASE)
    return bool(_NOT_SEQUENCE.fullmatch(name) or (_NOT_SEQUENCE.fullmatch(bare) and not is_plainly_sequence))


def _is_index(path: Path, neighbours: set[str]) -> bool:
    """Any other tool's index is named after the file that it indexes.

    Only what it holds tells it from sequence, such as x.fa.masked.
    """
    stems = (path.name[: dot.start()] for dot in re.finditer(r"\.", path.name))
    follows_a_file = any(stem in neighbours and bare_name(stem) != stem for stem in stems)
    return follows_a_file and bare_name(path) == path.name and not holds_sequence(path)


def holds_sequence(path: Path) -> bool:
    """By its start. An archive is taken to."""
    try:
        with File(str(path), path).open() as chunks:
            return bool(len(next(read_text(chunks, str(path), DNA, CHUNK_BYTES, split_records=True)).bases))
    except InputError:
        return False
    except ArchiveError:
        return True
