import pytest

from tests.support.api import Api


@pytest.fixture
def olga(cast):
    return Api(cast.olga)
