import pytest

from tests.evals.blame.scenes import answering
from tests.support.agent_server import AgentServer


@pytest.fixture
def agent():
    with AgentServer(answering(lambda skills: "s05" in skills)).at_usual_port() as server:
        yield server
