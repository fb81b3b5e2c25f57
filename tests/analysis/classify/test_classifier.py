import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cdnazip
from bench.simulation import draw_reads
from cdnazip import Classifier, InputError
from cdnazip.analysis.classify import judging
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
    monkeypatch.setattr(judging, "_SEGMENT", 1000)
    queries = [*reads, genomes["phage"][:5003], genomes["human"][:2000], genomes["human"][:3]]
    expected = classifier.code_lengths(queries)
    other = Classifier(threads=1).fit(genomes)
    assert (other.code_lengths([each[::-1] ^ 3 for each in queries[::-1]])[::-1] == expected).all()
    with ThreadPoolExecutor(4) as pool:
        assert (np.concatenate(list(pool.map(other.code_lengths, queries[-12:]))) == expected[-12:]).all()


@pytest.mark.parametrize("shares", [(0.25,) * 4, (0.42, 0.08, 0.08, 0.42), (0.1, 0.4, 0.4, 0.1)])
def test_random_reads_are_unclassified(classifier, random, shares):
    assert np.mean(classifier.predict(random.choice(4, (400, 150), p=shares)) == "unclassified") == 1


def test_simple_repeats_are_unclassified(classifier):
    assert set(classifier.predict([unit * 60 for unit in ("A", "AT", "CA", "GAA", "TTAGGG")])) == {
        "unclassified"
    }


def test_composition_alone_names_a_class_only_in_a_closed_set(genomes):
    classifier, query = (
        Classifier().fit({k: v[:30_000] for k, v in genomes.items()}),
        genomes["human"][63_000:63_600],
    )
    assert classifier.predict(query).tolist() == ["unclassified"]
    assert classifier.set_params(closed=True).predict(query).tolist() == ["human"]


def test_ties_are_ambiguous_and_tiny_queries_unclassified(classifier, genomes):
    twins = Classifier().fit({"a": genomes["phage"], "b": genomes["phage"]})
    (tie,) = twins.classify(genomes["phage"][100:250])
    assert (tie.label, tie.runner_up, tie.margin) == ("ambiguous", "a", 0) and tie.posterior > 0.99
    for options in ({"min_posterior": 0.4}, {"min_posterior": None, "closed": True}):
        (tie,) = twins.set_params(**options).classify(genomes["phage"][100:250])
        assert tie.label in "ab" and tie.posterior == pytest.approx(0.5, abs=0.02)
    calls = list(classifier.classify(">a\nACG\n>empty\n>unknown\nNNNN\n"))
    assert [(call.label, call.bases, call.matched) for call in calls] == [
        ("unclassified", n, 0) for n in (3, 0, 0)
    ]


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
        ({"ambiguous": "ACGT"},),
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
    assert fitted.predict(["AT" * 70])[0] in labels
    assert fitted.set_params(abstain=True).predict(["AT" * 70]).tolist() == [
        "unclassified" if labels[0] else -1
    ]


def test_a_data_frame_of_one_column_gives_its_rows(genomes):
    frame = pytest.importorskip("pandas").DataFrame(
        {"bases": [DNA.spell(own[:300]) for own in genomes.values()]}
    )
    assert Classifier().fit(frame, list(genomes)).predict(frame).tolist() == list(genomes)


def test_scorers_and_voting_take_reads_that_match_nothing(genomes, random):
    ensemble, selection = (pytest.importorskip(f"sklearn.{name}") for name in ("ensemble", "model_selection"))
    X = [DNA.spell(bases[at : at + 400]) for bases in genomes.values() for at in range(0, 8000, 400)]
    y = np.repeat([0, 1], 20)
    scores = selection.cross_validate(
        Classifier(), X, y, cv=2, scoring=["f1", "roc_auc"], error_score="raise"
    )
    assert scores["test_f1"].min() > 0.8 and scores["test_roc_auc"].min() > 0.9
    for voting in ("hard", "soft"):
        voters = [(method, Classifier(method)) for method in ("compress", "hexamer")]
        assert (
            ensemble.VotingClassifier(voters, voting=voting).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
        )


@pytest.mark.parametrize(
    "check",
    """estimator_cloneable estimator_repr estimator_tags_renamed valid_tag_types no_attributes_set_in_init
    parameters_default_constructible get_params_invariance set_params estimators_unfitted
    do_not_raise_errors_in_init_or_set_params""".split(),  # noqa: SIM905
)
def test_the_estimator_checks_that_fit_no_numbers(check):
    getattr(pytest.importorskip("sklearn.utils.estimator_checks"), f"check_{check}")(
        "Classifier", Classifier()
    )


def test_a_cluster_gives_the_same_results_though_a_worker_dies(classifier, genomes, reads, dask_cluster):
    def killing_midway():
        yield reads[:50]
        for _ in range(6):
            yield cdnazip.analysis.inputs.read(reads)
        os.kill(next(iter(dask_cluster.workers.values())).pid, signal.SIGKILL)
        yield cdnazip.analysis.inputs.read(reads)

    remote = Classifier(scheduler=dask_cluster.scheduler_address).fit(genomes)
    assert list(remote.classify(reads)) == list(classifier.classify(reads))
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
    result = cdnazip.evaluate(
        records, [header[-1] for header in records.headers], folds=2, fragment=150, closed=True
    )
    assert result.accuracy > 0.965 and result.calibration[-1].accuracy > 0.99


def test_pandas_gives_labels_and_priors_and_takes_a_census(genomes):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(
        {"bases": [DNA.spell(each[:900]) for each in genomes.values()], "kind": ["A", "C"]}
    )
    fitted = Classifier(priors=pandas.Series({"A": 0.9})).fit(table[["bases"]], table[["kind"]])
    assert fitted.score(table[["bases"]], table[["kind"]]) == 1 and "0.9" in repr(fitted)
    assert pandas.DataFrame(fitted.census(table[["bases"]])).called.tolist() == [1, 1, 0]
    with pytest.raises(InputError, match="one column"):  # its labels would pass for bases
        fitted.predict(table)
    with pytest.raises(InputError, match="mapping"):
        fitted.set_params(priors=[0.5, 0.5]).predict(table.bases)
