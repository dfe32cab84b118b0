import pytest

from tests.workspaces.drafts.views.browsing import Person


@pytest.fixture
def olga(cast):
    return Person(cast.olga)


@pytest.fixture
def ed(cast):
    return Person(cast.ed)
