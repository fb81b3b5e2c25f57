"""Slow, obvious decoders of names and of gaps, written from docs/side-streams.md."""

from bisect import bisect_left
from collections import defaultdict
from itertools import groupby, pairwise

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import code_bit

F = np.float32


def scramble(first, second):
    mixed = (first * 0x9E3779B97F4A7C15 + second) % 2**64
    return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64 >> 32


def clamp(value, limit):
    return min(max(value, -limit), limit)


def _squash():
    odds, table = 1.0, {0: 2**21}
    for step in range(1, 3072):
        odds *= 1.0039138893383475
        table[-step] = int(2**22 / (1 + odds))
        table[step] = 2**22 - table[-step]
    return table


SQUASH = _squash()
_RISING = [SQUASH[odds] for odds in range(-3071, 3072)]
STRETCH = [bisect_left(_RISING, 1024 * chance + 512) - 3071 for chance in range(4096)]


class Mixer:
    def __init__(self, payload, bits):
        self.coder, self.size = decoder(payload), 2**bits
        self.counters, self.weights, self.ages = {}, defaultdict(int), defaultdict(int)

    def plain(self, chance):
        return code_bit(self.coder, float(chance), 0)

    def decide(self, contexts, selector, node, opinions=()):
        inputs, places = [], []
        for index, (first, second) in enumerate(contexts):
            key = scramble(8 * first + index + 1, second)
            places.append(place := (key // 64 + node) % self.size)
            chance, seen, check = self.counters.get(place, (0, 0, None))
            if check == key % 64:
                inputs.append((STRETCH[chance // 64], max(seen, 1).bit_length()))
            else:
                self.counters[place] = 2**17, 0, key % 64
                inputs.append((0, 1))
        inputs += [(opinion, 1) for opinion in opinions]
        start = (len(inputs) + 5) * 65536 // (6 * len(inputs))
        names = [(selector, index, grade) for index, (_, grade) in enumerate(inputs)]
        total = sum(
            (start + self.weights[name]) * odds for name, (odds, _) in zip(names, inputs, strict=True)
        )
        chance = SQUASH[clamp(total // 65536, 3071)]
        yes = self.plain(chance / 2**22)
        error = (yes * 2**22 - chance) * (5 + 8192 // (64 + self.ages[selector]))
        self.ages[selector] += 1
        for name, (odds, _) in zip(names, inputs, strict=True):
            self.weights[name] = clamp(self.weights[name] + (error * odds + 2**24) // 2**25, 2**20)
        for place in places:
            chance, seen, check = self.counters[place]
            move = -(-(2**18 - 1 - chance if yes else chance) * (131072 // (2 * seen + 3)) // 65536)
            self.counters[place] = chance + (move if yes else -move), min(seen + 1, 255), check
        return yes

    def tree(self, contexts, selector, bits, root=0):
        node = 1
        for bit in reversed(range(bits)):
            node = 2 * node + self.decide(contexts, (selector, bit), root + node)
        return node - 2**bits

    def integer(self, contexts, selector, signed):
        head = self.tree(contexts, (selector, "head"), 5 + signed)
        length, root = head % 32, 40503 * (head + 1)
        magnitude = length and 2 ** (length - 1) + self.tree(contexts, (selector, "rest"), length - 1, root)
        return -magnitude if head >= 32 else magnitude


class Slot:
    start = length = number = operation = step = head = 0


class Names:
    def __init__(self, stored, size):
        flags = stored[0]
        self.strong, self.size = flags & 1, size + (flags >> 3 & 1)
        self.bits = min(max(self.size.bit_length() + 3, 16), 22) if self.strong else 18
        self.mixer = Mixer(stored[5 if flags & 16 else 1 :], self.bits)
        self.text, self.slots, self.seeds, self.surprises = bytearray(), defaultdict(Slot), {}, 0
        line = flags >> 2 & 1
        while len(self.text) < self.size:
            self.line(64 * (line % 2) if flags & 2 else 0)
            line += 1
        lines = bytes(self.text).split(b"\n")[:-1]
        if flags & 16:
            lag = int.from_bytes(stored[1:5], "little")
            order = [at for first in range(min(lag, len(lines) - lag)) for at in (first, first + lag)]
            order += sorted(set(range(len(lines))) - set(order))
            lines = [line for _, line in sorted(zip(order, lines, strict=True))]
        self.result = b"".join(line + b"\n" for line in lines)[:size]

    def line(self, first):
        usual = self.mixer.decide([(first, -1)], (first, "line"), self.surprises)
        self.surprises = (2 * self.surprises + 1 - usual) % 16
        left = head = changes = 0
        for field in range(64):
            slot, own, above = first + field, self.slots[first + field], self.slots[field]
            if not usual:
                last, before = own.operation, self.slots[slot - 1].operation if field else 0
                seconds = [8 * last + 2 * (changes % 4) + (changes > 0), 65536 * last + 256 * before + head]
                seconds += [256 * changes + last, 256 * above.length + last]
                contexts = [(slot, second) for second in seconds[: 4 if self.strong else 1]]
                if not self.mixer.decide(contexts, (slot, "field"), 0):
                    own.operation = self.mixer.tree(contexts, (slot, "operation"), 7)
                changes = 2 * changes + (own.operation != last)
            (width, kind), start, number = divmod(own.operation, 8), len(self.text), above.number
            if kind == 0:
                break
            if kind == 1:
                self.text += self.text[above.start : above.start + above.length]
                left = number if self.text[start : start + 1].isdigit() else left
            elif kind == 2:
                self.spell(slot, self.text[above.start : above.start + above.length])
            else:
                change, base = own.step, [number, 0, number, left, self.slots[field + 2].number][kind - 3]
                if kind > 3:
                    size = number.bit_length()
                    shape = 512 * (32 * number >> size) + 2 * size + (head == 1)
                    seconds = [0, head, 256 * own.head + head, number, left, shape][: 6 if self.strong else 1]
                    contexts = [(8 * (128 + slot) + kind, second) for second in seconds]
                    change = self.mixer.integer(contexts, slot, kind > 4)
                    own.head = head = 2 * abs(change).bit_length() + (change >= 0)
                    own.step = change if kind == 5 else own.step
                left = number = (base + change) % 2**30
                self.text += b"%0*d" % (width, number)
            own.start, own.length, own.number = start, len(self.text) - start, number
        self.text += b"\n"

    def spell(self, slot, above):
        text, start, match, matched, word = self.text, len(self.text), 0, 0, 0
        while True:
            at, past = len(text), int.from_bytes(text[-6:], "big")
            seed = scramble(0, past % 2**40) % 2 ** (self.bits - 4)
            other, self.seeds[seed] = self.seeds.get(seed, 0), at
            common = max(n for n in range(min(other, 32) + 1) if text[other - n : other] == text[at - n : at])
            if other < at and common > max(matched, 4):
                match, matched = other, common
            expected, done = text[match] if matched else 0, text[start:]
            over = (above + b"\n")[len(done)] + 1 if above.startswith(done) else 0
            contexts = [(256 + slot, min(len(done), 255)), (256 + slot, over), (256, past % 2**16)]
            seconds = [256 * expected + matched.bit_length(), past % 256, past % 2**24, past, word]
            contexts = (contexts + [(256, second) for second in seconds])[: 8 if self.strong else 4]
            if matched >= 12 and self.mixer.decide(contexts, (slot, "follows", matched // 8), 256 + expected):
                byte = expected
            else:
                byte = self.mixer.tree(contexts, (slot, "byte", 0 < matched < 12), 8)
            if byte == 10:
                return
            text.append(byte)
            match, matched = match + 1, min(matched + 1, 32) if matched and byte == expected else 0
            word = scramble(word, byte) if byte > 64 else 0


def lane_sum(values):
    lanes = np.zeros(32, F)
    for row in values.reshape(-1, 32):
        lanes += row
    while len(lanes) > 1:
        lanes = lanes[: len(lanes) // 2] + lanes[len(lanes) // 2 :]
    return lanes[0]


class Site:
    def __init__(self, number):
        self.number, self.live, self.changed, self.letter, self.candidate = number, False, 0, 0, 0
        self.counters = [(F(0), F(0)), (F(0), F(0))]


class Gaps:
    """`result` has a byte for each letter, which is 0 for a base."""

    def __init__(self, stored, size, bounds):
        self.members = 2 ** stored[0] if stored[0] else 0
        self.mixer = Mixer(stored[1:], min(max(size.bit_length(), 16), 20))
        self.sites, self.result, self.letter = {}, bytearray(), 0
        for record, (start, stop) in enumerate(pairwise(bounds)):
            self.record(record, int(stop - start))

    def record(self, record, length):
        self.weights = np.full((2, self.members), 1 / max(self.members, 1), F)
        self.outcomes = self.misses = exceptions = earlier = 0
        exception, votes = -1, np.zeros(self.members, bool)
        for column in range(length):
            letter = after = self.letter
            if exception < column:
                seconds = [0, column, exceptions.bit_length(), (length - column).bit_length()]
                contexts = [(0, 256 * second + letter) for second in seconds]
                more, exceptions = self.mixer.decide(contexts, ("more", letter > 0), 0), exceptions + 1
                exception = column + self.mixer.integer(contexts, letter > 0, False) if more else length
            site = self.sites.get(column)
            if column == exception:
                after = self.mixer.tree(
                    [(1, 256 * each + letter) for each in (0, earlier, column)], "letter", 8
                )
                if self.members and not (site and site.live):
                    site = self.sites.setdefault(column, Site(len(self.sites) + 1))
                    site.live, site.votes = True, votes.copy()
            elif site and site.live and self.changes_at(site, int(letter > 0)):
                after = 0 if letter else site.letter
            if site and site.live:
                votes = site.votes
                votes[record % self.members] = after > 0
                site.changed = record if after != letter else site.changed
                site.live = record - site.changed < self.members
                if after and not letter:
                    site.letter = after if after == site.candidate or not site.letter else site.letter
                    site.candidate = after
            self.letter, earlier = after, letter if after != letter else earlier
            self.result.append(after)

    def changes_at(self, site, in_run):
        chance, seen = site.counters[in_run]
        doubt = min(chance, F(1) - chance) + F(0.125) / (seen + F(1))
        sums = [(lane_sum(each * ~site.votes), lane_sum(each * site.votes)) for each in self.weights]
        opinions = [STRETCH[int(yes / (no + yes) * F(4095))] for no, yes in sums]
        odds, subject = sum(opinions), 2 * site.number + in_run + 2
        if settled := doubt < F(1 / 200):
            changed = self.mixer.plain(doubt if chance < 0.5 else F(1) - doubt)
        else:
            contexts = [(subject, 0), (subject, self.outcomes % 256), (subject, odds // 512)]
            contexts.append((2, 128 * (odds // 256) + 2 * (self.misses % 64) + in_run))
            selector = "site", in_run, (self.misses % 128).bit_length()
            changed = self.mixer.decide(contexts, selector, 0, opinions) ^ in_run
        if not settled or changed != (chance >= 0.5):
            outcome = changed ^ in_run
            for memory, (penalty, share) in enumerate([(F(0.25), F(2**-14)), (F(0.03), F(2**-7))]):
                scale = (F(1) - share) / (sums[memory][outcome] + sums[memory][1 - outcome] * penalty)
                factors = np.where(site.votes == outcome, scale, scale * penalty)
                self.weights[memory] = self.weights[memory] * factors + share / F(self.members)
            self.outcomes, self.misses = (
                2 * self.outcomes + outcome,
                2 * self.misses + (outcome != (odds > 0)),
            )
        rate = max(F(1) / (seen + F(1)), F(1 / 1024))
        site.counters[in_run] = chance + (F(changed) - chance) * rate + F(1) - F(1), seen + F(1)
        return changed


def runs_of(letters):
    """The distance, length and letter of each run, where a base is 0."""
    distance = 0
    for letter, group in groupby(letters):
        length = len(list(group))
        if letter:
            yield distance, length, letter
        distance = 0 if letter else length
