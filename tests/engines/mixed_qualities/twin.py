"""A slow decoder that follows docs/qualities.md. It takes only the recipes from the engine."""

import numpy as np

from cdnazip.engines.mixed_qualities import features as names
from cdnazip.engines.mixed_qualities.recipes import DENSE_PACE, HIDDEN_PACE, RECIPES

f32 = np.float32


def decode(payload, reads):
    method, size = payload[0], payload[1] + 1
    alphabet, deficits = payload[2 : 2 + size], payload[2 + size : 2 + 2 * size]
    words = iter(np.frombuffer(payload[2 + 2 * size :], "<u2").tolist())
    model = Counts(size) if method == 2 else Network(list(RECIPES.values())[method - 3], size)
    steps = -(-len(reads.letters) // 16)
    lanes = [Lane(number, number * steps, reads, deficits) for number in range(16)]
    for step in range(steps):
        if step % 2**18 == 0:
            states = [0] * 16
            for _ in range(3):
                states = [state << 16 | next(words) for state in states]
        symbols = []
        for number, cuts in enumerate(model.predict([lane.features() for lane in lanes])):
            state = states[number]
            symbol = max(each for each in range(size) if cuts[each] <= state % 65536)
            state = (state >> 16) * (cuts[symbol + 1] - cuts[symbol]) + state % 65536 - cuts[symbol]
            states[number] = state if state >= 2**32 else state << 16 | next(words)
            symbols.append(symbol)
            lanes[number].add(symbol)
        model.learn(symbols, step)
    assert next(words, None) is None
    return bytes(alphabet[symbol] for lane in lanes for symbol in lane.symbols)[: len(reads.letters)]


def as_byte(mean):
    return int(np.sqrt(f32(mean)) * f32(16))


class Lane:
    def __init__(self, number, start, reads, deficits):
        self.number, self.start, self.deficits, self.symbols = number, start, deficits, []
        self.places = [
            (offset, length, read % 2 if reads.paired else 0)
            for read, length in enumerate([*reads.lengths.tolist(), 16])
            for offset in range(length)
        ]
        letters = reads.letters.tobytes().upper()
        self.bases = [max(b"ACGT".find(letter), 0) for letter in letters] + [0] * 21
        self.odd = [int(letter not in b"ACGT") for letter in letters] + [0] * 21
        flags = [0] * len(letters) if reads.differs is None else reads.differs
        self.differs = [int(flag != 0) for flag in flags] + [0] * 21
        self.history, self.mean_before = [], 0  # the read's symbols so far, each with its base
        self.means = dict.fromkeys([names.QUICK, names.SLOW, names.MEAN, names.ROUGHNESS], f32(0))

    def window(self, values, bits):
        number = 0
        for value in values[self.start : self.start + len(self.symbols) + 6]:
            number = (number << bits | value) % 2**32
        return number

    def features(self):
        at = self.start + len(self.symbols)
        (offset, length, mate), self.base = self.places[at], self.bases[at]
        if offset == 0 and self.history:
            self.history, self.mean_before = [], as_byte(self.means[names.MEAN])
        grades = [min(symbol + 1, 127) for symbol, _ in reversed(self.history)] + [0] * 8
        same_base = [symbol for symbol, base in self.history if base == self.base]
        total = weight = f32(0)
        for symbol in same_base:
            total = total * f32(127 / 128) + f32(self.deficits[symbol] + 1 / 16)
            weight = weight * f32(127 / 128) + f32(1)
        run = next((back for back in range(7) if not 0 < grades[back] == grades[back + 1]), 7)
        return {
            names.LANE: self.number,
            names.MATE: mate,
            names.PLACE: min(offset, offset // 64 + 320, 511),
            names.LEFT: min(length - offset - 1, 63),
            names.BASES: self.window(self.bases, 2),
            names.WORD: (self.window(self.bases, 2) >> 6) % 2**24 * 0x9E3779B1 % 2**32,
            names.ODD: self.window(self.odd, 1),
            names.DIFFERS: self.window(self.differs, 1),
            names.SAME_BASE: min(same_base[-1] + 1, 127) if same_base else 0,
            names.BASE_MEAN: as_byte(total / max(weight, f32(1))),
            names.MEAN_BEFORE: self.mean_before,
            names.GRADES: int.from_bytes(grades[:4], "little"),
            names.OLDER_GRADES: int.from_bytes(grades[4:8], "little"),
            names.RUN: run,
            names.BEST: max(grades),
        } | {name: as_byte(mean) if self.history else 0 for name, mean in self.means.items()}

    def add(self, symbol):
        deficit = self.deficits[symbol]
        jump = abs(deficit - (self.deficits[self.history[-1][0]] if self.history else 0))
        self.history.append((symbol, self.base))
        self.symbols.append(symbol)
        for name, value, memory in zip(self.means, [deficit] * 3 + [jump], [4, 16, 256, 32], strict=True):
            rate = f32(1) / f32(min(len(self.history), memory))
            self.means[name] += (f32(value + 1 / 16) - self.means[name]) * rate


class Counts:
    def __init__(self, size):
        self.size, self.counts, self.cuts = size, {}, {}

    def predict(self, lanes):
        self.contexts = [
            (lane[names.PLACE], lane[names.MATE], lane[names.ODD] & 32, lane[names.DIFFERS] & 32)
            for lane in lanes
        ]
        even = [each * 65536 // self.size for each in range(self.size + 1)]
        return [self.cuts.get(context, even) for context in self.contexts]

    def learn(self, symbols, step):
        for context, symbol in zip(self.contexts, symbols, strict=True):
            counts = self.counts.setdefault(context, [0] * self.size)
            counts[symbol] += 1
            total = sum(counts)
            if (total & (total - 1)) % 1024 == 0:
                self.cuts[context] = [
                    (8 * sum(counts[:each]) + each) * (65536 - self.size) // (8 * total + self.size) + each
                    for each in range(self.size + 1)
                ]


def in_order(terms):
    """numpy's own sums are pairwise."""
    return sum(terms, f32(0))


class Adagrad:
    def __init__(self, shape, pace):
        self.squares, self.pace = np.full(shape, pace.least, f32), pace

    def fall(self, gradient):
        squares = self.squares + gradient * gradient
        self.squares = np.minimum(squares, f32(self.pace.most))
        return gradient * f32(self.pace.rate) * (0x5F3759DF - (squares.view(np.int32) >> 1)).view(f32)


class Tables:
    def __init__(self, contexts, units, size, pace):
        self.contexts, self.units, self.rows, self.adagrad = contexts, units, {}, Adagrad((16, units), pace)
        values = [
            [min(size + 1, 128) if each.is_grade else 2**each.bits for each in fields] for fields in contexts
        ]
        self.boosts = [f32(np.sqrt(np.sqrt(count * np.sqrt(count)))) for count in map(np.prod, values)]

    def row(self, number, lane):
        key = [(lane[each.feature] >> each.shift) % 2**each.bits for each in self.contexts[number]]
        return self.rows.setdefault((number, *key), np.zeros(self.units, f32))

    def forward(self, lanes):
        self.chosen = [[self.row(number, lane) for number in range(len(self.contexts))] for lane in lanes]
        return np.array([in_order(rows) for rows in self.chosen])

    def backward(self, slopes):
        for rows, fall in zip(self.chosen, self.adagrad.fall(slopes), strict=True):
            for row, boost in zip(rows, self.boosts, strict=True):
                row -= fall * boost


class Dense:
    """With the rectifier that comes before it."""

    def __init__(self, inputs, outputs):
        self.weights, self.adagrad = np.zeros((inputs, outputs), f32), Adagrad((inputs, outputs), DENSE_PACE)
        for source, target in np.ndindex(inputs, outputs):
            noise = (source // 16 * (outputs + -outputs % 8) + target) * 16 + source % 16 + 1
            for _ in range(2):
                noise = noise * 0x9E3779B1 % 2**32
                noise ^= noise >> 15
            self.weights[source, target] = ((noise >> 16) - 32767.5) / 2**18

    def forward(self, inputs):
        self.inputs = np.maximum(inputs, inputs / f32(32))
        return in_order(map(np.outer, self.inputs.T, self.weights))

    def backward(self, slopes):
        below = in_order(map(np.outer, slopes.T, self.weights.T))
        self.weights -= self.adagrad.fall(in_order(map(np.outer, self.inputs, slopes)))
        return np.where(self.inputs < 0, below / f32(32), below)


def exp2(values):
    whole, rest = np.divmod((np.maximum(values, -30) * f32(2**23)).astype(np.int32), 2**23)
    fraction = rest.astype(f32) / f32(2**23)
    return np.ldexp(1 + fraction * (f32(0.65625) + fraction * f32(0.34375)), whole)


class Network:
    def __init__(self, recipe, size):
        self.recipe, self.size, self.layers = recipe, size, []
        self.direct = Tables(recipe.direct, size, size, recipe.direct_pace)
        if recipe.first:
            self.layers.append(Tables(recipe.hidden, recipe.first, size, HIDDEN_PACE))
            if recipe.second:
                self.layers.append(Dense(recipe.first, recipe.second))
            self.layers.append(Dense(recipe.second or recipe.first, size))

    def predict(self, lanes):
        logits, values = self.direct.forward(lanes), lanes
        for layer in self.layers:
            values = layer.forward(values)
        logits = logits + values if self.layers else logits
        powers = exp2(logits - logits.max(axis=1, keepdims=True))
        scale = f32(1) / in_order(powers.T)[:, None]
        self.probabilities = powers * scale
        widths = (powers * (scale * f32(65534 - self.size))).astype(int) + 1
        return [[0, *np.cumsum(row[:-1]).tolist(), 65536] for row in widths]

    def learn(self, symbols, step):
        eager = self.recipe.eager_steps
        if step * 40503 % 65536 * min(step, eager * self.recipe.rest) < eager * 65536:
            slopes = self.probabilities - np.eye(self.size, dtype=f32)[symbols]
            self.direct.backward(slopes)
            for layer in reversed(self.layers):
                slopes = layer.backward(slopes)
