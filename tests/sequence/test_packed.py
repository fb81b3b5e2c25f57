import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import trailing_zeros
from cdnazip.sequence.alphabet import reverse_complement
from cdnazip.sequence.kmers import K, KmerIndex, hit_place, hits, key_at, sampled
from cdnazip.sequence.packed import MARGIN, PackedText, agreement

BASES = np.random.default_rng(0).integers(0, 4, 9000).astype(np.uint8)


def packed(bases):
    text = PackedText()
    for piece in np.split(bases, [0, 5, 70, 1001]):
        text.append(piece)
    return text


@kernel
def find(table, words, place):
    bucket, key = key_at(table, words, place)
    found = hits(table, bucket, key) if sampled(words, place, table.sparsity) & 1 else 0
    return hit_place(table, bucket, key, trailing_zeros(found)) if found else 0


def test_both_strands_read_back():
    text = packed(BASES)
    assert (text.bases(MARGIN + 3, text.end) == BASES[3:]).all()
    assert (text.bases(-text.end, -MARGIN) == reverse_complement(BASES)).all()


def test_agreement_ends_at_the_first_difference():
    other = reverse_complement(BASES)
    other[77] ^= 1
    text, query = packed(BASES), packed(other)
    assert [agreement(text.words, -text.end, query.words, MARGIN, most) for most in (0, 50, 999)] == [
        0,
        50,
        77,
    ]


def test_the_index_finds_an_eighth_of_the_places_on_either_strand():
    text, query = packed(BASES), packed(reverse_complement(BASES))
    index = KmerIndex(text)
    index.reserve(0)
    for source, origin in ((text, MARGIN), (query, -text.end)):
        found = {at: find(index.table, source.words, MARGIN + at) for at in range(len(BASES) - K + 1)}
        assert {place - at for at, place in found.items() if place} == {origin}
        assert 0.1 < np.count_nonzero(list(found.values())) / len(found) < 0.14
