"""What the model's parts, stripes and hard inputs cost: `python -m bench.model DATA_FOLDER [SECTION...]`.

The sections are parts, stripes, threads, strains and repeats, and large, which takes ten minutes and 10 GB of
disk and runs only if named.
"""

import filecmp
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.genomes import bare_bases, genome
from bench.markdown import print_table
from bench.processes import CDNAZIP, usage
from cdnazip.engines.seeded.experts import background_expectations
from cdnazip.engines.seeded.payload import encode_bases
from cdnazip.engines.seeded.recipes import RECIPES, Recipe
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.state import Model, trained_start
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import choose_stripes, cut_into_stripes, stripe_count
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.levels import recipe_id
from cdnazip.sequence.alphabet import DNA, Bases

Rows = Iterator[list[str]]  # the first names the columns

_LEVELS = ("fast", "default", "best")
_NEVER = 1 << 30  # a period
_OVERWHELMING = 1e15  # an expectation that leaves its rivals no weight


def mutated(bases: Bases, rate: float, random: np.random.Generator) -> Bases:
    copy = bases.copy()
    places = random.integers(len(copy), size=round(len(copy) * rate))
    copy[places] ^= random.choice(np.array([1, 2, 2, 2, 3], np.uint8), len(places))  # mostly transitions
    return copy


def parts(data: Path) -> Rows:
    """Growth in size when one part is taken away and the weights stay, at `default` unless named."""
    names, recipe = ("ecoli", "hpylori5", "mhc"), RECIPES[recipe_id("default")]
    yield ["without", *names]

    def bits(variant: Recipe, name: str, experts: bool = True) -> float:
        bases = genome(data, name)
        striping = cut_into_stripes(len(bases), stripe_count(len(bases)))
        model = Model(variant, len(bases), striping.groups, trained_start(RECIPES[recipe_id(variant.name)]))
        if not experts:
            for window in model.groups[0].experts.windows:
                background_expectations(window, model.tables)[:] = _OVERWHELMING
        return Run(model, Mode(), bases, MARGIN, striping).finish().bits.sum()

    variants = {
        "the index": recipe._replace(seeds=(recipe.seeds[0]._replace(lookup_period=_NEVER),)),
        "transitions in seeds": recipe._replace(seeds=(recipe.seeds[0]._replace(pattern="2"),)),
        "a stripe's own k-mers": recipe._replace(own_period=_NEVER),
        "indel recovery": recipe._replace(indels=recipe.indels._replace(tries=0)),
        "all live matches but one": recipe._replace(slots=1),
        "reading frames": recipe._replace(frame_switch=1.0),
        "the mixer's online learning": recipe._replace(
            learning=recipe.learning._replace(period=_NEVER, eager_steps=0)
        ),
    }
    whole = {name: bits(recipe, name) for name in names}
    for label, variant in variants.items():
        yield [label, *(f"{bits(variant, name) / whole[name] - 1:+.1%}" for name in names)]
    for level in ("default", "fast"):
        usual = RECIPES[recipe_id(level)]
        unfading = usual._replace(expectation_horizon=1 << 60)
        growth = (bits(unfading, name, experts=False) / bits(usual, name) - 1 for name in names)
        yield [f"the Hamming experts, at `{level}`", *(f"{each:+.1%}" for each in growth)]


def stripes(data: Path) -> Rows:
    """Size at the default level against that of a single stripe."""
    yield ["genome", "stripes", "against one stripe"]
    for name in ("ecoli", "hpylori5", "mhc", "chrX10"):
        bases, recipe = genome(data, name), recipe_id("default")
        ratio = len(encode_bases(bases, recipe)) / len(encode_bases(bases, recipe, stripes=1))
        yield [name, str(choose_stripes(bases, has_reference=False)), f"{ratio - 1:+.2%}"]


def strains(data: Path) -> Rows:
    """Eight copies of a piece of E. coli, each with one substitution in 10 kb, against one copy."""
    yield ["bases in each", *_LEVELS]
    random = np.random.default_rng(0)
    for length in (100_000, 1 << 17, 1_000_000):
        one = genome(data, "ecoli")[:length]
        eight = np.concatenate([mutated(one, 1e-4, random) for _ in range(8)])
        ratios = (
            len(encode_bases(eight, recipe)) / len(encode_bases(one, recipe))
            for recipe in map(recipe_id, _LEVELS)
        )
        yield [f"{length:,}", *(f"{ratio:.3f}" for ratio in ratios)]


def _seconds(bases: Bases, level: str, threads: int | None = None) -> float:
    return min(
        timeit.repeat(lambda: encode_bases(bases, recipe_id(level), threads=threads), number=1, repeat=3)
    )


def threads(data: Path) -> Rows:
    """How many times as fast two threads encode as one, without the process's start-up and files."""
    yield ["genome", *_LEVELS]
    for name, levels in (("ecoli", _LEVELS), ("pfal", _LEVELS[:2]), ("chrX66", _LEVELS[:2])):
        bases = genome(data, name)
        ratios = [f"{_seconds(bases, level, 1) / _seconds(bases, level, 2):.2f}" for level in levels]
        yield [name, *[*ratios, "-"][:3]]


def repeats(data: Path) -> Rows:
    """Time to encode 4 Mb against as much of chrX10."""
    yield ["input", *_LEVELS]
    random, ordinary = np.random.default_rng(0), genome(data, "chrX10")[:4_000_000]
    inputs = {
        "poly-A": np.zeros_like(ordinary),
        "(CAG)n, 1% changed": mutated(np.resize(np.array([1, 0, 2], np.uint8), len(ordinary)), 0.01, random),
        "171-base satellite, 5% changed": mutated(np.resize(ordinary[:171], len(ordinary)), 0.05, random),
    }

    usual = {level: _seconds(ordinary, level) for level in _LEVELS}
    for label, bases in inputs.items():
        yield [label, *(f"{_seconds(bases, level) / usual[level]:.2f}" for level in _LEVELS)]


def _write_shuffled(data: Path, path: Path, size: int) -> None:
    """Pieces of the genomes in random order, each with up to a fifth of its bases changed."""
    random = np.random.default_rng(0)
    source = np.concatenate([genome(data, name) for name in ("chrX66", "pfal", "ecoli", "hpylori5")])
    with path.open("wb") as file:
        for _ in range(size // 100_000):
            piece = source[random.integers(len(source) - 100_000) :][:100_000]
            file.write(DNA.spell(mutated(piece, random.uniform(0.01, 0.2), random)).encode())


def large(data: Path) -> Rows:
    """Round trips of very large inputs."""
    yield ["input", "level", "block", "bits/base", "compress, ns a base", "decompress, ns a base", "peak, GB"]
    with tempfile.TemporaryDirectory() as scratch:
        source, archive, restored = (Path(scratch) / name for name in ("bases", "bases.cdz", "restored"))
        for size, level, block in (
            (0, "default", "1G"),
            (10**9, "default", "1G"),
            (3 * 10**9, "default", "1G"),
            (22 * 10**8, "fast", "2G"),
        ):
            if size:
                _write_shuffled(data, source, size)
            else:
                source.write_bytes(bare_bases(data, "chrX66"))
            bases = source.stat().st_size
            there = usage(*CDNAZIP, "compress", "-f", "-l", level, "--block-size", block, source)
            back = usage(*CDNAZIP, "decompress", "-f", archive, "-o", restored)
            if not filecmp.cmp(source, restored, shallow=False):
                raise SystemExit(f"{bases:,} bases did not come back")
            filecmp.clear_cache()
            name, bits = f"{size / 1e9:g} Gb" if size else "chrX66", 8 * archive.stat().st_size / bases
            times = (f"{each.seconds / bases * 1e9:.0f}" for each in (there, back))
            yield [
                name,
                f"`{level}`",
                block,
                f"{bits:.3f}",
                *times,
                f"{max(there.megabytes, back.megabytes) / 1e3:.2f}",
            ]


def main(data: str, *chosen: str) -> None:
    for section in (parts, stripes, threads, strains, repeats, large):
        if section.__name__ in chosen or not (chosen or section is large):
            rows = section(Path(data))
            print_table(section.__doc__ or "", next(rows), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
