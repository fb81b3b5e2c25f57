"""Related genomes, and their reads, as files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.simulation import READ, draw_reads
from cdnazip.sequence.alphabet import DNA, Bases, reverse_complement

_WIDTH, _INSERT = 60, 400
_LIVING = 1000  # a parent is among so many of the latest genomes


def varied(bases: Bases, count: int, random: np.random.Generator) -> Bases:
    """With `count` variants: nine in ten are substitutions, and the rest indels of about 2.5 bases."""
    places, changed = np.sort(random.integers(len(bases), size=count)), bases.copy()
    kinds = random.choice(3, count, p=[0.9, 0.05, 0.05])
    changed[places[kinds == 0]] ^= random.integers(1, 4, np.sum(kinds == 0), np.uint8)
    parts, done = [], 0
    for place, kind in zip(places[kinds > 0].tolist(), kinds[kinds > 0].tolist(), strict=True):
        length = int(random.geometric(0.4))
        parts += [changed[done:place], random.integers(4, size=length * (kind == 1), dtype=np.uint8)]
        done = max(done, place + length * (kind == 2))
    return np.concatenate([*parts, changed[done:]])


def fasta(name: str, bases: Bases) -> bytes:
    letters, whole = np.frombuffer(DNA.spell(bases).encode(), np.uint8), len(bases) // _WIDTH * _WIDTH
    lines = np.full((whole // _WIDTH, _WIDTH + 1), ord("\n"), np.uint8)
    lines[:, :_WIDTH] = letters[:whole].reshape(-1, _WIDTH)
    return b">%s\n%s%s" % (
        name.encode(),
        lines.tobytes(),
        letters[whole:].tobytes() + b"\n" * (whole < len(bases)),
    )


def descendants(ancestor: Bases, count: int, random: np.random.Generator) -> Iterator[Bases]:
    """Each differs from an earlier one in one base of 5,000."""
    living = [ancestor]
    for _ in range(count):
        parent = living[random.integers(len(living))]
        living = [*living[-_LIVING:], varied(parent, int(random.poisson(len(parent) / 5000)), random)]
        yield living[-1]


def write_strains(folder: Path, ancestor: Bases, count: int) -> None:
    folder.mkdir()
    for number, bases in enumerate(descendants(ancestor, count, np.random.default_rng(0))):
        (folder / f"{number:06}.fa").write_bytes(fasta(f"strain{number}", bases))


def write_mates(folder: Path, genome: Bases, count: int) -> None:
    """1.fq and 2.fq, with errors in one base of 200 and qualities of four levels."""
    folder.mkdir()
    random = np.random.default_rng(0)
    inserts = draw_reads(genome, count, random, 0.0067, _INSERT)
    for mate in (1, 2):
        levels = np.frombuffer(b"F:,#", np.uint8)[random.choice(4, (count, READ), p=[0.9, 0.06, 0.03, 0.01])]
        with (folder / f"{mate}.fq").open("w") as file:
            for number, (insert, qualities) in enumerate(zip(inserts, levels, strict=True)):
                read = DNA.spell((insert if mate == 1 else reverse_complement(insert))[:READ])
                file.write(f"@run.{number}/{mate}\n{read}\n+\n{qualities.tobytes().decode()}\n")
