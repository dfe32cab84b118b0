"""The client's calls for reviews."""

import builtins
from typing import Any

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
from assay.schemas.base import Job
from assay.schemas.reviews import ProblemSummary, Review, ReviewOptions, ReviewSettings
from assay.schemas.workspaces import Schedule, ScheduleChange


class Reviews(Resource[Mode]):
    @call
    def list(self, agent_id: AgentId, *, limit: int | None = 100) -> Steps[builtins.list[Review]]:
        return (yield from fetch_all(Review, route(agent_id, "reviews"), limit=limit))

    @call
    def start(
        self, agent_id: AgentId, *, max_cost_usd: float | None = None, everything: bool = False
    ) -> Steps[Review]:
        """Returns at once. Where a review is under way, it returns that one."""
        body = ReviewOptions(max_cost_usd=max_cost_usd, everything=everything)
        return (yield from fetch(Review, Send("POST", route(agent_id, "reviews"), body)))

    @call
    def get(self, agent_id: AgentId, review_id: int) -> Steps[Review]:
        return (yield from fetch(Review, Send("GET", route(agent_id, "reviews", review_id))))

    @call
    def wait(
        self, agent_id: AgentId, review_id: int, *, timeout: float | None = None
    ) -> Steps[Review]:
        """Its `result` is the report, or None if it failed or was stopped."""
        path = route(agent_id, "reviews", review_id)
        return (yield from poll(Review, path, lambda review: review.has_ended, timeout))

    @call
    def stop(self, agent_id: AgentId, review_id: int) -> Steps[Job]:
        return (yield from fetch(Job, Send("POST", route(agent_id, "jobs", review_id, "stop"))))

    @call
    def problems(
        self, agent_id: AgentId, *, open: bool | None = True, limit: int | None = 100
    ) -> Steps[builtins.list[ProblemSummary]]:
        """Those that affect the most questions first. `open=None` takes past ones too."""
        path = route(agent_id, "problems")
        return (yield from fetch_all(ProblemSummary, path, limit=limit, open=open))

    @call
    def settings(self, agent_id: AgentId) -> Steps[ReviewSettings]:
        path = route(agent_id, "reviews", "settings")
        return (yield from fetch(ReviewSettings, Send("GET", path)))

    @call
    def change_settings(self, /, agent_id: AgentId, **changes: Any) -> Steps[ReviewSettings]:
        """Takes the fields of ReviewSettings. The others stay as they are."""
        path = route(agent_id, "reviews", "settings")
        return (yield from fetch(ReviewSettings, Send("PATCH", path, changes)))

    @call
    def schedule(self, agent_id: AgentId) -> Steps[Schedule]:
        return (yield from fetch(Schedule, Send("GET", route(agent_id, "schedules", "review"))))

    @call
    def set_schedule(
        self, agent_id: AgentId, cron: str | None = None, *, on: bool = True
    ) -> Steps[Schedule]:
        path = route(agent_id, "schedules", "review")
        return (yield from fetch(Schedule, Send("PUT", path, ScheduleChange(cron=cron, on=on))))
