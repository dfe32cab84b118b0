import pytest

from tests.evals.blame.scenes import answering
from tests.support.agent_server import AgentServer


@pytest.fixture
def agent(monkeypatch):
    # A job's heartbeat has a connection of its own, which cannot see a test's transaction.
    monkeypatch.setattr("workspaces.jobs.performing.HEARTBEAT_SECONDS", 600)
    with AgentServer(answering(lambda skills: "s05" in skills)) as server:
        yield server
