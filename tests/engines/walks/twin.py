"""A slow, obvious decoder of walks, after docs/walks.md. It shares no code with the engine."""

import copy
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

F = np.float32
G, MASK, K = 2**44, 2**64 - 1, 0x1E3779B97F4A7C15
ONE = 0x3F800000
EFFORT = "routine", "certainty", "patience", "patience_after_new", "lookout", "near", "restlessness", "stride"
FIRST_WEIGHTS = [0.1] * 5 + [0.05] * 3 + [0.1] * 4 + [0.05] * 2 + [0, 0.2]


class ImpossibleError(Exception):
    pass


def require(condition):
    if not condition:
        raise ImpossibleError


def bits(number):
    return int(number).bit_length()


def clamp(value, low, high):
    return min(max(value, low), high)


def is_ghost(place):
    return abs(place) > G // 2


def reverse_complement(letters):
    return letters.translate(bytes.maketrans(b"ACGT", b"TGCA"))[::-1]


def leaning(opinions):
    return (False in opinions) + 2 * (True in opinions)


def log2(values):
    raw = values.view(np.int32)
    fraction = (raw % 2**23 + ONE).view(F) - F(1)
    return (raw - ONE).astype(F) * F(2**-23) + fraction * (F(1) - fraction) * F(0.34375)


def exp2(value):
    raw = int(value * F(2**23)) + ONE
    fraction = F(raw % 2**23) * F(2**-23)
    return np.int32(raw - raw % 2**23).view(F) * (F(1) + fraction * (F(0.65625) + fraction * F(0.34375)))


def count(tally, taken):
    if min(tally) > 255:
        tally[:] = [each * F(0.5) for each in tally]
    tally[taken] += F(1)


def no_carriers():
    """A flag for each sample that a test could have."""
    return np.zeros(2000, bool)


class Decisions:
    def __init__(self, words, counters):
        self.rest, self.counters = words, counters
        self.range, self.offset, self.width = MASK, self.word() << 32 | self.word(), 2**24

    def word(self):
        word, self.rest = self.rest[:4], self.rest[4:]
        return int.from_bytes(word.ljust(4, b"\0"), "big")

    def bit(self, chance):
        share, unit = clamp(int(chance * F(self.width)), 1, self.width - 1), self.range >> 24
        yes = self.offset < unit * share
        self.offset -= 0 if yes else unit * share
        self.width = share if yes else self.width - share
        if self.width < 2**16:
            self.range, self.width = unit * self.width, 2**24
            if self.range < 2**32:
                self.range, self.offset = self.range << 32, self.offset << 32 | self.word()
        return int(yes)

    def counted(self, *index):
        lean, seen = self.counters.get(index, (F(0), F(0)))
        yes = self.bit(clamp(lean + F(0.5), F(2**-16), F(1 - 2**-16)))
        self.counters[index] = lean + (F(yes) - F(0.5) - lean) / (seen + F(1.7)), min(seen + F(1), F(1000))
        return yes

    def symbol(self, size, *index):
        node = 1
        for _ in range(size):
            node = 2 * node + self.counted(*index, node)
        return node - 2**size

    def uniform(self, limit):
        value = 0
        while limit > 1:
            half = limit // 2
            if self.bit(F(half) / F(limit)):
                limit = half
            else:
                value, limit = value + half, limit - half
        return value

    def number(self, *index):
        length = min(self.symbol(6, *index, "length"), 47)
        modelled = min(length, 3)
        leading = 2**modelled + self.symbol(modelled, *index, "leading", length)
        return (leading << length - modelled) + self.uniform(2 ** (length - modelled)) - 1


@dataclass
class Edge:
    source: int
    target: int
    born: int
    kind: int  # the page's "class"
    change: int = 0
    letters: bytes = b""
    copies: int = 1  # of the letters
    upsets: int = 0
    trouble: int = 200
    turned: int | None = None

    @property
    def length(self):
        return 1 if self.change else len(self.letters) * self.copies

    @property
    def is_short(self):
        return 0 <= self.target - self.source <= 15 and self.length <= 15


class Twin:
    def __init__(self, end=64, most_edges=2**24, longest_history=2**26):
        self.end, self.most_edges, self.longest_history = end, most_edges, longest_history
        self.model, self.saved = Model(), None

    def decode(self, shape, payload, letters, text):
        """The piece's records in the file's order. `text` is 64 spare bytes and the text so far."""
        require(payload and payload[0] <= 2)
        if payload[0] == 1:
            self.saved = copy.deepcopy(self.model)
        elif payload[0] == 2:
            require(self.saved)
            self.model = copy.deepcopy(self.saved)
        if len(self.model.edges) - 1 >= self.most_edges:
            self.model = Model()
        self.model.drop_samples(self.longest_history)
        self.model.frontier, self.end = self.end, len(text)
        return self.model.piece(shape, payload[1:], letters, text)


class Model:
    """A dict of None serves as an ordered set."""

    def __init__(self):
        self.edges, self.halves_at, self.counters = [None], defaultdict(list), {}
        self.histories, self.oldest, self.carriers = [{}], 0, defaultdict(no_carriers)
        self.relatives, self.leaders, self.lately = [], [], [0] * 16
        self.listed, self.restless, self.marked, self.stops = {}, set(), {}, []
        self.pool, self.windows = range(0), {depth: np.zeros(0, int) for depth in (1, 2, 4, 8)}
        self.tallies, self.slots, self.weights, self.mean_error = {}, {}, {}, F(0)
        self.factors, self.regions, self.grades = {}, {}, {}
        self.since = self.mean = self.pace = self.lookouts = self.previous = self.jumps = 0
        self.way = self.started = self.ended = self.turned = self.new_length = 0
        self.kind = self.landing = self.home = self.earlier_home = self.left_at = self.frontier = 0

    def drop_samples(self, longest):
        if sum(map(len, self.histories)) > longest:
            while sum(map(len, self.histories)) > longest // 2 and self.oldest < self.present:
                for edge in self.histories[self.oldest]:
                    self.carriers[edge][self.oldest] = False
                self.histories[self.oldest], self.oldest = {}, self.oldest + 1

    @property
    def present(self):
        return len(self.histories) - 1

    # Pieces and samples

    def piece(self, shape, words, letters, text):
        wanted, self.steps_left, new_edges = shape
        require(2 * wanted <= self.steps_left <= 4 * letters and new_edges <= self.steps_left)
        self.read, self.text, self.written, self.letters = Decisions(words, self.counters), text, 0, letters
        self.effort = {name: self.read.symbol(4, name) for name in EFFORT}
        records, self.edges_wanted = [], len(self.edges) + new_edges
        while len(records) < wanted:
            size = self.read.number("batch") + 1
            require(size <= min(4096, wanted - len(records)))
            if self.read.counted("opens"):
                self.open_sample()
            batch = [self.record(number == 0) for number in range(size)]
            method = self.read.symbol(2, "method") if size > 1 else 2
            if method == 1:
                batch.sort(key=len, reverse=True)
            while batch:
                rank = self.read.number("rank", method) if method < 2 else self.read.uniform(len(batch))
                records.append(batch.pop(min(rank, len(batch) - 1)))
        require((self.written, self.steps_left, len(self.edges)) == (letters, 0, self.edges_wanted))
        return records

    def open_sample(self):
        for edge in self.histories[-1]:
            self.carriers[edge][self.present] = True
        self.histories.append({})
        self.pool = range(max(self.present - 512, 0), self.present)
        number = self.read.symbol(3, "relatives")
        require(number <= 4)
        named = []
        for rank in range(number):
            named.append(self.present - 1 - self.read.number("relative", rank))
            require(named[-1] >= self.oldest)
        self.relatives = [self.histories[relative] for relative in named]
        self.lately, self.leaders = [1] * 16, [0][:number]
        for depth in self.windows:
            distances = self.windows[depth] = np.full(len(self.pool), depth)
            for rank, relative in enumerate(named):
                if relative in self.pool:
                    distances[self.pool.index(relative)] = min(rank, distances[self.pool.index(relative)])
        self.listed = {edge: None for edge in self.listed if self.stays_restless(self.edges[edge])}
        self.restless, self.marked = set(self.listed), {}
        for edges in [*self.relatives, self.listed]:
            self.marked.update(edges)
        self.stops = sorted((2 * edge + side for edge in self.marked for side in (0, 1)), key=self.source)

    def stays_restless(self, edge):
        return edge.upsets * 2 ** self.effort["restlessness"] > self.present - edge.born + 64

    def upset(self, edge):
        self.edges[edge].upsets += 1
        self.listed[edge] = None

    def source(self, half):
        edge = self.edges[half // 2]
        return -edge.target if half % 2 else edge.source

    def list_graph(self, start, stop, enough):
        halves = []
        for place in sorted(place for place in self.halves_at if start <= place < stop):
            if len(halves) >= enough:
                return halves, place
            halves += sorted(self.halves_at[place], reverse=True)
        return halves, stop

    # The relatives and the pool

    def opinions(self, edge):
        return [edge in edges for edges in self.relatives]

    def carried(self, edge):
        """For each sample of the pool."""
        return self.carriers[edge][self.pool.start : self.pool.stop]

    def in_group(self, group, carries):
        """Whether each of its samples carries an edge."""
        if group == 15:
            return carries
        depth = 2 ** (bits(group + 1) - 1)
        return carries[self.windows[depth] <= group + 1 - depth]

    def score_relatives(self, opinions, taken):
        if leaning(opinions) == 3:
            nibble = sum(1 << rank for rank, is_for in enumerate(opinions) if is_for == taken)
            self.lately = [nibble, *self.lately[:15]]
        ranks = list(range(len(opinions)))
        self.leaders = [rank for rank in ranks if all(each >> rank & 1 for each in self.lately[:8])] or ranks

    def score_pool(self, edge, taken):
        right = self.carried(edge) == bool(taken)
        for depth, distances in self.windows.items():
            if right[distances == 0].any():
                distances[:] = np.minimum(distances + ~right, depth)
            else:
                distances[:] = ~right if depth == 1 else distances - right

    # Records

    def record(self, is_first):
        self.way = self.read.symbol(3, "way", self.way, is_first)
        if self.way == 6:
            self.new_length = self.read.number("new length")
        origins = [max(self.ended - 128, -self.frontier), self.started, 64, -self.frontier]
        self.place, self.since = G + (origins[self.way] if self.way < 4 else self.frontier), 0
        if self.way == 7:
            self.place = G - self.frontier + 1024 * self.read.uniform(self.frontier // 512 + 1)
        self.spelt, self.start = b"", None
        if self.way in (5, 6):
            self.step(self.new_edge(self.place, 5))
            require(self.place + self.new_length <= len(self.text))
            self.step(self.new_edge(self.place + self.new_length, 5))
        while self.place is not None:
            self.depart()
        self.turned = self.start.turned = self.read.counted("turned", self.turned, self.start.turned)
        return reverse_complement(self.spelt) if self.turned else self.spelt

    def between(self, start, stop):
        return self.text[start:stop] if start > 0 else reverse_complement(self.text[-stop:-start])

    def write(self, letters):
        self.spelt, self.written = self.spelt + letters, self.written + len(letters)

    def move_to(self, place):
        if not is_ghost(place):
            self.write(self.between(self.place, place))
        self.place = place

    def step(self, half):
        edge, source, target = self.edges[half // 2], self.source(half), -self.source(half ^ 1)
        self.move_to(source)
        require(self.steps_left and self.written + edge.length <= self.letters)
        self.histories[-1][half // 2], self.previous, self.steps_left = None, half, self.steps_left - 1
        if not edge.is_short:
            self.jumps = (self.jumps << 32 | half) & MASK
        self.place = target
        if is_ghost(source):
            self.start, self.started = edge, target
        elif is_ghost(target):
            self.place, self.ended = None, source
        elif abs(target - source) > 1024:
            self.earlier_home, self.home, self.left_at = self.home, source, self.written
        if edge.change:
            self.write(bytes([b"ACGT"[b"ACGT".index(self.between(source, target)) ^ edge.change]]))
        elif edge.kind == 1 and half % 2:
            self.write(reverse_complement(edge.letters))
        else:
            self.write(edge.letters * edge.copies)

    def depart(self):
        ghost, horizon, at_stop = is_ghost(self.place), self.place, False
        last = G + len(self.text) if ghost else len(self.text) if self.place > 0 else -64
        while True:
            place = self.place
            require(place <= last)
            if place >= horizon:
                alert, queue, horizon = self.lookouts > 0 and not ghost, self.stops, 4 * G
                if alert:
                    self.lookouts -= 1
                    enough = 4 * self.effort["lookout"] + 4
                    queue, horizon = self.list_graph(place, min(place + 2**14, last + 1), enough)
                queue = deque(queue)
            while queue and (self.source(queue[0]) < place or (alert and not self.is_stop(queue[0] // 2))):
                queue.popleft()
            end, stop = (
                min(place + min(self.since + 2 << self.effort["stride"], 2**24), last + 1, horizon),
                None,
            )
            if queue and self.source(queue[0]) < end:
                end, stop = self.source(queue[0]), queue[0]

            unrest = 1 if ghost else 3 if self.since <= 40 else 2 if self.since <= 400 else int(alert)
            doubt = F(0)
            if stop:
                first, second, guess, doubt = self.gates(stop // 2, unrest, alert)
            mood = 3 if ghost else 2 if place >= self.frontier else int(alert)
            is_surprise, is_wrong = self.outcome(mood, end, at_stop, doubt)
            if is_surprise:
                return self.surprise(mood, end)
            self.since, at_stop = self.since + end - place, bool(stop)
            require(end <= last)
            self.move_to(end)
            if not stop:
                continue

            edge, opinions = queue.popleft() // 2, self.opinions(stop // 2)
            taken = guess ^ is_wrong if doubt else self.mix(stop, unrest, second)
            if second or is_wrong:
                if second:
                    count(second, taken)
                self.score_relatives(opinions, taken)
                self.score_pool(edge, taken)
                if bool(taken) not in opinions and (opinions or taken):
                    self.upset(edge)
                    if edge not in self.restless and not ghost:
                        self.lookouts, horizon = self.effort["patience"], horizon if alert else end + 1
                        self.update_pace(False)
            count(first, taken)
            self.edges[edge].trouble += 16383 * (taken != guess) - self.edges[edge].trouble >> 6
            if taken:
                self.step(stop)
                at_stop = False
                if not self.edges[edge].is_short:
                    return None

    def is_stop(self, edge):
        carries = self.carried(edge)
        is_near = self.in_group(0, carries).any() or self.in_group(self.effort["near"], carries).any()
        return edge in self.marked or edge in self.histories[-1] or is_near

    # Choices

    def tally(self, *index):
        return self.tallies.setdefault(index, [F(0), F(0)])

    def ask(self, tally, certainty):
        wrong, whole = min(tally) + F(0.4), tally[0] + tally[1] + F(1)
        return int(tally[1] > tally[0]), wrong / whole if wrong * F(2**certainty) < whole else F(0)

    def gates(self, edge, unrest, alert):
        opinions, facts = self.opinions(edge), self.edges[edge]
        both = unrest, facts.kind, edge in self.histories[-1], min(bits(facts.trouble >> 6), 7)
        of_leaders = leaning([opinions[rank] for rank in self.leaders])
        first, second = self.tally("first", *both, of_leaders, all(opinions), edge in self.restless), None
        guess, doubt = self.ask(first, self.effort["routine"])
        if alert or not doubt:
            of_relatives = leaning(opinions)
            if of_relatives == 3:
                of_relatives = (
                    of_leaders,
                    leaning([x for k, x in enumerate(opinions) if self.lately[0] >> k & 1]),
                )
            of_pool = [leaning(self.in_group(group, self.carried(edge))) for group in (3, 5)]
            second = self.tally("second", *both, *of_pool, of_relatives)
            guess, doubt = self.ask(second, self.effort["certainty"])
        return first, second, guess, doubt

    def votes(self, opinions):
        sums = [0, 0]
        for rank, is_for in enumerate(opinions):
            wrong = [not each >> rank & 1 for each in self.lately]
            sums[is_for] += 2**20 >> sum(wrong) + sum(wrong[:4])
        return [F(each) * (F(20) / F(sum(sums) + 1)) for each in sums]

    def mix(self, half, unrest, gate):
        """Every pair of counts here is (against, for)."""
        edge, opinions, carries = self.edges[half // 2], self.opinions(half // 2), self.carried(half // 2)
        agreed, again = leaning(opinions), half // 2 in self.histories[-1]
        groups = [self.in_group(group, carries) for group in (0, 1, 2, 3, 5, 8, 14, 15)]
        pairs, slots = [(int((~each).sum()), int(each.sum())) for each in groups], []
        for context in (self.previous, self.jumps, MASK):
            mixed = (context * K + half) * K & MASK
            slots.append(((half % 2**14, mixed >> 60), mixed >> 44 & 0xFFFF))
            check, counts = self.slots.get(slots[-1][0], (0, (0, 0)))
            pairs.append(counts if check == slots[-1][1] else (0, 0))
        by_relatives = self.tally("agreed", agreed, edge.kind, unrest, again)
        if agreed == 3:
            which = tuple(rank for rank, is_for in enumerate(opinions) if is_for)
            by_relatives = self.tally("divided", which, *self.lately[:2])
        by_pool = self.tally("pool", agreed, *((n > 0) + (n > 1) + (n > 4) for n in pairs[1] + pairs[3]))
        trouble = edge.trouble >> 7
        troubles = (trouble, 128 - trouble) if gate[1] > gate[0] else (128 - trouble, trouble)
        against, in_favour = np.array(
            [*pairs, self.votes(opinions), by_relatives, by_pool, troubles, gate], F
        ).T
        inputs = log2((in_favour + F(0.3)) / (against + F(0.3)))

        one = "one", edge.kind, unrest, agreed, leaning(groups[1])
        other = "other", *(n > 0 for n in pairs[8] + pairs[9]), again, min(int(self.mean_error * F(40)), 7)
        one = self.weights.setdefault(one, np.array(FIRST_WEIGHTS, F))
        other = self.weights.setdefault(other, np.zeros(16, F))
        terms = (one + other) * inputs
        while len(terms) > 1:
            terms = terms[: len(terms) // 2] + terms[len(terms) // 2 :]
        odds = exp2(clamp(terms[0], F(-16), F(16)))
        chance = odds / (F(1) + odds)
        taken = self.read.bit(chance)

        error = F(taken) - chance
        self.mean_error += (abs(error) - self.mean_error) * F(0.05)
        one += inputs * (error * F(0.001))
        other += inputs * (error * F(0.001))
        count(by_relatives, taken)
        count(by_pool, taken)
        for (slot, check), counts in zip(slots, pairs[8:], strict=True):
            own, rival = min(counts[taken] + 1, 60), counts[1 - taken]
            rival = rival // 2 + 1 if rival > 2 else rival
            self.slots[slot] = check, (rival, own) if taken else (own, rival)
        return taken

    # Surprises

    def outcome(self, mood, end, at_stop, doubt):
        """Whether there is a surprise, and whether the guess is wrong."""
        length = end - self.place
        indices = ("a", min(bits(self.since), 31), self.pace), ("b", bits(length), at_stop), ("c",)
        a, b, c = factors = [self.factors.setdefault((mood, *each), [F(1), F(0), F(0.4)]) for each in indices]
        region = (-1 - (abs(end - G) >> 7) if mood == 3 else abs(end) >> 7) % 2**16
        seen, foreseen = self.regions.get(region, (F(2), F(2)))
        mass = (a[0] * b[0]) * (c[0] * F(length))
        whole = mass * seen + F(4 * self.since + 256) * foreseen
        hazard = mass * seen / whole
        either = hazard + doubt * (F(1) - hazard)
        is_either = bool(either != 0 and self.read.bit(either))
        surprise = bool(is_either and (doubt == 0 or (hazard > 0 and self.read.bit(hazard / either))))

        self.regions[region] = seen + F(surprise), foreseen + mass * foreseen / whole
        for factor in factors:
            factor[1] += hazard
        if surprise or c[1] > 0.5:
            for factor, least in zip(factors, (F(0.01), F(0.01), F(0.06)), strict=True):
                value, expected, rate = factor
                value = value * (F(1) + rate * F(surprise)) / (F(1) + rate * expected)
                rate = max(rate / (F(1) + rate * F(0.7)), least) if surprise else rate
                factor[:] = clamp(value, F(2**-14), F(2**10)), F(0), rate
        return surprise, is_either and not surprise

    def update_pace(self, is_new):
        self.mean += 16 * bits(self.since) - self.mean >> 2
        self.since, self.pace = 0, 2 * min(self.mean >> 4, 15) + is_new

    def grade(self, edge):
        if edge in self.marked or edge in self.histories[-1]:
            return 6 if edge in self.marked else 7
        carries = self.carried(edge)
        nearness = sum(bool(self.in_group(group, carries).any()) for group in (3, 5, 14))
        return 8 + 8 * min(bits(carries.sum()), 6) + 2 * nearness + (self.edges[edge].kind == 0)

    def candidates(self, halves, start, end):
        """Each is a grade, a place, a gap's length, and an old half."""
        for half in halves:
            place = self.source(half)
            if place > start:
                yield 1, start, place - start, None
            if place >= start:
                yield 2 + self.edges[half // 2].kind, place, 0, None
            yield self.grade(half // 2), place, 0, half
            start = place + 1
        if end > start:
            yield 1, start, end - start, None

    def choose(self, mood, candidates):
        weight = np.array([1024] * 7 + [16384] * 57)
        fresh = weight, np.ones(64, F), (1 / weight).astype(F)
        weight, seen, expected = self.grades.setdefault(mood, fresh)
        weights = [int(weight[grade] + length * weight[0]) for grade, _, length, _ in candidates]
        low, high = 0, len(candidates)
        while high - low > 1:
            middle = (low + high) // 2
            is_first = self.read.bit(F(sum(weights[low:middle])) / F(sum(weights[low:high])))
            low, high = (low, middle) if is_first else (middle, high)
        grade, _, length, _ = candidates[low]
        if length:
            share = F(length * int(weight[0])) / F(weights[low])
            seen[:2] += [share, F(1) - share]
        else:
            seen[grade] += F(1)
        numbers = np.bincount([each[0] for each in candidates], minlength=64)
        numbers[0] = sum(each[2] for each in candidates)
        expected += numbers.astype(F) * (F(1) / F(sum(weights)))
        weight[:] = np.minimum(seen / expected, F(2**24)).astype(int) + 1
        expected[seen > 500] *= F(0.5)
        seen[seen > 500] *= F(0.5)
        return candidates[low]

    def surprise(self, mood, end):
        start, anchor = self.place, self.place - self.since - 1
        while True:
            halves, covered = self.list_graph(start, end, 32)
            if covered == end:
                break
            parts = range(start, end, covered - start)
            start = parts[self.read.uniform(len(parts))]
            end = min(start + parts.step, end)
        grade, place, length, half = self.choose(mood, list(self.candidates(halves, start, end)))
        if length:
            places, anchor = range(place, place + length), place - 1 if place > start else anchor
            if length >= 3:
                index = "phase", place > start, min(bits(place - anchor + length // 2), 15)
                phase = 0 if self.read.counted(*index, 0) else 1 if self.read.counted(*index, 1) else 2
                places = places[(anchor + phase - place) % 3 :: 3]
            place = places[self.read.uniform(len(places))]
        self.since += place - self.place
        self.update_pace(half is None)
        if mood != 3:
            self.lookouts = self.effort["patience" if half else "patience_after_new"]
        if half:
            self.upset(half // 2)
            self.score_pool(half // 2, 1)
        self.step(half or self.new_edge(place, grade - 1))

    # New edges

    def new_edge(self, source, setting):
        require(len(self.edges) < self.edges_wanted)
        self.move_to(source)
        edge = Edge(source, source - G, self.present, 3)
        if not is_ghost(source):
            fresh, self.frontier = source >= self.frontier, max(self.frontier, source)
            self.kind = self.read.symbol(3, "kind", setting, fresh, self.kind)
            if 1 <= self.kind <= 3:
                edge.target, edge.kind, edge.change = source + 1, 0, self.kind
            elif self.kind:
                self.read_insert_and_target(edge, fresh)
        if is_ghost(source) or edge.kind == 2 or edge.length or edge.target != source - G:
            require(64 <= abs(edge.target) <= len(self.text))
            self.frontier = max(self.frontier, abs(edge.target))
        else:
            edge.kind = 3
        self.edges.append(edge)
        half = 2 * len(self.edges) - 2
        for each in (half, half + 1):
            self.halves_at[self.source(each)].append(each)
        return half

    def read_insert_and_target(self, edge, fresh):
        if self.kind == 4:
            edge.kind, edge.letters, shape = 2, bytes([self.read.symbol(8, "letter")]), 3
            edge.copies = self.read.number("run", edge.letters == b"N")
        else:
            length = min(self.read.number("bases"), 24)
            bases, shape = self.read.uniform(4**length), (length > 0) + (length > 3)
            edge.kind, edge.letters = 1, bytes(b"ACGT"[bases >> 2 * each & 3] for each in range(length))
        self.landing = self.read.symbol(3, "landing", shape, fresh, self.landing)
        if self.landing < 6:
            along_home = self.home + self.written - self.left_at
            origins = (
                edge.source + edge.length,
                edge.source,
                self.home,
                along_home,
                self.earlier_home,
                self.frontier,
            )
            step = self.read.number("step", self.landing, shape)
            edge.target = origins[self.landing] + (-(step + 1) // 2 if step % 2 else step // 2)
        else:
            places = self.frontier - 63
            value = self.read.uniform(2 * places)
            edge.target = 64 + value if value < places else places - value - 64
