import pytest

from tests.support.api import Api
from tests.support.builder import building


@pytest.fixture
def model(cast, push_shop):
    with building() as model:
        push_shop(**model.keys)
        yield model


@pytest.fixture
def ed(cast):
    return Api(cast.ed)
