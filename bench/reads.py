"""Sequencing runs beside the FASTQ specialists: `python -m bench.reads FASTQ... [options]`.

NAME_1.fq and NAME_2.fq are one run. Times are of whole processes, each run once, and every archive is
restored and compared. `--peers` is a table of sizes measured earlier, with the columns `data set`, `tool`,
`bytes` and `exact round trip`.
"""

import argparse
import csv
import filecmp
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import cdnazip
from bench.markdown import print_table
from bench.processes import CDNAZIP, Usage, usage

_HEADS = (
    "run",
    "tool",
    "bytes",
    "of the best peer",
    "bases, bytes",
    "pack, s",
    "peak, MB",
    "unpack, s",
    "exact",
)
_SPRING_LONGEST = 511  # bases; longer reads need its other mode


class Result(NamedTuple):
    size: int
    base_bytes: int
    packing: Usage
    unpacking: Usage
    restored: list[Path]


def run_cdnazip(files: list[Path], level: str, threads: int, scratch: Path) -> Result:
    archive, common = scratch / "run.cdz", ("-q", "-t", threads)
    if len(files) == 1:
        packing = usage(*CDNAZIP, "compress", *common, "-l", level, *files, "-o", archive)
        unpacking = usage(*CDNAZIP, "decompress", *common, archive, "-o", scratch / files[0].name)
    else:
        packing = usage(*CDNAZIP, "pack", *common, "-l", level, *files, "-o", archive)
        unpacking = usage(*CDNAZIP, "unpack", *common, archive, "-C", scratch)
    restored = [next(scratch.rglob(file.name)) for file in files]
    return Result(
        archive.stat().st_size, cdnazip.info(archive).streams["bases"], packing, unpacking, restored
    )


def run_spring(files: list[Path], threads: int, scratch: Path) -> Result:
    archive, common = scratch / "run.spring", ("-t", threads, "-w", scratch)
    with files[0].open("rb") as file:
        mode = ["-l"] * (max(map(len, islice(file, 4000))) > _SPRING_LONGEST)
    restored = [scratch / file.name for file in files]
    packing = usage("spring", "-c", *common, *mode, "-i", *files, "-o", archive)
    unpacking = usage("spring", "-d", *common, "-i", archive, "-o", *restored)
    # Its archive is a tar, in which the files of the bases have names that start with r.
    listing = subprocess.run(["tar", "tvf", archive], check=True, capture_output=True, text=True).stdout
    rows = [line.split() for line in listing.splitlines()]
    base_bytes = sum(int(row[2]) for row in rows if Path(row[-1]).name.startswith("r"))
    return Result(archive.stat().st_size, base_bytes, packing, unpacking, restored)


def smallest_peers(table: Path) -> dict[str, int]:
    sizes = defaultdict(list)
    with table.open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["tool"] != "cdnazip" and row["exact round trip"] == "yes":
                sizes[row["data set"]].append(int(row["bytes"]))
    return {name: min(each) for name, each in sizes.items()}


def compare(options: argparse.Namespace) -> Iterator[list[object]]:
    runs: dict[str, list[Path]] = defaultdict(list)
    ratios: dict[str, list[float]] = defaultdict(list)
    for path in sorted(options.files):
        runs[re.sub(r"_[12]$", "", path.stem)].append(path.absolute())
    peers = smallest_peers(options.peers) if options.peers else {}
    for name, files in runs.items():
        for tool in ["SPRING"] * options.spring + options.levels:
            with tempfile.TemporaryDirectory() as folder:
                if tool == "SPRING":
                    result = run_spring(files, options.threads, Path(folder))
                    peers[name] = min(result.size, peers.get(name, result.size))
                else:
                    result = run_cdnazip(files, tool, options.threads, Path(folder))
                pairs = zip(files, result.restored, strict=True)
                exact = "yes" if all(filecmp.cmp(*pair, shallow=False) for pair in pairs) else "no"
            ratios[tool] += (ratio := [result.size / peers[name]] if name in peers else [])
            sizes = f"{result.size:,}", f"{ratio[0]:.3f}" if ratio else "", f"{result.base_bytes:,}"
            times = (
                f"{result.packing.seconds:.1f}",
                round(result.packing.megabytes),
                f"{result.unpacking.seconds:.1f}",
            )
            yield [name, tool, *sizes, *times, exact]
    for tool, each in ratios.items():
        if len(each) > 1:
            yield ["geometric mean", tool, "", geometric_mean(each), *[""] * 5]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--levels", nargs="*", default=["fast", "default", "best"])
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--spring", action=argparse.BooleanOptionalAction, default=bool(shutil.which("spring"))
    )
    print_table("Reads", _HEADS, compare(parser.parse_args()))


if __name__ == "__main__":
    main()
