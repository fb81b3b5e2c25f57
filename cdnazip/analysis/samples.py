"""Several files of sequence, given as a list or as a folder. An empty one does not stop the others."""

import logging
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from cdnazip.analysis.files import File, bare_name, files_in, folder_entries
from cdnazip.analysis.inputs import BATCH_SIZE, Source, each_source, is_path, read, read_batches
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.errors import InputError
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Records

__all__ = ["Sample", "bare_name", "each_sample", "folder_entries", "read_samples", "sample_batches"]

_log = logging.getLogger("cdnazip")


class Sample(NamedTuple):
    """What a function reports on. It is to be read before the next is asked for."""

    source: Source
    share: float  # how many of the sources that were given it amounts to
    among_several: bool

    @property
    def rough_size(self) -> int:
        return self.source.size if isinstance(self.source, File) else 0

    def record_names(self, records: Records) -> list[str]:
        """NAME@FILE in a folder, whose files may well call their records alike."""
        found_as = self.source.found_as if isinstance(self.source, File) and self.share < 1 else ""
        return [f"{name}@{found_as}" for name in records.names] if found_as else records.names

    def excuse(self, error: EmptyError) -> None:
        if not self.among_several:
            raise error
        _log.warning("%s, and is passed over", error)


def each_sample(
    sources: Source, reference: ReferenceLike = None, *, by_record: bool = False
) -> Iterator[Sample]:
    """Each source, with a folder's files in place of the folder.

    If the caller goes `by_record`, neighbouring sequences in memory are one sample, which reads quicker.
    """
    listed, loaded = each_source(sources), load_reference(reference)
    for are_paths, group in groupby(listed, is_path):
        if are_paths:
            files = (file for path in group for file in files_in(path, loaded))
            yield from (Sample(file, file.share, len(listed) > 1 or file.share < 1) for file in files)
        elif by_record:
            together = list(group)
            yield Sample(together, len(together), len(listed) > len(together))
        else:
            yield from (Sample(source, 1, len(listed) > 1) for source in group)


def read_samples(sources: Source, reference: ReferenceLike = None, **options: Any) -> Iterator[Records]:
    """As `read` of each sample, but an empty one among several gives a warning."""
    loaded = load_reference(reference)
    for sample in each_sample(sources, loaded):
        try:
            yield read(sample.source, reference=loaded, **options)
        except EmptyError as error:
            sample.excuse(error)


def sample_batches(
    sources: Source, batch_size: int = BATCH_SIZE, reference: ReferenceLike = None
) -> Iterator[Records]:
    """As `read_batches`, but an empty file among several gives a warning, unless all are empty."""
    loaded, any_read = load_reference(reference), False
    listed = sources if isinstance(sources, list | tuple) or is_path(sources) else [[sources]]
    for sample in each_sample(listed, loaded, by_record=True):
        try:
            yield from read_batches(sample.source, batch_size=batch_size, reference=loaded)
            any_read = True
        except EmptyError as error:
            sample.excuse(error)
    if not any_read:
        raise InputError("there is no sequence in any of the files given")
