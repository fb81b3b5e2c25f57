import json
import math
from itertools import product

import numpy as np
import pytest

import cdnazip
from cdnazip.analysis.companions.hmm import Hmm, _normalised, _Passes
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor

MAIN, INSERT, DELETE = range(3)


def random_model(states):
    return Hmm(_normalised(np.random.default_rng(states).uniform(0.05, 1, (states + 1, 17))), states)


def paths(last, bases, column=0, state=MAIN):
    """Every way to emit `bases` and end, as the (column, parameter) pairs that it uses."""
    if column == last and not bases:
        yield [(column, 3 * state + MAIN)]
    steps = [(column + 1, DELETE, [], bases)] * (column < last)
    if bases:
        steps += [(column, INSERT, [(column, 13 + bases[0])], bases[1:])]
        steps += [(column + 1, MAIN, [(column + 1, 9 + bases[0])], bases[1:])] * (column < last)
    for next_column, to, emission, rest in steps:
        for tail in paths(last, rest, next_column, to):
            yield [(column, 3 * state + to), *emission, *tail]


@pytest.mark.parametrize("states", [1, 2, 3])
def test_both_passes_equal_enumerating_the_paths(states):
    parameters = random_model(states).parameters
    texts = [text for length in (2, 0, 3, 1) for text in product(range(4), repeat=length)]
    nlls, counts = [], np.zeros_like(parameters)
    for text in texts:
        every = [(path, math.prod(parameters[use] for use in path)) for path in paths(states, text)]
        whole = sum(probability for _, probability in every)
        nlls.append(-math.log(whole))
        for path, probability in every:
            np.add.at(counts, tuple(np.transpose(path)), probability / whole)
    with LocalExecutor(2) as executor:
        found = _Passes([np.array(text, np.uint8) for text in texts], executor, True).run(parameters, None)
    assert found[0] == pytest.approx(nlls, rel=1e-5)
    assert found[1] == pytest.approx(counts, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("states", "length"), [(3000, 2), (2, 3000), (60, 70)])
def test_probabilities_too_small_for_a_float(states, length):
    model, bases = random_model(states), np.random.default_rng(0).integers(0, 4, length)
    with np.errstate(divide="ignore"):
        logs = np.log(model.parameters)
    leaving = np.full((length + 2, states + 2, 3), -np.inf)  # index -1 is outside the lattice
    for t, k in product(range(length + 1), range(states + 1)):
        main = leaving[t - 1, k - 1, MAIN] + logs[k, 9 + bases[t - 1]] if t or k else 0
        cell = [main, leaving[t - 1, k, INSERT] + logs[k, 13 + bases[t - 1]], leaving[t, k - 1, DELETE]]
        leaving[t, k] = np.logaddexp.reduce(logs[k, :9].reshape(3, 3).T + cell, axis=1)
    assert model.score(bases)[0].nll == pytest.approx(-leaving[length, states, MAIN], rel=1e-5)


def planted(count):
    rng = np.random.default_rng(1)
    return [
        "".join([*rng.choice(list("ACGT"), rng.integers(11, 14)), "GATTACA", *rng.choice(list("ACGT"), 12)])
        for _ in range(count)
    ]


def test_a_motif_is_learned_whatever_the_threads():
    model = cdnazip.hmm(planted(100), threads=1)
    assert "GATTACA" in "".join("ACGT"[row.argmax()] if row.max() > 0.8 else "." for row in model.emissions)
    assert model.training_nll[-1] < model.training_nll[0] - 5
    assert np.array_equal(model.parameters, cdnazip.hmm(planted(100), threads=3).parameters)
    assert cdnazip.hmm(planted(100), shuffle=True).training_nll[-1] > model.training_nll[-1] + 4


def test_the_papers_tied_model():
    model = cdnazip.hmm(planted(20), states=150, period=10, iterations=2)
    assert (model.parameters[6:146].reshape(14, 10, 17) == model.parameters[6:16]).all()
    assert len(np.unique(model.parameters[1:], axis=0)) == 20
    assert (model.parameter_count, cdnazip.hmm("ACGT", states=150).parameter_count) == (340, 2550)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"states": 0}, "at least 1"),
        ({"states": 10**9}, "too much"),
        ({"period": 10}, "need 30 states"),
        ({"exons": True}, "no internal exons"),
        ({"min_length": 5}, "limits on length"),
    ],
)
def test_bad_requests(options, reason):
    with pytest.raises(InputError, match=reason):
        cdnazip.hmm("ACGT", **options)


@pytest.mark.parametrize("damage", [lambda t: t[:-9], lambda t: t.replace("[0.", "[1.", 1), lambda t: "[]"])
def test_a_damaged_model_is_refused(damage, tmp_path):
    random_model(2).save(tmp_path / "m")
    (tmp_path / "m").write_text(damage((tmp_path / "m").read_text()))
    with pytest.raises(InputError, match="damaged"):
        Hmm.load(tmp_path / "m")


def test_the_command(run_cdnazip, corpus_folder, tmp_path):
    common = "hmm", corpus_folder / "humhbb.gb", "--flank", 10, "--format", "json"
    trained = run_cdnazip(*common, "--limit", 4, "-o", tmp_path / "m", "--plot", tmp_path / "m.png")
    training, held_out = json.loads(trained.stdout)
    scores = json.loads(run_cdnazip(*common, "--model", tmp_path / "m", "--per-record").stdout)
    assert (scores[0]["name"], scores[0]["bases"]) == ("U01317.1:19755-19977(+)", 243)
    assert training["nll"] == pytest.approx(np.mean([each["nll"] for each in scores[:4]]))
    assert (held_out["role"], held_out["sequences"]) == ("held-out", 2)
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in run_cdnazip(*common, "-o", tmp_path / "m", status=1).stderr
