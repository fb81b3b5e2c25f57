import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cdnazip import ArchiveError, Classifier, InputError
from cdnazip.analysis.classify import stored
from cdnazip.analysis.classify.classes import Classes
from cdnazip.analysis.classify.modelfile import load_classes, save_classes
from tests.analysis.classify import golden


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    golden.write_missing(folder := tmp_path_factory.mktemp("models"))
    return folder


@pytest.mark.parametrize("method", golden.METHODS)
def test_saved_classes_give_the_same_calls(folder, genomes, method):
    query = genomes["phage"][30_000:30_200]
    fresh, loaded = Classifier(method).fit(golden.classes()), Classifier.load(folder / f"{method}.cdm")
    assert repr(list(loaded.classify(query))) == repr(list(fresh.classify(query)))
    assert (loaded.code_lengths(query) == fresh.code_lengths(query)).all()
    assert [call.label for call in golden.calls_of(folder / f"{method}.cdm")] == golden.CALLS
    with pytest.raises(InputError, match="exists"):
        fresh.save(folder / f"{method}.cdm")


def test_damage_anywhere_is_noticed(folder, tmp_path):
    content, path = (folder / "compress.cdm").read_bytes(), tmp_path / "damaged.cdm"
    for at in [*range(40), *range(40, len(content), 997), len(content) - 1]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ArchiveError):
                Classifier.load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("sizes", lambda sizes: sizes + 400),
        ("sizes", lambda sizes: sizes * [-1, 3]),
        ("bases", lambda bases: bases[:-1]),
        ("shares", np.zeros_like),
        ("tables", lambda tables: tables // 2),
        ("tables", lambda tables: tables.astype(float)),
        ("cuts", lambda cuts: cuts[:-1]),
        ("cuts", lambda cuts: cuts[[0, 2, 1, 2]]),
        ("tabled", lambda tabled: tabled + 1),
        ("tabled", np.zeros_like),
    ],
)
def test_arrays_are_checked_behind_a_good_checksum(tmp_path, monkeypatch, name, change):
    good = load_classes(golden.FOLDER / "compress.cdm")
    monkeypatch.setattr(stored, "with_large_tables", lambda arrays, threads: arrays)
    save_classes(
        Classes("compress", good.labels, good.arrays | {name: change(good.arrays[name])}), tmp_path / "x"
    )
    with pytest.raises(ArchiveError, match="damaged"):
        Classifier.load(tmp_path / "x")


def test_only_large_classes_save_their_tables(genomes, tmp_path):
    fresh = Classifier().fit({"large": np.tile(genomes["human"], 10), "small": genomes["phage"][:1000]})
    fresh.save(tmp_path / "x")
    assert (tmp_path / "x").stat().st_size < 734_000 / 4 + 177_000
    loaded, query = Classifier.load(tmp_path / "x"), genomes["phage"][30_000:30_200]
    assert loaded._fitted.arrays["tabled"].tolist() == [0]
    assert (loaded.code_lengths(query) == fresh.code_lengths(query)).all()


def test_a_file_of_version_1_gives_the_code_lengths_that_it_did(genomes, tmp_path):
    Classifier.load(golden.FOLDER / "compress.cdm").save(tmp_path / "again.cdm")
    for path in (golden.FOLDER / "compress.cdm", tmp_path / "again.cdm"):
        bits = Classifier.load(path).code_lengths(genomes["phage"][30_000:30_200])
        assert bits[0] == pytest.approx([405.3506, 391.8609], abs=0.001)


def test_a_newer_file_asks_for_an_upgrade(folder, tmp_path):
    content = (folder / "compress.cdm").read_bytes()
    (tmp_path / "new.cdm").write_bytes(content[:8] + b"\3" + content[9:])
    with pytest.raises(ArchiveError, match="upgrade"):
        Classifier.load(tmp_path / "new.cdm")


@pytest.mark.parametrize("name", golden.FILES)
def test_golden_files_give_their_calls(name):
    calls = golden.calls_of(golden.FOLDER / f"{name}.cdm")
    assert [call.label for call in calls] == golden.CALLS
    assert not name.startswith("compress") or all(call.bits_per_base < 0.2 for call in calls)


def test_a_baseline_processor_gives_the_same_calls(capsys):
    command = [sys.executable, "-m", "tests.analysis.classify.golden", "--check"]
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    generic = subprocess.run(
        command, cwd=golden.ROOT, env=environment, capture_output=True, text=True, check=True
    )
    golden.print_calls()
    assert capsys.readouterr().out == generic.stdout


def _only_a_is_expected(tables):
    words = np.ones_like(tables).reshape(-1, 4, tables.shape[-1])
    words[:, 0] = 65_533
    return words.reshape(tables.shape)


@pytest.mark.parametrize(
    ("method", "name", "change"),
    [
        ("compress", "tables", _only_a_is_expected),
        ("hexamer", "bits", lambda bits: bits * 1e307),
        ("hexamer", "bits", np.negative),
        ("hexamer", "scales", lambda scales: np.full_like(scales, 1e308)),
        ("hexamer", "shifts", lambda shifts: np.full_like(shifts, -1e308)),
        ("hexamer", "lengths", lambda lengths: lengths * 1e-320),
        ("parity", "means", lambda means: means * 1e200),
        ("parity", "means", lambda means: means * np.nan),
    ],
)
def test_values_that_training_never_gives_are_refused(tmp_path, method, name, change):
    good = load_classes(Path(golden.__file__).with_name("golden") / f"{method}.cdm")
    save_classes(
        Classes(method, good.labels, good.arrays | {name: change(good.arrays[name])}), tmp_path / "x"
    )
    with pytest.raises(ArchiveError, match=f"'{name}' is out of range"):
        Classifier.load(tmp_path / "x")


@pytest.mark.parametrize("method", ["compress", "hexamer", "parity"])
def test_the_most_lopsided_classes_load_and_give_probabilities(tmp_path, method):
    Classifier(method).fit({"a": "A" * 200_000 + "CGCGTGCGCC", "c": "C" * 2000}).save(tmp_path / "x")
    chances = Classifier.load(tmp_path / "x").predict_proba(["A" * 99 + "CGCGTGCGCC", "C" * 500, "ACGT"])
    assert chances.sum(axis=1) == pytest.approx(1)
