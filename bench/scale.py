"""Collections and references at their largest, simulated: `python -m bench.scale [members] [bases] [person]`.

It takes about 10 GB of temporary files. Every archive is restored, and compared or tested.
"""

import filecmp
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.markdown import print_table
from bench.populations import fasta, varied, write_strains
from bench.processes import CDNAZIP, Usage, usage
from bench.simulation import humanlike_chromosomes

Rows = Iterator[list[object]]

_HEADS = "input", "bytes", "to store", "to restore"
_CHROMOSOMES, _CHROMOSOME_BASES, _BASES_PER_VARIANT = 24, 129_000_000, 1000


def _cells(archive: Path, *runs: Usage) -> list[str]:
    return [f"{archive.stat().st_size:,}", *(f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB" for run in runs)]


def _strains(scratch: Path, length: int, counts: tuple[int, int]) -> Rows:
    folder, listing, archive = scratch / "strains", scratch / "list", scratch / "set.cdz"
    write_strains(folder, np.random.default_rng(1).integers(4, size=length, dtype=np.uint8), max(counts))
    for count in counts:
        listing.write_text("".join(f"{path}\n" for path in sorted(folder.iterdir())[:count]))
        storing = usage(*CDNAZIP, "pack", "-f", "-t2", "--files-from", listing, "-o", archive, runs=2)
        restoring = usage(*CDNAZIP, "unpack", "-c", "-t2", archive, runs=2)
        yield [f"{count:,} members of {length:,} bases", *_cells(archive, storing, restoring)]


def members(scratch: Path) -> Rows:
    return _strains(scratch, 10_000, (10_000, 100_000))


def bases(scratch: Path) -> Rows:
    return _strains(scratch, 2_500_000, (200, 2000))


def person(scratch: Path) -> Rows:
    random, count = np.random.default_rng(2), _CHROMOSOME_BASES // _BASES_PER_VARIANT
    reference, source, archive, copy = (scratch / name for name in ("ref.fa", "x.fa", "x.cdz", "copy.fa"))
    with reference.open("wb") as known, source.open("wb") as own:
        for number, chromosome in enumerate(humanlike_chromosomes(_CHROMOSOMES, _CHROMOSOME_BASES, random)):
            known.write(fasta(f"chr{number + 1}", chromosome))
            own.write(fasta(f"chr{number + 1}", varied(chromosome, count, random)))
    storing = usage(*CDNAZIP, "compress", "-t2", "--reference", reference, source, "-o", archive)
    restoring = usage(*CDNAZIP, "decompress", "-t2", "--reference", reference, archive, "-o", copy)
    if not filecmp.cmp(source, copy, shallow=False):
        raise SystemExit("the person did not come back")
    yield [
        f"a person with {count * _CHROMOSOMES:,} variants, given 3.1 Gb",
        *_cells(archive, storing, restoring),
    ]


def main(chosen: list[str]) -> None:
    def rows() -> Rows:
        for part in (members, bases, person):
            if part.__name__ in chosen or not chosen:
                with tempfile.TemporaryDirectory() as scratch:
                    yield from part(Path(scratch))

    print_table("Simulated, on two threads", _HEADS, rows())


if __name__ == "__main__":
    main(sys.argv[1:])
