import pytest


@pytest.fixture(autouse=True)
def _no_job_heartbeat(monkeypatch):
    """It has a connection of its own, which cannot see a test's transaction."""
    monkeypatch.setattr("workspaces.jobs.performing.HEARTBEAT_SECONDS", 600)
