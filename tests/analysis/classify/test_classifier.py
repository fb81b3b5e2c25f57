import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cdnazip
from bench.classify import draw_reads
from cdnazip import Classifier, InputError
from cdnazip.analysis.classify import classes
from cdnazip.sequence.alphabet import DNA


@pytest.fixture
def reads(genomes, random):
    return np.concatenate([draw_reads(bases, 100, random) for bases in genomes.values()])


def test_noisy_reads_are_called_with_confidence(classifier, reads):
    calls = list(classifier.classify(reads))
    assert [call.label for call in calls] == ["human"] * 100 + ["phage"] * 100
    assert np.median([call.posterior for call in calls]) > 0.99
    assert calls[0].runner_up == "phage" and calls[0].margin > 50


def test_order_strand_and_threads_change_nothing(classifier, genomes, reads, monkeypatch):
    monkeypatch.setattr(classes, "_SEGMENT", 1000)
    queries = [*reads, genomes["phage"][:5003], genomes["human"][:2000], genomes["human"][:3]]
    expected = classifier.code_lengths(queries)
    other = Classifier(threads=1).fit(genomes)
    assert (other.code_lengths([each[::-1] ^ 3 for each in queries[::-1]])[::-1] == expected).all()
    with ThreadPoolExecutor(4) as pool:
        assert (np.concatenate(list(pool.map(other.code_lengths, queries[-12:]))) == expected[-12:]).all()


@pytest.mark.parametrize("shares", [(0.25,) * 4, (0.42, 0.08, 0.08, 0.42), (0.1, 0.4, 0.4, 0.1)])
def test_random_reads_are_unclassified(classifier, random, shares):
    assert np.mean(classifier.predict(random.choice(4, (400, 150), p=shares)) == "unclassified") >= 0.95


def test_simple_repeats_are_unclassified(classifier):
    assert set(classifier.predict([unit * 60 for unit in ("A", "AT", "CA", "GAA", "TTAGGG")])) == {
        "unclassified"
    }


def test_composition_alone_never_gives_certainty(genomes):
    (call,) = (
        Classifier()
        .fit({k: v[:30_000] for k, v in genomes.items()})
        .classify(genomes["human"][63_000:63_600])
    )
    assert call.label == "human" and call.posterior < 0.99


def test_ties_and_tiny_queries_get_low_posteriors(classifier, genomes):
    twins = Classifier().fit({"a": genomes["phage"], "b": genomes["phage"]})
    (tie,) = twins.classify(genomes["phage"][100:250])
    assert tie.posterior == pytest.approx(0.5, abs=0.02)
    calls = list(classifier.classify(">a\nACG\n>empty\n>unknown\nNNNN\n"))
    assert all(call.posterior < 0.7 for call in calls)
    assert [call.label for call in calls[1:]] == ["unclassified"] * 2


def test_priors_multiply_the_odds(genomes):
    def odds(**priors):
        human, phage = Classifier(priors=priors, closed=True).fit(genomes).predict_proba("ACGTTGCATGCA")[0]
        return human / phage

    assert odds(human=0.9) == pytest.approx(9 * odds())
    assert odds(human=1, phage=4) == pytest.approx(odds() / 4)
    assert odds(human=0) == 0


@pytest.mark.parametrize(
    "priors", [{"cat": 0.5}, {"human": -1}, {"human": 2}, {"human": np.nan}, {"unclassified": 1}]
)
def test_bad_priors_are_refused(genomes, priors):
    with pytest.raises(InputError, match="prior"):
        Classifier(priors=priors).fit(genomes)


@pytest.mark.parametrize(
    "arguments",
    [
        (["ACGT"],),
        (["ACGT", "ACGT"], ["a"]),
        ({},),
        ({"unclassified": "ACGT"},),
        ({"a": ">x\nNNNN\n"},),
        ({"a": "A", 1: "C"},),
    ],
)
def test_bad_classes_are_refused(arguments):
    with pytest.raises(InputError):
        Classifier().fit(*arguments)


def test_it_must_be_fitted():
    with pytest.raises(InputError, match="fit"):
        Classifier().predict(["ACGT"])


@pytest.mark.parametrize("labels", [("human", "phage"), (0, 1)])
def test_scikit_learn_can_use_it(genomes, random, labels):
    selection = pytest.importorskip("sklearn.model_selection")
    X = [DNA.spell(read) for bases in genomes.values() for read in draw_reads(bases[:250], 9, random, 0.02)]
    y = np.repeat(labels, 9)
    assert selection.cross_val_score(Classifier(), X, y, cv=3).tolist() == [1, 1, 1]
    assert selection.cross_val_score(Classifier(), np.array(X), y, cv=2, scoring="neg_log_loss").min() > -0.05
    fitted = pickle.loads(pickle.dumps(Classifier().fit(X, y)))
    assert fitted.classes_.tolist() == list(labels)
    assert fitted.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert fitted.predict(["AT" * 70]).tolist() == ["unclassified" if labels[0] else -1]


def test_a_cluster_gives_the_same_results_though_a_worker_dies(classifier, genomes, reads, dask_cluster):
    def killing_midway():
        yield reads[:50]
        for _ in range(6):
            yield cdnazip.analysis.inputs.read(reads)
        os.kill(next(iter(dask_cluster.workers.values())).pid, signal.SIGKILL)
        yield cdnazip.analysis.inputs.read(reads)

    remote = Classifier(scheduler=dask_cluster.scheduler_address).fit(genomes)
    assert (
        remote.code_lengths(killing_midway()) == classifier.code_lengths([reads[:50], *[reads] * 7])
    ).all()


def test_evaluation_never_tests_on_what_it_learned(random):
    unrelated = random.integers(4, size=(12, 500), dtype=np.uint8)
    assert cdnazip.evaluate(unrelated, "ab" * 6, folds=3).unclassified == 1
    assert cdnazip.evaluate(unrelated.reshape(2, -1), "ab", fragment=200).unclassified > 0.9


def test_evaluation_counts_every_query(genomes, random, tmp_path):
    strains = {
        k: [v[:600] ^ (random.random(600) < 0.03).astype("u1") for _ in range(4)] for k, v in genomes.items()
    }
    strains["human"].append(strains["phage"].pop())
    result = cdnazip.evaluate(strains, fragment=250)
    assert result.queries == 16 == sum(band.calls for band in result.calibration)
    assert result.confusion[0].tolist() == [8, 2, 0]
    assert result.accuracy == np.trace(result.confusion) / 16
    result.plot(tmp_path / "confusion.svg")
    assert "unclassified" in (tmp_path / "confusion.svg").read_text()


def test_hbv_genotypes(shared_data):
    records = cdnazip.analysis.inputs.read(shared_data / "labelled" / "hbv.fa")
    result = cdnazip.evaluate(records, [header[-1] for header in records.headers], folds=2, fragment=150)
    assert result.accuracy > 0.965 and result.calibration[-1].accuracy > 0.99
