"""Trains a recipe's starting weights: `python -m bench.train DATA_FOLDER RECIPE_ID`.

Several models, each reading a different sequence, take turns to teach one mixer. Nothing is read from
the classic corpus, on which entropy is reported. A recipe's file is never replaced.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench.genomes import genome
from bench.model import mutated
from cdnazip.engines.seeded.frames import frame_counts
from cdnazip.engines.seeded.mixer import count_opinions, plan_mixer
from cdnazip.engines.seeded.recipes import RECIPES, Learning, Recipe
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.state import WEIGHTS_FOLDER, Model, Start
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import cut_into_stripes
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import Array, f32
from cdnazip.sequence.alphabet import Bases

Source = Callable[[], Bases]
_TURN = 32  # steps
_TRAINING_BASES = 160_000_000
_RATE = 0.0025


def untrained_start(recipe: Recipe) -> Start:
    layers, size = plan_mixer(recipe)
    random, weights = np.random.default_rng(0), np.zeros(size, f32)
    for head in range(recipe.heads):
        sharpness = 0.7 * 1.5 ** ((0, 1, -1, 2, 0.5, -0.5)[head])
        guess = np.array([2, -0.7, -1.2, -1, 0, 0, -1.6, -0.5, 0, 0, 0, 0, -1, 0]) + random.normal(0, 0.1, 14)
        weights[head * LANES : head * LANES + 14] = guess * sharpness
    for _, inputs, _, outputs, stride, at in layers:
        layer = weights[at : at + inputs * stride].reshape(inputs, stride)
        layer[:, :outputs] = random.normal(0, inputs**-0.5, (inputs, outputs))
    layer *= 0.1
    layer[0, 3 : 3 + count_opinions(recipe)] = 1 / count_opinions(recipe)

    # The states find their codon positions from the stop codons, which end no codon in frame.
    order = recipe.frame_orders[0][0]
    prior = np.ones((4, 4, 4 ** (order - 2), 4, recipe.frame_states), f32)  # [last, second last, rest, next]
    for eight in range(0, recipe.frame_states, 8):
        for first, second, third in ((3, 0, 0), (3, 0, 2), (3, 2, 0)):
            prior[second, first, :, third, eight + 2] = 0.01
            prior[3 - second, 3 - third, :, 3 - first, eight + 5] = 0.01
        prior[..., 2, eight] *= 1.4
        prior[..., 1, eight + 5] *= 1.4
        prior[..., ::3, eight + 6] *= 1.3
    # Each further eight leans to one base, so that they grow into different kinds of gene.
    for eight in range(8, recipe.frame_states, 8):
        prior[..., (0, 3, 1, 2)[(eight // 8 - 1) % 4], eight : eight + 3] *= 1.4
        prior[..., (3, 0, 2, 1)[(eight // 8 - 1) % 4], eight + 3 : eight + 8] *= 1.4
    return Start(weights, prior / prior.sum(axis=3, keepdims=True))


def frame_prior(recipe: Recipe, start: Start, genomes: list[Bases]) -> Array:
    """The mean over `genomes` of what the frames' first table learns from each."""
    learned = []
    for bases in genomes:
        model = Model(recipe, len(bases), 1, start)
        Run(model, Mode(training=False), bases, MARGIN, cut_into_stripes(len(bases), LANES)).finish()
        counts = frame_counts(model.groups[0].frames, model.tables[0]) + 0.1
        totals = counts.sum(axis=1, keepdims=True)
        learned.append(counts / (totals + recipe.frame_prior))
    mean = np.mean(learned, axis=0)
    return mean / mean.sum(axis=1, keepdims=True)


def _turns(recipe: Recipe, start: Start, source: Source, teacher: Model) -> Iterator[None]:
    while True:
        bases = source()
        model = Model(recipe, len(bases), 1, start)
        shared, own = teacher.groups[0].mixer, model.groups[0].mixer
        mixer = own._replace(network=shared.network, rates=shared.rates, gradient_steps=shared.gradient_steps)
        model.groups[0] = model.groups[0]._replace(mixer=mixer)
        striping = cut_into_stripes(len(bases), LANES)._replace(round_steps=_TURN)
        go = Run(model, Mode(), bases, MARGIN, striping).stepper()
        for steps in range(_TURN, striping.lengths[0], _TURN):
            go(steps)
            yield


def train_weights(
    recipe: Recipe, start: Start, sources: list[Source], bases: int, rate: float = _RATE
) -> Array:
    # An update spans a turn of several sources, and the rate falls to nothing by the end.
    recipe = recipe._replace(learning=Learning(1, 0, _TURN + 5, 0, 0, 1))
    teacher = Model(recipe, 0, 1, start)
    turns = [_turns(recipe, start, source, teacher) for source in sources]
    cycles = bases // (len(sources) * _TURN * LANES)
    for cycle in range(cycles):
        teacher.groups[0].mixer.rates[:2] = rate * min(cycle / 20, 1, 1.5 * (1 - cycle / cycles))
        for turn in turns:
            next(turn)
    return teacher.weights[0]


def training_sources(data: Path) -> list[Source]:
    """Whole genomes, short pieces for a model that starts cold, and sets of strains."""
    random = np.random.default_rng(1)

    def whole(*names: str) -> Bases:
        return genome(data, random.choice(names))

    def piece(shortest: int, longest: int, *names: str) -> Bases:
        bases, length = whole(*names), int(shortest * (longest / shortest) ** random.random())
        return bases[random.integers(len(bases) - length) :][:length]

    def strains() -> Bases:
        family, rate = [piece(50_000, 200_000, "ecoli", "pfal", "hpylori")], 10 ** random.uniform(-4.5, -1.5)
        for _ in range(random.integers(2, 8)):
            child = mutated(family[random.integers(len(family))], rate, random)
            child = np.delete(child, random.integers(len(child), size=int(len(child) * rate / 8)))
            family.append(child[random.integers(3000) :])
        return np.concatenate(family)

    return [
        partial(whole, "chrX10"),
        partial(whole, "ecoli", "hpylori"),
        partial(whole, "hpylori5"),
        partial(piece, 8_000_000, 20_000_000, "pfal"),
        partial(piece, 40_000, 400_000, "chrX10"),
        lambda: genome(data, "chrX66")[:20_000_000],  # well short of the classic corpus's dystrophin intron
        partial(piece, 40_000, 400_000, "ecoli", "hpylori", "pfal"),
        strains,
    ]


def main(data: Path, recipe: Recipe) -> None:
    path = WEIGHTS_FOLDER / f"{recipe.name}.f16"
    if path.exists():
        raise SystemExit(f"{path} exists, and archives may depend on it: give a new recipe a new name")
    start = untrained_start(recipe)
    genomes = [genome(data, "ecoli"), genome(data, "hpylori"), genome(data, "pfal")[:3_000_000]]
    start = start._replace(frame_prior=frame_prior(recipe, start, genomes).ravel())
    if recipe.heads:
        start = start._replace(weights=train_weights(recipe, start, training_sources(data), _TRAINING_BASES))
    np.concatenate(start).astype("<f2").tofile(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), RECIPES[int(sys.argv[2])])
