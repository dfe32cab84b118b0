"""The client's calls for graders and gradings."""

from typing import cast
from uuid import UUID

from assay.client.exchange import (
    AgentId,
    Mode,
    Resource,
    Send,
    Steps,
    call,
    fetch,
    fetch_all,
    poll,
    route,
)
from assay.schemas.graders import (
    AgentRubricResponse,
    CreateGraderResponse,
    ExecuteAgentResponse,
    Grader,
    GraderRun,
    NewGrader,
    NewGrading,
)


class Graders(Resource[Mode]):
    @call
    def create_grader(
        self, agent_id: AgentId, rubric: str, rubric_name: str, proposed: bool = False
    ) -> Steps[CreateGraderResponse]:
        """The next version of the primary grader, or of the proposed one of this name."""
        body = NewGrader(rubric=rubric, rubric_name=rubric_name, proposed=proposed)
        return (
            yield from fetch(CreateGraderResponse, Send("POST", route(agent_id, "graders"), body))
        )

    @call
    def get_agent_rubric(self, agent_id: AgentId) -> Steps[AgentRubricResponse]:
        return (yield from fetch(AgentRubricResponse, Send("GET", route(agent_id, "rubric"))))

    @call
    def list_graders(self, agent_id: AgentId) -> Steps[list[Grader]]:
        return (yield from fetch_all(Grader, route(agent_id, "graders")))

    @call
    def promote_grader(self, agent_id: AgentId, grader_agent_id: UUID | str) -> Steps[Grader]:
        path = route(agent_id, "graders", grader_agent_id, "promotion")
        return (yield from fetch(Grader, Send("POST", path)))

    @call
    def retire_grader(self, agent_id: AgentId, grader_agent_id: UUID | str) -> Steps[Grader]:
        path = route(agent_id, "graders", grader_agent_id, "retirement")
        return (yield from fetch(Grader, Send("POST", path)))

    @call
    def execute_grader(
        self,
        agent_id: AgentId,
        task_id: int,
        node_id: str | None = None,
        tenant_id: str | None = None,
        *,
        grader_agent_id: UUID | None = None,
    ) -> Steps[ExecuteAgentResponse | None]:
        """Returns at once, while a worker grades. None where no grader fits."""
        body = NewGrading(
            task_id=task_id, node_id=node_id, tenant_id=tenant_id, grader_agent_id=grader_agent_id
        )
        reply = cast(type[ExecuteAgentResponse | None], ExecuteAgentResponse | None)
        return (yield from fetch(reply, Send("POST", route(agent_id, "grader-runs"), body)))

    @call
    def wait_for_grader(
        self, agent_id: AgentId, task_id: int, *, timeout: float | None = None
    ) -> Steps[GraderRun]:
        """`task_id` is the grading's own, from `execute_grader`."""
        path = route(agent_id, "grader-runs", task_id)
        return (yield from poll(GraderRun, path, lambda run: run.status != "pending", timeout))

    @call
    def get_grader_runs_for_agent(
        self, agent_id: AgentId, *, task_id: int | None = None, limit: int | None = None
    ) -> Steps[list[GraderRun]]:
        """Newest first. `task_id` keeps to the gradings of one trace."""
        path = route(agent_id, "grader-runs")
        return (yield from fetch_all(GraderRun, path, limit=limit, task_id=task_id))
