import pytest

from tests.screens.context.browsing import Person


@pytest.fixture
def olga(cast):
    return Person(cast.olga)


@pytest.fixture
def ed(cast):
    return Person(cast.ed)
