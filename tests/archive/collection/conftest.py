import contextlib

import pytest

import cdnazip
from tests.archive.collection.trees import STRAINS, plant


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def strains(tmp_path_factory):
    """The archive of STRAINS and a note. It has several blocks of walks."""
    folder = tmp_path_factory.mktemp("strains")
    plant(folder, STRAINS | {"set/notes.txt": b"notes"})
    with contextlib.chdir(folder):
        return cdnazip.pack("set", "set.cdz", level="fast").output.read_bytes()
