import gzip

import numpy as np
import pytest

from cdnazip import Classifier, InputError, pack
from cdnazip.analysis.classify import stored
from cdnazip.analysis.classify.classes import Classes
from cdnazip.analysis.classify.labelled import from_files
from cdnazip.analysis.classify.modelfile import save_classes
from cdnazip.errors import CdnazipError
from cdnazip.sequence.alphabet import DNA

COMPOSED, DECOMPOSED = "ph\u00e2ge", "pha\u0302ge"


@pytest.fixture
def pieces(genomes):
    return [genomes["phage"][:2000], genomes["phage"][1000:3000], genomes["human"][:2000]]


@pytest.mark.parametrize(
    "pair", [("phage", "Phage"), ("a b", "a\u00a0b"), ("\u00b5", "\u03bc"), ("x", "x\u200b\0")]
)
def test_labels_that_look_alike_are_refused_by_name(pieces, pair):
    for given in ((pieces, [*pair, "human"]), (dict(zip(pair, pieces, strict=False)),)):
        with pytest.raises(InputError, match="differ only") as refusal:
            Classifier().fit(*given)
        assert all(repr(label) in str(refusal.value) for label in pair)


def test_two_encodings_of_a_label_are_one_class(pieces):
    labels = [COMPOSED, DECOMPOSED, "human"]
    classifier = Classifier(priors={DECOMPOSED: 0.5}).fit(pieces, labels)
    assert classifier.classes_.tolist() == ["human", COMPOSED] and classifier.score(pieces, labels) == 1


def test_a_saved_model_keeps_labels_that_look_alike(classifier, tmp_path):
    save_classes(Classes("compress", ["A", "a"], classifier._fitted.arrays), tmp_path / "x")
    assert Classifier.load(tmp_path / "x").classes_.tolist() == ["A", "a"]


def test_an_empty_file_among_several_is_passed_over(classifier, pieces, tmp_path, caplog):
    reads, empty, damaged = tmp_path / "reads.fa", tmp_path / "empty.fq.gz", tmp_path / "damaged.fa.gz"
    reads.write_text(f">r\n{DNA.spell(pieces[0][:150])}\n")
    empty.write_bytes(gzip.compress(b""))
    damaged.write_bytes(gzip.compress(reads.read_bytes())[:20])
    assert classifier.predict([empty, reads, empty, reads]).tolist() == ["phage"] * 2
    assert "empty.fq.gz holds no sequence" in caplog.text
    assert Classifier().fit({"x": [empty, reads], "y": pieces[2]}).predict(reads).tolist() == ["x"]
    for queries, words in (
        ([empty], "no sequence"),
        ([empty, empty], "no sequence"),
        ([reads, damaged], "damaged"),
    ):
        with pytest.raises(CdnazipError, match=words):
            classifier.predict(queries)


@pytest.mark.parametrize("method", ["compress", "hexamer"])
def test_the_order_of_the_classes_changes_nothing(genomes, method):
    classes = {"b": [genomes["phage"][:3001], genomes["phage"][9000:9500]], "a": genomes["human"][:2003]}
    one, other = (
        Classifier(method).fit(dict(own))._fitted for own in (classes.items(), sorted(classes.items()))
    )
    assert one.labels == other.labels == ["a", "b"]
    assert all(np.array_equal(one.arrays[name], other.arrays[name]) for name in one.arrays)


def test_a_collection_gives_the_classes_of_the_folder_that_was_packed(pieces, tmp_path):
    for name, bases in zip(("phage/1.fa", "phage/2.fa", "human.fa"), pieces, strict=True):
        (path := tmp_path / "all" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f">x\n{DNA.spell(bases)}\n")
    pack(tmp_path / "all", tmp_path / "all.cdz", level="fast")
    for source in (tmp_path / "all", tmp_path / "all.cdz"):
        assert Classifier().fit(source).predict(pieces).tolist() == ["phage", "phage", "human"]


def test_too_many_bases_are_refused_before_they_are_read(tmp_path, monkeypatch):
    with (tmp_path / "huge.fa").open("wb") as sparse:
        sparse.truncate(9_000_000_000)
    with pytest.raises(InputError, match="limit of 16,000,000,000"):
        Classifier().fit(dict.fromkeys("ab", tmp_path / "huge.fa"))
    monkeypatch.setattr(stored, "MOST_BASES", 100)
    with pytest.raises(InputError, match="limit of 100 "):
        Classifier().fit(dict.fromkeys("ab", "ACGT" * 20))


def test_indexes_and_notes_in_a_folder_are_no_classes(tmp_path):
    sequences = ["a.fa", "a.fa.masked", "b/one.fna.gz", "strain.sa.fa", "v1", "v1.2"]
    others = "a.fa.bwt a.fa.FAI a.1.bt2 a.rev.2.ebwt db.nsq a.mmi a.fa.unheard a.gff.gz README.txt md5sum.txt"
    for name in [*sequences, *others.split(), "b/one.fna.gz.gzi", "index/a.1.ht2"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b">x\nACGT\n" if name in sequences else b"\0\1\2")
    classes = from_files(tmp_path)
    assert list(classes) == ["a", "a.fa.masked", "b", "strain.sa", "v1", "v1.2"]
    assert [str(path.relative_to(tmp_path)) for paths in classes.values() for path in paths] == sequences
