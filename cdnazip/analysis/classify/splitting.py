"""A file of reads for each call, with the reads as they came."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from cdnazip.analysis.classify.spelling import Label, canonical
from cdnazip.analysis.classify.verbatim import ENDINGS, Verbatim
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.outputs import StrPath, check_output, publish, staging_folder

_LONGEST_STEM = 200  # bytes


class Splitter:
    def __init__(self, folder: Path, stems: list[str]) -> None:
        self._folder, self._stems = folder, stems

    def write(self, chosen: Array, mates: Sequence[Verbatim]) -> None:
        """`chosen` counts among the names. The last name gets a file even if it gets no reads."""
        order = np.argsort(chosen, kind="stable")
        calls, firsts = np.unique(chosen[order], return_index=True)
        groups = {-1: order[:0]} | dict(zip(calls.tolist(), np.split(order, firsts[1:]), strict=True))
        for number, (text, spans, ending) in enumerate(mates, 1):
            for call, records in groups.items():
                content = b"".join([text[start:end] for start, end in spans[records].tolist()])
                name = f"{self._stems[call]}{f'_{number}' * (len(mates) > 1)}{ending}"
                with (self._folder / name).open("ab") as stream:  # there may be too many to keep open
                    stream.write(content if content[-1:] in b"\r\n" else content + b"\n")


@contextlib.contextmanager
def splitting_into(
    path: StrPath, names: Sequence[Label], *, paired: bool, inputs: Iterable[StrPath], overwrite: bool
) -> Iterator[Splitter]:
    """The files appear when the block ends. With `overwrite`, those of an earlier run that would
    be taken for this one's are emptied."""
    folder, stems, inputs = Path(path), _stems(names), list(inputs)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    mates = ("_1", "_2") if paired else ("",)
    possible = {stem + mate + ending for stem in stems for mate in mates for ending in ENDINGS}
    earlier = sorted(each.name for each in folder.iterdir() if each.name in possible)
    for name in earlier:
        check_output(folder / name, inputs=inputs, overwrite=overwrite)
    with staging_folder(folder) as staging:
        for name in earlier:
            (staging / name).touch()
        yield Splitter(staging, stems)
        for finished in sorted(staging.iterdir()):
            publish(finished, folder / finished.name, overwrite=overwrite, sync=False)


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
