"""Several files of sequence, given as a list or as a folder. An empty one does not stop the others."""

import logging
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from cdnazip.analysis.inputs import BATCH_SIZE, Source, is_path, read, read_batches
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath
from cdnazip.sequence.gff import Annotation
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Records

_FORMAT_ENDINGS = re.compile(
    r"(?<=.)(\.(fa|fas|fasta|fna|ffn|fsa|mfa|fq|fastq|gb|gbk|gbff|genbank|embl|seq|txt))?"
    r"(\.(gz|bgz|bz2|xz|zst|cdz))*$",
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
_log = logging.getLogger("cdnazip")


def bare_name(path: StrPath) -> str:
    """A file's name without the endings that tell its format."""
    return _FORMAT_ENDINGS.sub("", Path(path).name, count=1)


def folder_entries(folder: StrPath) -> list[Path]:
    """Its folders and files, sorted, but for hidden ones, indexes, annotations and notes."""
    paths = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    names = {path.name for path in paths}
    return [path for path in paths if path.is_dir() or not _is_companion(path, names)]


def _is_companion(path: Path, neighbours: set[str]) -> bool:
    name = bare_name(path)
    if _NOT_SEQUENCE.fullmatch(path.name):
        return True
    # Any other tool's index is named after the file that it indexes. Only what it holds tells it from
    # sequence, such as x.fa.masked, and likewise tells x.gff.gz or README.txt from strain.sa.fa.
    stems = (name[: dot.start()] for dot in re.finditer(r"\.", name))
    follows_a_file = name == path.name and any(s in neighbours and bare_name(s) != s for s in stems)
    is_plainly_sequence = bool(re.search(r"\.(f\w+|gb\w*|embl)\b", path.name[len(name) :], re.IGNORECASE))
    if _NOT_SEQUENCE.fullmatch(name):
        return not is_plainly_sequence
    return follows_a_file and not _starts_as_sequence(path)


def _starts_as_sequence(path: Path) -> bool:
    try:
        return bool(len(next(read_batches(path)).bases))
    except InputError:
        return False


def read_sample(
    source: Source, *, among_several: bool, annotation: Annotation | None = None
) -> Records | str:
    """As `read`, but an empty source `among_several` gives a warning, and its name in place of records."""
    try:
        return read(source, annotation=annotation)
    except EmptyError as error:
        if not among_several:
            raise
        return _excuse(error)


def sample_batches(sources: Source, batch_size: int = BATCH_SIZE) -> Iterator[Records]:
    """As `read_batches`, but an empty file in a list gives a warning, unless all of the list is empty."""
    if not isinstance(sources, list | tuple) or len(sources) < 2:
        yield from read_batches(sources, batch_size=batch_size)
        return
    any_read = False
    for are_files, group in groupby(sources, is_path):
        for source in group if are_files else [list(group)]:
            try:
                yield from read_batches(source, batch_size=batch_size)
                any_read = True
            except EmptyError as error:
                _excuse(error)
    if not any_read:
        raise InputError(f"there is no sequence in any of the {len(sources):,} files")


def _excuse(error: EmptyError) -> str:
    _log.warning("%s, and is passed over", error)
    return error.source
