import pytest

import skspn
from tests.storage.cases import fit_models


@pytest.fixture(scope="session")
def models():
    return fit_models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skspn"


@pytest.fixture
def reloaded(path):
    def reloaded(model):
        skspn.save(model, path)
        return skspn.load(path)

    return reloaded
