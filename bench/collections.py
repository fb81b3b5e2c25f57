"""Collections beside MBGC and AGC, in one run: `python -m bench.collections FOLDER_OR_FILE...`.

Each folder holds the FASTA files of one collection. A peer that is not on PATH is left out. Every tool has
two threads, and its time is the quickest of three whole processes, or of one that takes over 10 s.
"""

import filecmp
import math
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.markdown import print_table
from bench.processes import CDNAZIP, Usage, usage

_HEADS = "tool", "bytes", "pack, s", "peak, MB", "unpack, s", "last member, s", "exact"
_RUNS, _MOST_ATTEMPTS, _LONG_SECONDS = 3, 20, 10


def _quickest(command: list[object], clear: Path) -> Usage:
    """MBGC often crashes as it ends. Such a run is not counted, and if all are such, the time is NaN."""
    runs: list[Usage] = []
    for _ in range(_MOST_ATTEMPTS):
        shutil.rmtree(clear, ignore_errors=True)
        clear.mkdir()
        try:
            runs.append(usage(*command))
        except ChildProcessError:
            if command[0] != "mbgc":
                raise
            continue
        if len(runs) == _RUNS or runs[0].seconds > _LONG_SECONDS:
            break
    return min(runs, default=Usage(math.nan, math.nan))


def _row(
    tool: str, files: list[Path], scratch: Path, commands: Callable[[Path, Path, Path], list[list[object]]]
) -> list[object]:
    """`commands`, given the list of files, the archive and a folder: to pack, to unpack, and to take one."""
    listing, archive, out = scratch / "files.txt", scratch / "stored" / "set", scratch / "out"
    listing.write_text("".join(f"{path}\n" for path in files))
    pack, unpack, take_one = commands(listing, archive, out)
    packing = _quickest(pack, archive.parent)
    if math.isnan(packing.seconds):
        return [tool, "failed", *"-" * (len(_HEADS) - 2)]
    one, unpacking = _quickest(take_one, out), _quickest(unpack, out)
    restored = {path.stem: path for path in out.rglob("*") if path.is_file()}
    exact = all(
        path.stem in restored and filecmp.cmp(path, restored[path.stem], shallow=False) for path in files
    )
    seconds = [f"{each.seconds:.2f}".replace("nan", "failed") for each in (packing, unpacking, one)]
    size = archive.stat().st_size
    return [tool, f"{size:,}", seconds[0], f"{packing.megabytes:.0f}", *seconds[1:], "yes" if exact else "no"]


def compare(source: Path, levels: list[str], scratch: Path) -> Iterator[list[object]]:
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    for level in levels:
        yield _row(
            f"cdnazip {level}",
            files,
            scratch,
            lambda _, archive, out, level=level: [  # type: ignore[misc]
                [*CDNAZIP, "pack", "-q", "-t2", "-l", level, source, "-o", archive],
                [*CDNAZIP, "unpack", "-q", "-t2", archive, "-C", out],
                [*CDNAZIP, "unpack", "-q", "-t2", archive, "-C", out, f"*{files[-1].name}"],
            ],
        )
    if shutil.which("mbgc"):
        yield _row(
            "MBGC -m 3",
            files,
            scratch,
            lambda listing, archive, out: [
                ["mbgc", "c", "-m3", "-t2", listing, archive],
                ["mbgc", "d", "-t2", archive, out],
                ["mbgc", "d", "-t2", "-e", files[-1].name, archive, out],
            ],
        )
    if shutil.which("agc") and len(files) > 1:
        yield _row(
            "AGC -a",
            files,
            scratch,
            lambda listing, archive, out: [
                ["agc", "create", "-a", "-t", 2, "-i", listing, "-o", archive, files[0]],
                ["agc", "getcol", "-t", 2, "-l", 60, "-o", out, archive],
                ["agc", "getset", "-t", 2, "-o", out / "one.fa", archive, files[-1].stem],
            ],
        )


def main() -> None:
    levels = [word for word in sys.argv[1:] if word in ("fast", "default", "best")]
    for source in (Path(word).absolute() for word in sys.argv[1:] if word not in levels):
        with tempfile.TemporaryDirectory() as scratch:
            print_table(source.name, _HEADS, compare(source, levels or ["default"], Path(scratch)))


if __name__ == "__main__":
    main()
