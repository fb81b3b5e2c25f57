"""A file of reads for each call, with the reads as they came."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.spelling import Label, canonical
from cdnazip.analysis.classify.verbatim import Verbatim
from cdnazip.errors import InputError
from cdnazip.gzipping import BgzfWriter
from cdnazip.kernels.simd import Array
from cdnazip.outputs import StrPath, check_output, publish, staging_folder

_LONGEST_STEM = 200  # bytes


class _Appender(NamedTuple):
    """There may be too many files to keep open."""

    path: Path

    def write(self, content: bytes) -> None:
        with self.path.open("ab") as stream:
            stream.write(content)


class Splitter:
    def __init__(
        self, folder: Path, staging: Path, stems: list[str], inputs: list[StrPath], overwrite: bool
    ) -> None:
        self._folder, self._staging, self._stems = folder, staging, stems
        self._inputs, self._overwrite = inputs, overwrite
        self._files: dict[str, _Appender | BgzfWriter] = {}

    def write(self, chosen: Array, mates: Sequence[Verbatim]) -> None:
        """`chosen` counts among the names."""
        order = np.argsort(chosen, kind="stable")
        calls, firsts = np.unique(chosen[order], return_index=True)
        for number, (text, spans, ending) in enumerate(mates, 1):
            ending = f"_{number}{ending}" if len(mates) > 1 else ending
            if self._stems[-1] + ending not in self._files:
                self._claim(ending)
            for call, records in zip(calls.tolist(), np.split(order, firsts[1:]), strict=True):
                content = b"".join([text[start:end] for start, end in spans[records].tolist()])
                content += b"\n" * (content[-1:] not in b"\r\n")
                self._file(self._stems[call] + ending).write(content)

    def finish(self) -> None:
        for file in self._files.values():
            if isinstance(file, BgzfWriter):
                file.finish()
        for name in self._files:
            publish(self._staging / name, self._folder / name, overwrite=self._overwrite, sync=False)

    def _claim(self, ending: str) -> None:
        """An earlier run's file would be taken for this one's, so it is replaced even if it gets no reads.
        The last name always gets a file."""
        for stem in self._stems:
            earlier = self._folder / (stem + ending)
            if earlier.exists() or stem == self._stems[-1]:
                check_output(earlier, inputs=self._inputs, overwrite=self._overwrite)
                self._file(earlier.name).write(b"")

    def _file(self, name: str) -> _Appender | BgzfWriter:
        if name not in self._files:
            plain = _Appender(self._staging / name)
            self._files[name] = BgzfWriter(plain, 1) if name.endswith(".gz") else plain
        return self._files[name]


def make_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder.mkdir(parents=True, exist_ok=True)


@contextlib.contextmanager
def splitting_into(
    path: StrPath, names: Sequence[Label], *, inputs: Iterable[StrPath], overwrite: bool
) -> Iterator[Splitter]:
    """The files appear when the block ends."""
    make_folder(folder := Path(path))
    with staging_folder(folder) as staging:
        yield (splitter := Splitter(folder, staging, _stems(names), list(inputs), overwrite))
        splitter.finish()


def _stems(names: Sequence[Label]) -> list[str]:
    """Plain file names, which differ even where case does not count. The last name has first choice."""
    stems: list[str] = []
    taken: set[str] = set()
    for name in [names[-1], *names[:-1]]:
        plain = re.sub(r"[^\w.+-]+|^[.-]", "_", canonical(str(name)))
        stem = base = plain.encode()[:_LONGEST_STEM].decode(errors="ignore")
        number = 1
        while stem.casefold() in taken:
            stem = f"{base}~{(number := number + 1)}"
        taken.add(stem.casefold())
        stems.append(stem)
    return [*stems[1:], stems[0]]
