"""A slow, obvious decoder of read walks, after docs/read-walks.md. It shares no code with the engine."""

from collections import defaultdict

import numpy as np

F = np.float32
LEAST, MASK = F(2.0**-16), 2**64 - 1
MODE, START, INSERT, STEP, KIND, FILL, SHIFT, TARGET, LITERAL, SITE = range(10)
LOOSE, ANYWHERE, OPENING, FOLLOWING, FACING, FLUSH, FACING_END = range(7)
REST, NEAR, FAR = 0, 4, 5


def clamp(value, low, high):
    return min(max(value, low), high)


def half_octaves(count):
    octave = count.bit_length() - 1
    return 2 * octave + (2 * count >> octave & 1)


def signed(size):
    return -(size + 1) // 2 if size % 2 else size // 2


def count_bit(node, bit, memory):
    node[bit] += 1
    if sum(node) >= memory:
        node[:] = [(each + 1) // 2 for each in node]


class Bits:
    def __init__(self, payload):
        self.rest = payload
        self.range, self.offset, self.width = MASK, self.word() << 32 | self.word(), 2**24

    def word(self):
        word, self.rest = self.rest[:4], self.rest[4:]
        return int.from_bytes(word.ljust(4, b"\0"), "big")

    def bit(self, chance):
        share, unit = clamp(int(chance * F(self.width)), 1, self.width - 1), self.range >> 24
        yes = self.offset < unit * share
        self.offset, self.width = (
            (self.offset, share) if yes else (self.offset - unit * share, self.width - share)
        )
        if self.width < 2**16:
            self.range, self.width = unit * self.width, 2**24
            if self.range < 2**32:
                self.range, self.offset = self.range << 32, self.offset << 32 | self.word()
        return int(yes)


class Twin:
    def __init__(self, reference=(), cap=2**32):
        self.text = [0] * 64 + list(reference)
        self.cap, self.bucket_bits = len(self.text) + cap, 12
        self.buckets, self.weights, self.counters, self.sites = {}, {}, {}, set()
        self.followed = self.longest = self.mode = self.start = self.end = self.length = self.wear = 0
        self.familiar = False
        self.used = defaultdict(int)  # what the stream held, so that a test can see that it held everything

    def bucket(self, context, branch):
        mixed = (context * 0x9E3779B97F4A7C15 + branch) & MASK
        mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 & MASK
        bucket, check = (
            self.buckets.setdefault(mixed >> 64 - self.bucket_bits, [0]),
            mixed >> 8 & 0xFFFFFFFF | 1,
        )
        if bucket[0] != check:
            bucket[:] = [check] + [[0, 0] for _ in range(15)]
        return bucket

    def choice(self, purpose, limit, contexts, known=None):
        top, value = max((limit - 1).bit_length() - 1, 0), 0
        for position in range(top, -1, -1):
            depth = 3 - position % 4
            if depth == 0 or position == top:
                branch = ((value >> depth) * 16 + position // 4) * 64 + purpose * 4
                buckets = [self.bucket(context, branch + stage) for stage, context in enumerate(contexts)]
            above = min(limit - (2 * value + 1 << position), 1 << position)
            if above <= 0:
                value *= 2
                continue
            nodes = [bucket[2**depth + value % 2**depth] for bucket in buckets]
            chance, steps = F(above) / F(above + 2**position), []
            for stage, (zeros, ones) in enumerate(nodes):
                if total := F(zeros + ones):
                    key = (
                        purpose,
                        position // 2,
                        stage,
                        min(2 * half_octaves(zeros + ones) + (zeros * ones == 0), 39),
                    )
                    state, first = self.weights.setdefault(key, [F(0), F(0)]), total / (total + F(2))
                    weight = clamp(state[0] + first, F(0), F(1))
                    pull, state[0] = (F(ones) - total * chance) / (total + F(0.05)), weight - first
                    chance = clamp(chance + weight * pull, LEAST, F(1) - LEAST)
                    steps.append((state, pull, chance))
            bit = self.bits.bit(chance) if known is None else known >> position & 1
            if depth == 0:
                self.nearby = sum(nodes[0])
            self.seen = [node[bit] for node in nodes]
            for state, pull, chance in steps:
                gradient = pull / (chance - F(1 - bit))
                state[1] = state[1] * F(0.9995) + gradient * gradient + LEAST
                state[0] += gradient / (state[1] + F(6))
            for node in nodes:
                count_bit(node, bit, 1023)
            value = 2 * value + bit
        return value

    def size(self, purpose, contexts):
        length = self.choice(purpose, 32, [each * 64 + 32 for each in contexts])
        return 2**length + self.choice(purpose, 2**length, [each * 64 + length for each in contexts]) - 1

    def place(self, purpose, contexts, known=None):
        if known is not None:
            known = abs(known) // 256 * 512 + 256 * (known < 0) + abs(known) % 256
        number = self.choice(purpose, (len(self.text) // 256 + 1) * 512, contexts, known)
        return (number // 512 * 256 + number % 256) * (-1 if number & 256 else 1)

    def counted(self, key, fresh=(0, 0)):
        lean, seen = self.counters.get(key) or map(F, fresh)
        yes = self.bits.bit(clamp(lean + F(0.5), LEAST, F(1) - LEAST))
        self.counters[key] = lean + (F(yes) - F(0.5) - lean) / (seen + F(1.7)), min(seen + F(1), F(1000))
        return yes

    def base(self, place):
        if 64 <= place < len(self.text):
            return self.text[place]
        return 3 - self.text[-place - 1] if 64 < -place <= len(self.text) else 4

    def read_start(self, second, length):
        self.longest = max(self.longest, length)
        context = self.mode * 8 + second * 4 + (length == self.longest) * 2 + (length == self.length)
        familiar, self.familiar = self.familiar, False
        self.mode = mode = self.choice(MODE, 7, [context] + [self.start >> 6] * (second and familiar))
        self.used["mode", mode] += 1
        if mode in (LOOSE, FLUSH):
            return 0 if mode == LOOSE else -self.start - self.length
        if mode in (FACING, FACING_END):
            first = self.start if mode == FACING else self.end
            return (-first | 31) - self.choice(INSERT, 4096, [mode] + [-first >> 5, first] * familiar)
        start = None
        if mode != ANYWHERE:
            step = self.size(STEP, [mode])
            left = (self.opened if mode == OPENING else self.followed) + signed(step // 2)
            start = left if step % 2 == second else -left - length
            self.opened = left if mode == OPENING else self.opened
        start = self.place(START, [0] + [self.start >> 7] * bool(second and self.start), start)
        self.followed = start if start > 0 else -start - length
        self.familiar = self.seen[0] > 0 or self.nearby >= 6
        return start

    def surprise(self, mood, offset, length):
        if offset:
            for distance in range(6):
                if offset >= length or self.counted(("single", mood, distance)):
                    return min(offset, length)
                offset += 1
        while offset < length:
            stop = min(offset // 16 * 16 + 16, length)
            if self.counted(("block", mood, min(offset // 16, 31), (stop - offset - 1) // 4)):
                where = 0 if stop <= 16 else 1 if stop < length else 2
                while offset < stop - 1 and not self.counted(("within", where, mood > 2, stop - offset)):
                    offset += 1
                return offset
            offset = stop
        return length

    def site(self, place, allele, temper):
        zeros, ones = node = self.bucket(place // 8 + allele * 1_000_003, SITE * 4)[1 + place % 8]
        odds = clamp(half_octaves(2 * zeros + 1) - half_octaves(2 * ones + 1) + 20, 0, 47)
        fresh = F(2 * ones + 1) / F(2 * (ones + zeros) + 2) - F(0.5), 4 + min((ones + zeros) // 4, 60)
        taken = self.counted(("site", temper, odds, min(min(ones, zeros) // 2, 2)), fresh)
        count_bit(node, taken, 8191)
        self.used["site", taken] += 1
        return taken, odds >= 26

    def fill(self, count, place):
        self.used["loose fill", count > 24] += count > 0
        if count > 24:
            return [(self.loose.pop(), 0) for _ in range(count)]
        history, bases = 1, []
        for _ in range(count):
            base = self.choice(LITERAL, 4, [history % 16, history % 2**20, place * 1021 + history % 2**24])
            history = history * 4 + base
            bases.append((base, 1))
        return bases

    def walk(self, place, second, length):
        read, wear, worn_at, variant, last_base, surprise, moved = [], 0, 0, 0, 4, -1, False
        allele = 0
        while (offset := len(read)) < length:
            if surprise < offset + moved:
                mood = 3 + sum(wear >= least for least in (24, 32, 48, 64, 88, 128, 192))
                surprise = self.surprise(
                    mood if wear else second * (1 + (self.wear > 16)), offset + moved, length
                )
            taken, rare = offset == surprise, True
            if not taken and not moved and place % 2**30 in self.sites:
                taken, rare = self.site(place, allele, variant * 4 + (wear > 0) + (wear > 16) + (wear > 48))
                variant, allele = variant if rare else taken, place if taken and not rare else allele
            base, moved = self.base(place), False
            if not taken:
                read.append((base, 0))
                place += 1
                continue
            if rare:
                wear, worn_at = wear * 64 // (64 + offset - worn_at) + 16, offset
            kind = self.choice(KIND, 6, [(base * 5 + last_base) * 2 + (offset == 0), place])
            self.used["kind", kind] += 1
            if self.seen[1]:
                self.sites.add(place % 2**30)
            if kind in (1, 2, 3):
                last_base, place = (base ^ kind) % 4, place + 1
                read.append((last_base, 1))
                continue
            count = length - offset if kind == REST else self.size(FILL, [kind, place])
            target = place + count
            if kind == NEAR:
                target += signed(self.size(SHIFT, [min(count, 8), place]))
            elif kind == FAR:
                target = self.place(TARGET, [0, place])
            read += self.fill(count, place)
            place, moved = target, True
        self.end, self.wear = place - length, wear
        return read

    def decode(self, payload, text, lengths, paired):
        """The bases and the flags."""
        contigs, self.bits, text = int.from_bytes(payload[:4], "little"), Bits(payload[4:]), text.tolist()
        self.opened, self.loose, found = len(self.text), text[contigs:][::-1], []
        self.text += text[:contigs]
        if (bits := min(len(lengths).bit_length() + 2, 21)) > self.bucket_bits:
            self.bucket_bits, self.buckets, self.weights = bits, {}, {}
        for number, length in enumerate(lengths.tolist()):
            second = number % 2 * paired
            self.start = self.end = self.read_start(second, length)
            self.length = length
            if self.mode == LOOSE:
                found += [(self.loose.pop(), 0) for _ in range(length)]
                self.wear = 0
            else:
                found += self.walk(self.start, second, length)
        if len(self.text) < self.cap:
            self.text += text[contigs:]
        return [base for base, _ in found], [flag for _, flag in found]
