import pytest

from tests.support.api import Api
from tests.support.reviewing import ReviewModel


@pytest.fixture
def model(cast, push_shop, monkeypatch):
    """The shop's agent gets revenue wrong. Checks are off, so that it can go live like that."""
    # A job's heartbeat is another thread, which the test's own transaction would lock out.
    monkeypatch.setattr("workspaces.jobs.performing.HEARTBEAT_SECONDS", 600)
    with ReviewModel() as model:
        model.push = lambda **keys: push_shop(**{"ci": False, **model.keys, **keys}, force=True)
        model.push()
        yield model


@pytest.fixture
def olga(cast):
    return Api(cast.olga)
