"""Other formats, layouts, seeking and references: `python -m bench.archives DATA_FOLDER [SECTION...]`.

The sections are formats, layouts, seekable and reference, and geco3, which takes 8 GB and runs only if named.
"""

import gzip
import lzma
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

import cdnazip.archive.api as api
from bench.genomes import bare_bases
from bench.markdown import print_table
from bench.processes import CDNAZIP, usage

Rows = Iterator[list[str]]  # the first names the columns

_GECO3_MODELS = "-rm 20:500:1:35:0.95/3:100:0.95 -rm 13:200:1:0:0.95/0:0:0 -rm 10:10:0:0:0.95/0:0:0"


def seconds(*command: object, runs: int = 1) -> float:
    return usage(*command, runs=runs).seconds


def compress_seconds(source: Path, archive: Path, *options: object, runs: int = 1) -> float:
    return seconds(*CDNAZIP, "compress", "-f", source, "-o", archive, *options, runs=runs)


def content_of(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def formats(data: Path, scratch: Path) -> Rows:
    yield ["file", "bytes", "cdnazip", "xz -9", "NAF -22", "cdnazip / better peer"]
    source, packed = scratch / "input", scratch / "input.naf"
    names = "genomes/reads_real.fq.gz genomes/reads_lambda.fq.gz annotated/t7.gb annotated/ecoli.gbk.gz"
    for name in [*names.split(), "proteomes/ecoli.faa"]:
        content = content_of(data / name)
        archive, peers = api.compress(content), [len(lzma.compress(content, preset=9))]
        if api.decompress(archive) != content:
            raise SystemExit(f"{name} did not come back")
        if ".fq" in name and shutil.which("ennaf"):
            source.write_bytes(content)
            seconds("ennaf", "-22", "--temp-dir", scratch, source, "-o", packed)
            peers.append(packed.stat().st_size)
        sizes = [f"{size:,}" for size in (len(content), len(archive), *peers)]
        yield [Path(name).name.removesuffix(".gz"), *[*sizes, "-"][:4], f"{len(archive) / min(peers):.3f}"]


def layouts(data: Path, scratch: Path) -> Rows:
    """The same bases bare, soft-masked in runs of 300 on average, and as a million records."""
    bases, random = bare_bases(data, "chrX66"), np.random.default_rng(1)
    flips = (random.integers(300, size=len(bases), dtype=np.uint16) == 0).view(np.uint8)
    masked = (np.frombuffer(bases, np.uint8) | np.bitwise_xor.accumulate(flips) << 5).tobytes()
    bounds = np.cumsum(random.integers(40, 90, 1_000_000))
    records = pairwise([0, *(bounds * len(bases) // bounds[-1]).tolist()])
    contents = {
        "bare": bases,
        "soft-masked FASTA": b">x\n" + b"\n".join(masked[at : at + 60] for at in range(0, len(bases), 60)),
        "a million records": b"".join(
            b">read_%d start=%d\n%s\n" % (index, start, bases[start:stop])
            for index, (start, stop) in enumerate(records)
        ),
    }
    yield ["chrX66 as", "compress, s", "against bare", "decompress, s", "against bare", "archive, bytes"]
    source, archive, bare = scratch / "input", scratch / "input.cdz", None
    for name, content in contents.items():
        source.write_bytes(content)
        there = compress_seconds(source, archive, "--level", "fast", runs=2)
        back = seconds(*CDNAZIP, "decompress", "-f", archive, runs=2)
        if source.read_bytes() != content:
            raise SystemExit(f"{name} did not come back")
        bare = bare or (there, back)
        figures = there, there / bare[0], back, back / bare[1]
        yield [name, *(f"{each:.2f}" for each in figures), f"{archive.stat().st_size:,}"]


def seekable(data: Path, scratch: Path) -> Rows:
    yield ["chrX66", "blocks", "archive, bytes", "against one block", "extract 1 kb, s beyond start-up"]
    source, archive, whole = data / "genomes" / "chrX66.fa.gz", scratch / "input.cdz", 0
    archive.write_bytes(api.compress(b">a\nACGT\n"))
    start_up = seconds(*CDNAZIP, "extract", archive, "a", runs=3)
    for name, options in (("default", ()), ("`--seekable`", ("--seekable",))):
        compress_seconds(source, archive, *options)
        info = api.info(archive, records=True)
        region = f"{(info.records or [])[0].name}:30,000,001-30,001,000"
        taken, whole = seconds(*CDNAZIP, "extract", archive, region) - start_up, whole or info.archive_size
        yield [
            name,
            str(info.blocks),
            f"{info.archive_size:,}",
            f"{info.archive_size / whole:.3f}",
            f"{taken:.2f}",
        ]


def strain_files(data: Path, scratch: Path) -> tuple[Path, Path]:
    for genome in ("ecoli", "ecoli_dh1"):
        (scratch / genome).write_bytes(bare_bases(data, genome))
    return scratch / "ecoli", scratch / "ecoli_dh1"


def reference(data: Path, scratch: Path) -> Rows:
    yield ["level", "DH1 alone, bytes", "given K-12, bytes", "given K-12, s"]
    (known, strain), archive = strain_files(data, scratch), scratch / "input.cdz"
    for level in ("fast", "default", "best"):
        compress_seconds(strain, archive, "--level", level)
        alone = archive.stat().st_size
        taken = compress_seconds(strain, archive, "--level", level, "--reference", known, runs=2)
        yield [f"`{level}`", f"{alone:,}", f"{archive.stat().st_size:,}", f"{taken:.2f}"]


def geco3(data: Path, scratch: Path) -> Rows:
    yield ["peer", "given K-12, bytes", "given K-12, s"]
    known, strain = strain_files(data, scratch)
    taken = seconds("GeCo3", "-F", *_GECO3_MODELS.split(), "-lr", 0.03, "-hs", 64, "-r", known, strain)
    yield ["GeCo3", f"{strain.with_suffix('.co').stat().st_size:,}", f"{taken:.1f}"]


def main(data: str, *chosen: str) -> None:
    sections: list[Callable[[Path, Path], Rows]] = [formats, layouts, seekable, reference, geco3]
    with tempfile.TemporaryDirectory() as scratch:
        for section in sections:
            if section.__name__ in chosen or not (chosen or section is geco3):
                rows = section(Path(data), Path(scratch))
                print_table(section.__name__, next(rows), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
