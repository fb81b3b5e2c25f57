import math
from collections import Counter

import numpy as np
import pytest

from bench.windows import equal_error_rate, gene_windows
from cdnazip.analysis.classify import hexamer, parity
from cdnazip.errors import ArchiveError, InputError
from cdnazip.sequence.alphabet import reverse_complement
from cdnazip.sequence.records import concatenate

QUERY_LENGTHS = 0, 1, 5, 6, 29, 30, 64, 65, 93, 94, 200, 0


def drawn(seed, lengths, gc=0.5):
    rng = np.random.default_rng(seed)
    return [rng.choice(4, n, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).astype(np.uint8) for n in lengths]


def parities(mask, pieces):
    """+1 or -1 at every position of both strands."""
    bits = [bit for bit in range(60) if mask >> bit & 1]
    return [
        (-1) ** sum(strand[at + bit // 2] >> bit % 2 & 1 for bit in bits)
        for piece in pieces
        for strand in (piece.tolist(), reverse_complement(piece).tolist())
        for at in range(len(strand) - bits[-1] // 2)
    ]


@pytest.fixture(scope="module", params=[parity, hexamer])
def trained(request):
    return request.param, request.param.train([drawn(1, [54] * 2000, 0.4), drawn(2, [54] * 4000, 0.55)])


MASKS = np.array([0b1, 0b11, 0b1001, 0b110011, 0b10_0111, 1 << 59 | 0b01, 0b11 << 58 | 0b11 << 30 | 0b11])


def test_mean_parities_equal_counting_bits():
    pieces = drawn(0, QUERY_LENGTHS * 3, 0.3)
    expected = [np.mean(parities(mask, pieces)) for mask in MASKS.tolist()]
    assert parity.mean_parities(MASKS, concatenate(pieces)) == pytest.approx(expected)


def test_parity_scores_are_the_weighted_sums_of_the_paper():
    masks, means = MASKS[[4, 5]], np.array([[0.1, -0.2], [0.0, 0.05]])
    queries = drawn(3, QUERY_LENGTHS * 3)
    expected = [
        sum(
            (first - second) * (sign - (first + second) / 2) / math.log(2)
            for mask, (first, second) in zip(masks.tolist(), means, strict=True)
            for sign in parities(mask, [query])
        )
        for query in queries
    ]
    costs = parity._raw_costs({"masks": masks, "means": means}, *concatenate(queries))
    assert costs[:, 1] - costs[:, 0] == pytest.approx(expected)


def test_the_search_grows_a_wide_mask_of_six_bits():
    plain, marked = drawn(4, [20_000] * 2)
    strong = (marked ^ marked >> 1) & 1  # C or G
    for at in range(25, len(marked)):
        # Mostly by the bases 11 and 25 back together, and now and then by one, which starts the search.
        strong[at] = strong[at - 11] ^ (strong[at - 25] if at % 5 else 0)
    marked = marked & 2 | (marked >> 1 ^ strong)
    masks = parity.train([[plain], [marked]])["masks"]
    assert 0b11 | 0b11 << 22 | 0b11 << 50 in (masks[0], parity.mirror(masks)[0])


def test_hexamer_scores_are_log_frequencies():
    pieces, queries = drawn(5, [300, 7, 3], 0.1), drawn(6, QUERY_LENGTHS, 0.1)

    def hexamers(piece):
        return [piece[at : at + 6].tobytes() for at in range(len(piece) - 5)]

    seen = Counter(word for piece in pieces for word in hexamers(piece) + hexamers(reverse_complement(piece)))
    expected = [
        sum(math.log2((seen.total() + 4096) / (seen[word] + 1)) / 6 for word in hexamers(query))
        + 2 * min(len(query), 5)
        for query in queries
    ]
    costs = hexamer._raw_costs(hexamer.train([pieces, queries]), *concatenate(queries))
    assert costs[:, 0] == pytest.approx(expected)


def test_errors_are_equal_and_the_odds_can_be_believed(trained):
    method, arrays = trained
    costs = method.score(arrays, *concatenate(drawn(7, [54] * 3000, 0.4) + drawn(8, [54] * 3000, 0.55)))
    wrong = (costs.argmin(axis=1) != np.arange(2).repeat(3000)).reshape(2, -1)
    assert wrong[0].mean() == pytest.approx(wrong[1].mean(), abs=0.05)
    assert wrong.mean() < 0.2
    assert np.mean(1 / (1 + np.exp2(np.ptp(costs, axis=1)))) == pytest.approx(wrong.mean(), abs=0.03)


def test_scores_depend_on_neither_strand_nor_company(trained):
    method, arrays = trained
    queries = drawn(9, QUERY_LENGTHS)
    costs = method.score(arrays, *concatenate(queries))
    assert np.array_equal(costs[::-1], method.score(arrays, *concatenate(queries[::-1])))
    assert method.score(arrays, *concatenate([reverse_complement(q) for q in queries])) == pytest.approx(
        costs
    )
    assert costs[0].tolist() == [0, 0]


def test_damaged_arrays_are_refused(trained):
    method, arrays = trained
    method.validate(arrays, 2)
    damaged = [{name: each for name, each in arrays.items() if name != lost} for lost in arrays]
    damaged += [arrays | {name: each[1:]} for name, each in arrays.items()]
    damaged += [arrays | {"scales": -arrays["scales"]}, arrays | {"shifts": arrays["shifts"] * np.nan}]
    if method is parity:
        damaged += [
            arrays | {"masks": np.full_like(arrays["masks"], bad)} for bad in (0, -1, 127, 1 << 60 | 1)
        ]
    for each in damaged:
        with pytest.raises(ArchiveError, match="damaged"):
            method.validate(each, 2)


@pytest.mark.parametrize("method", [parity, hexamer])
def test_three_classes_and_tiny_ones(method):
    arrays = method.train([drawn(n, [30_000], gc) for n, gc in enumerate([0.3, 0.5, 0.7])])
    queries = [drawn(5, [500], gc)[0] for gc in (0.7, 0.3, 0.5)]
    assert method.score(arrays, *concatenate(queries)).argmin(axis=1).tolist() == [2, 0, 1]
    tiny = method.train([drawn(0, [1]), drawn(1, [12])])
    method.validate(tiny, 2)
    assert np.isfinite(method.score(tiny, *concatenate(queries))).all()
    with pytest.raises(InputError, match="two classes"):
        method.train([queries])


@pytest.mark.parametrize(("method", "published"), [(parity, 0.275), (hexamer, 0.295)])
def test_human_windows(method, published, shared_data):
    split = gene_windows(shared_data)
    arrays = method.train([list(windows) for windows in split.training])
    margins = [np.diff(method.score(arrays, *concatenate(list(each))))[:, 0] for each in split.test]
    assert equal_error_rate(*margins) < published
