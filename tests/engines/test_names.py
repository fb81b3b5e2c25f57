import contextlib
import random
import uuid

import numpy as np
import pytest

from cdnazip.engines.names import decode_names, encode_names, spelled_share
from cdnazip.errors import ArchiveError
from tests.engines.side_twins import Names


def illumina(count, mate, seed=0):
    """Each has 3 bits of entropy in x and 14 in y."""
    chance, x = random.Random(seed), 1000
    for number in range(count):
        x += chance.randrange(8)
        yield b"@SRR7.%d M01:44:J7FJ5:1:1101:%d:%d/%d\n" % (number + 1, x, chance.randrange(1 << 14), mate)


def interleaved(count):
    return b"".join(map(bytes.__add__, illumina(count, 1), illumina(count, 2)))


def nanopore(count):
    """Each has 122 bits of entropy in its UUID, 9 in its channel and 5.9 in its time."""
    chance = random.Random(1)
    return "".join(
        f"@{uuid.UUID(int=chance.getrandbits(128), version=4)} runid={'61c0de28' * 5} "
        f"ch={chance.randrange(512)} start_time=2022-01-11T15:{chance.randrange(60):02}:00Z\n"
        for _ in range(count)
    ).encode()


def subreads(count):
    chance, hole, end, lines = random.Random(2), 0, 0, []
    for _ in range(count):
        hole, start = (hole, end + 45) if chance.random() < 0.5 else (hole + chance.randrange(1, 30), 0)
        end = start + chance.randrange(1, 20_000)
        lines.append(b"@m1402_s1/%d/%d_%d\n" % (hole, start, end))
    return b"".join(lines)


def jumble(seed, count):
    chance = random.Random(seed)
    pieces = [
        b"\n",
        b"\n",
        b"0",
        b"00",
        b"7",
        b"999999999",
        b":",
        b"ab",
        b"\r",
        b"\0\xff",
        b"x" * 40,
        b"1:" * 40,
    ]
    return b"".join(chance.choices(pieces, k=count))


SAMPLES = {
    "nothing": b"",
    "blank lines": b"\n\n\n",
    "unended": b"a1\na2",
    "mates": interleaved(60),
    "second mate first": interleaved(40).split(b"\n", 1)[1],
    "files end to end": b"".join([*illumina(50, 1), *illumina(40, 2)])[:-1],
    "longer second file": b"".join([*illumina(20, 1), *illumina(50, 2)]),
    "nanopore": nanopore(12),
    "subreads": subreads(120),
    "prose": b"".join(
        b">%c Bacteria; Firmicutes; Bacillus %s\n" % (65 + n, b"subtilis"[n:]) for n in range(9)
    ),
    "jumble": jumble(0, 60),
}


@pytest.mark.parametrize("strong", [False, True])
@pytest.mark.parametrize("name", SAMPLES)
def test_the_decoder_and_its_twin_give_the_names_back(name, strong):
    text = SAMPLES[name]
    stored = encode_names(text, mates=None, strong=strong)
    assert decode_names(stored, len(text)).tobytes() == text
    assert Names(stored, len(text)).result == text


def test_any_bytes_come_back():
    noise = random.Random(0).randbytes(150_000)
    texts = [noise, noise.replace(b"\n", b""), b"\n" * 200_000, b"1:" * 70 + b"\n" + b"1a\n" * 70_000]
    for seed, text in enumerate(texts + [jumble(seed, 300) for seed in range(100)]):
        stored = encode_names(
            np.frombuffer(text, np.uint8), mates=[False, True, None][seed % 3], strong=seed % 2
        )
        assert decode_names(stored, len(text)).tobytes() == text


@pytest.mark.parametrize("strong", [False, True])
def test_names_cost_little_more_than_their_entropy(strong):
    def bits(text, mates=None):
        return 8 * len(encode_names(text, mates=mates, strong=strong))

    assert bits(interleaved(5000), True) < 5000 * 17 * 1.05
    assert bits(interleaved(5000)) < 5000 * 17 * 1.05
    assert bits(b"".join([*illumina(5000, 1), *illumina(5000, 2)])) < 5000 * 17 * 1.05
    assert bits(nanopore(1000)) < 1000 * 137 * 1.06
    assert bits(b"".join(b"@K-12-%d/%d\n" % (n // 2 * 2, 2 - n % 2) for n in range(99_999, 0, -1))) < 8 * 80


def test_prose_is_told_from_regular_names():
    assert spelled_share(interleaved(500)) < 0.02
    assert spelled_share(SAMPLES["prose"]) > 0.9


def test_damage_gives_an_error_or_other_bytes():
    chance = random.Random(3)
    for text in SAMPLES.values():
        stored = encode_names(text, mates=None)
        for _ in range(40):
            broken = bytearray(stored)
            broken[chance.randrange(len(broken))] ^= 1 << chance.randrange(8)
            payload = chance.choice([broken, broken[: len(broken) // 2], broken[:1] + chance.randbytes(99)])
            size = chance.choice([len(text), chance.randrange(3000)])
            with contextlib.suppress(ArchiveError):
                assert len(decode_names(bytes(payload), size)) == size
