"""The client's calls for versions and deployments."""

import builtins
from collections.abc import Sequence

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
from assay.schemas.deployments import (
    Deployment,
    NewDeployment,
    NewEmergency,
    NewVersion,
    SavedVersion,
    Seconding,
    Version,
)


class Versions(Resource[Mode]):
    @call
    def list(self, agent_id: AgentId) -> Steps[builtins.list[Version]]:
        return (yield from fetch_all(Version, route(agent_id, "versions")))

    @call
    def save(
        self, agent_id: AgentId, *, unverified: bool = False, note: str = ""
    ) -> Steps[SavedVersion]:
        """Returns at once, while the checks run."""
        body = NewVersion(unverified=unverified, note=note)
        return (yield from fetch(SavedVersion, Send("POST", route(agent_id, "versions"), body)))

    @call
    def wait(
        self, agent_id: AgentId, number: int, *, timeout: float | None = None
    ) -> Steps[SavedVersion]:
        path = route(agent_id, "versions", number)
        return (yield from poll(SavedVersion, path, lambda v: v.checks != "running", timeout))


class Deployments(Resource[Mode]):
    @call
    def list(
        self, agent_id: AgentId, *, environment: str | None = None, limit: int | None = 100
    ) -> Steps[builtins.list[Deployment]]:
        path = route(agent_id, "deployments")
        return (yield from fetch_all(Deployment, path, limit=limit, environment=environment))

    @call
    def create(
        self,
        agent_id: AgentId,
        version: int,
        environment: str = "",
        *,
        approved: Sequence[str] = (),
        retest: bool = False,
    ) -> Steps[Deployment]:
        """With no environment, promotes. `approved` takes a needs_approval error's `changes`."""
        body = NewDeployment(
            version=version, environment=environment, approved=[*approved], retest=retest
        )
        return (yield from fetch(Deployment, Send("POST", route(agent_id, "deployments"), body)))

    @call
    def request_emergency(
        self,
        agent_id: AgentId,
        version: int,
        environment: str = "production",
        *,
        reason: str,
        approved: Sequence[str] = (),
    ) -> Steps[Deployment]:
        body = NewEmergency(
            version=version, environment=environment, reason=reason, approved=[*approved]
        )
        return (yield from fetch(Deployment, Send("POST", route(agent_id, "emergencies"), body)))

    @call
    def decide_emergency(
        self, agent_id: AgentId, deployment_id: int, *, approve: bool
    ) -> Steps[Deployment]:
        address = route(agent_id, "emergencies", deployment_id)
        return (yield from fetch(Deployment, Send("POST", address, Seconding(approve=approve))))

    @call
    def roll_back(
        self, agent_id: AgentId, environment: str = "production", *, approved: Sequence[str] = ()
    ) -> Steps[Deployment]:
        body = {"environment": environment, "approved": [*approved]}
        return (yield from fetch(Deployment, Send("POST", route(agent_id, "rollback"), body)))

    @call
    def wait(
        self, agent_id: AgentId, deployment_id: int, *, timeout: float | None = None
    ) -> Steps[Deployment]:
        path = route(agent_id, "deployments", deployment_id)
        return (yield from poll(Deployment, path, lambda d: d.status != "running", timeout))
