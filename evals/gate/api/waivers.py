"""API routes for what the gate lets through: its rule, waivers and emergencies."""

from typing import Literal

from django.urls import path
from pydantic import Field

from assay.schemas import deployments as wire
from assay.schemas.base import Label, Request
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from evals.gate.emergency import decide_emergency, request_emergency
from evals.gate.history import present_deployment
from evals.runs.target import find_version
from workspaces.models import Role
from workspaces.settings.services import save_gate_rule, set_case_attempts, waive
from workspaces.settings.waivers import Leniency, Quorum, Waiver


class GateRule(Request):
    """What is left out stays."""

    gate: Literal["all_pass", "no_regressions"] | None = None
    attempts: Quorum | None = Field(default=None, description="Such as `2 of 3`.")


class Waiving(Request):
    keys: list[Label] = Field(min_length=1)
    waiver: Waiver | None = Field(description="Null ends theirs.")


class CaseAttempts(Request):
    keys: list[Label] = Field(min_length=1)
    attempts: Quorum | None = Field(description="Null goes back to the workspace's.")


class LeniencyEndpoint(WorkspaceEndpoint):
    @property
    def leniency(self) -> Leniency:
        return Leniency(**Leniency(**self.workspace.leniency).model_dump())


class LeniencyRoute(LeniencyEndpoint):
    @operation()
    def get(self) -> Leniency:
        """Read what the gate lets through."""
        return self.leniency

    @operation(Role.ADMIN)
    def patch(self, body: GateRule) -> Leniency:
        """Change the gate's rule, or how many attempts of a case must pass."""
        save_gate_rule(self.workspace, dict(body), by=self.by)
        return self.leniency


class WaiversRoute(LeniencyEndpoint):
    @operation(Role.ADMIN)
    def post(self, body: Waiving) -> Leniency:
        """Mark cases as known failures or as quarantined."""
        waive(self.workspace, body.keys, body.waiver, by=self.by)
        return self.leniency


class CaseAttemptsRoute(LeniencyEndpoint):
    @operation(Role.ADMIN)
    def post(self, body: CaseAttempts) -> Leniency:
        """Give cases their own number of attempts."""
        set_case_attempts(self.workspace, body.keys, body.attempts, by=self.by)
        return self.leniency


class EmergenciesRoute(WorkspaceEndpoint):
    @operation(Role.ADMIN, status=201, starts_work=True)
    def post(self, body: wire.NewEmergency) -> wire.Deployment:
        """Ask to deploy a version past a gate that it did not pass."""
        version = find_version(self.workspace, body.version)
        asked = request_emergency(
            version, body.environment, reason=body.reason, approved=body.approved, by=self.by
        )
        return present_deployment(asked)


class EmergencyRoute(WorkspaceEndpoint):
    @operation(Role.ADMIN)
    def post(self, body: wire.Seconding) -> wire.Deployment:
        """Approve another admin's emergency deployment, which makes it live, or decline one."""
        number = self.kwargs["deployment"]
        decided = decide_emergency(self.workspace, number, approve=body.approve, by=self.by)
        return present_deployment(decided)


TAG = "Leniency"
_IN = "workspaces/<str:workspace>"
urlpatterns = [
    path(f"{_IN}/leniency/", LeniencyRoute.as_view()),
    path(f"{_IN}/leniency/waivers/", WaiversRoute.as_view()),
    path(f"{_IN}/leniency/attempts/", CaseAttemptsRoute.as_view()),
    path(f"{_IN}/emergencies/", EmergenciesRoute.as_view()),
    path(f"{_IN}/emergencies/<int:deployment>/", EmergencyRoute.as_view()),
]
