"""Made-up records for the tests of walks."""

import random


def turned(letters):
    return letters.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def bases(count, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=count))


def substituted(letters, places):
    letters = list(letters)
    for place in places:
        letters[place] = "CGTA"["ACGT".index(letters[place])]
    return "".join(letters)


def mangled(rng, sources):
    parts = []
    for _ in range(rng.choice([1, 1, 3, 30])):
        source, length = rng.choice(sources), rng.choice([1, 3, 23, 24, 33, 100, 700, 6000])
        start = rng.choice([0, max(len(source) - length, 0), rng.randrange(len(source))])
        part = list(source[start : start + length])
        for _ in range(int(len(part) * rng.choice([0, 0.002, 0.02, 0.2]))):
            place = rng.randrange(len(part))
            part[place : place + rng.choice([0, 1, 1, 1, 5])] = rng.choices("ACGT", k=rng.choice([1, 1, 4]))
        part = "".join(part)
        others = rng.choice("NRY-") * length, bases(rng.randint(1, 7), rng.random()) * length
        parts.append(rng.choice([part, part, part, turned(part), turned(part), *others])[:6000])
    return "".join(parts)
