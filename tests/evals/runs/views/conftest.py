import pytest

from tests.evals.runs.views.pages import Visitor


@pytest.fixture
def ed(cast, shop):
    return Visitor(cast.ed, shop)


@pytest.fixture
def vera(cast, shop):
    return Visitor(cast.vera, shop)
