import pytest

from cdnazip.analysis.classify.classifier import Classifier


@pytest.fixture(scope="session")
def classifier(genomes):
    return Classifier().fit(genomes)
