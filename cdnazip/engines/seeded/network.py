"""A small dense network, evaluated for sixteen lanes at once and trained by RMSprop.

A layer's weights are [input, output], with outputs padded to whole vectors. Unit 0 of each hidden
layer is the constant 1, which gives the next layer its biases.
"""

from itertools import pairwise
from typing import NamedTuple

from cdnazip.kernels.jit import aligned_zeros, fixed, kernel
from cdnazip.kernels.lanes import LANES, floats, get, lane_numbers, put, rows
from cdnazip.kernels.products import BAND, add_to_band, empty_band
from cdnazip.kernels.simd import (
    Array,
    Vector,
    f32,
    gather_quads,
    maximum,
    square_root,
    unrolled,
    where,
)

_LEAK = 1 / 16
_SMALLEST_SQUARE = 1e-5  # below this, a gradient is noise and is not scaled up
_SQUARE_MEMORY = 256  # updates


class Layer(NamedTuple):
    source: int  # the row of its first input
    inputs: int
    target: int  # the row of its first output
    outputs: int
    stride: int  # between the weights of successive inputs
    start: int  # of its weights


class Network(NamedTuple):
    layers: tuple[Layer, ...]
    weights: Array  # float32
    gradients: Array  # float32, summed since the last update
    squares: Array  # float32: running mean of the gradients' squares
    units: Array  # float32 rows: the inputs, then each layer's outputs
    slopes: Array  # float32 rows: the loss's derivative by each of those
    transposed: Array  # float32 rows, scratch


def plan_layers(sizes: list[int], first_weight: int) -> tuple[tuple[Layer, ...], int]:
    """The layers, and where their weights end."""
    layers, row, weight = [], 0, first_weight
    for inputs, outputs in pairwise(sizes):
        stride = outputs + -outputs % LANES
        layers.append(Layer(*map(fixed, (row, inputs, row + inputs, outputs, stride, weight))))
        row, weight = row + inputs, weight + inputs * stride
    return tuple(layers), weight


def new_network(layers: tuple[Layer, ...], weights: Array) -> Network:
    units = layers[-1].target + layers[-1].stride
    gradients, squares = aligned_zeros(len(weights), f32), aligned_zeros(len(weights), f32)
    return Network(layers, weights, gradients, squares, rows(units, f32), rows(units, f32), rows(LANES, f32))


@kernel
def first_output(network: Network) -> int:
    return network.layers[-1].target


@kernel
def _products(
    scalars: Array, at: int, across: int, along: int, vectors: Array, first: int, count: int
) -> tuple[Vector, ...]:
    """Eight rows of a product: row i sums `scalars[at + i * across + k * along] * vectors[first + k]`."""
    return add_to_band(empty_band(), scalars, at, across, along, vectors, range(first, first + count))


@kernel
def forward(network: Network) -> None:
    for layer in range(len(network.layers)):
        source, inputs, target, outputs, stride, start = network.layers[layer]
        hidden = layer < len(network.layers) - 1
        leak = f32(_LEAK if hidden else 1)
        for block in range(0, outputs, BAND):
            sums = _products(network.weights, start + block, 1, stride, network.units, source, inputs)
            for row in unrolled(range(BAND)):
                put(network.units, target + block + row, maximum(sums[row], sums[row] * leak))
        if hidden:
            put(network.units, target, floats(1))


@kernel
def backward(network: Network, wanted: int) -> None:
    """From the outputs' slopes, add to the gradients, and find the slopes of the first `wanted` inputs."""
    for layer in range(len(network.layers) - 1, -1, -1):
        source, inputs, target, outputs, stride, start = network.layers[layer]
        for column in range(0, stride, LANES):
            for four in range(0, LANES, 4):
                by_lane = gather_quads(
                    network.slopes, lane_numbers() * LANES, (target + column) * LANES + four
                )
                put(network.transposed, four, by_lane)
            for block in range(0, inputs, BAND):
                sums = _products(
                    network.units, (source + block) * LANES, LANES, 1, network.transposed, 0, LANES
                )
                for row in unrolled(range(BAND)):
                    at = (start + (block + row) * stride + column) // LANES
                    put(network.gradients, at, get(network.gradients, at) + sums[row])
        leak = f32(_LEAK if layer else 1)
        for block in range(0, inputs if layer else wanted, BAND):
            sums = _products(
                network.weights, start + block * stride, stride, 1, network.slopes, target, outputs
            )
            for row in unrolled(range(BAND)):
                positive = get(network.units, source + block + row) > 0
                put(network.slopes, source + block + row, where(positive, sums[row], sums[row] * leak))
        if layer:
            put(network.slopes, source, floats(0))


@kernel
def descend(network: Network, rate: float, updates: int) -> None:
    """Apply the gradients and clear them. `updates` counts this one too."""
    fresh = f32(1) / f32(min(updates, _SQUARE_MEMORY))
    for row in range(len(network.weights) // LANES):
        gradient, square = get(network.gradients, row), get(network.squares, row)
        # The square may be denormal. Flushed to zero or not, it then vanishes beside _SMALLEST_SQUARE.
        square += (gradient * gradient + _SMALLEST_SQUARE - square) * fresh
        put(network.squares, row, square)
        put(network.weights, row, get(network.weights, row) - gradient * rate / square_root(square))
        put(network.gradients, row, floats(0))
