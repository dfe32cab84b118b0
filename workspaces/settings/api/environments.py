"""API routes that add, change and remove environments."""

from django.urls import path
from pydantic import Field

from assay.schemas.base import Reply, Request
from assay.schemas.deployments import LiveTests
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from evals.gate.history import present_live_tests
from evals.gate.live_tests import live_tests
from evals.runs.target import find_version
from workspaces.models import Environment, Role
from workspaces.runtime.connections import WarehouseLink
from workspaces.settings.api.end_users import EntryEndpoint
from workspaces.settings.environments import remove_environment, save_environment


class EnvironmentEntry(Request):
    warehouse: str = Field(default="", description="Empty uses the workspace's.")
    require_tests: bool = True
    test_as: list[str] = []


class EnvironmentFacts(Reply):
    name: str
    is_declared: bool = Field(description="False for the production of a workspace that has none.")
    warehouse: str
    require_tests: bool
    test_as: list[str]
    live: int | None
    live_tests: LiveTests | None


class TakingOffline(Request):
    taking_offline: int | None = Field(default=None, description="Its live version, if it has one.")


class EnvironmentsRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> list[EnvironmentFacts]:
        """List environments, and what each serves."""
        current = self.workspace.environments.exclude(state=Environment.State.REMOVED)
        environments = list(current.select_related("live"))
        tests = {pk: present_live_tests(each) for pk, each in live_tests(environments).items()}
        return [
            EnvironmentFacts(
                name=each.name,
                is_declared=each.state == Environment.State.DECLARED,
                warehouse=WarehouseLink.decrypted(each.sealed_warehouse).address,
                require_tests=each.tests_on_deploy,
                test_as=each.test_as,
                live=each.live.number if each.live else None,
                live_tests=tests.get(each.pk),
            )
            for each in environments
        ]


class EnvironmentRoute(EntryEndpoint):
    @operation(Role.ADMIN, status=204)
    def put(self, body: EnvironmentEntry) -> None:
        """Add or replace an environment. What it serves is tested again on a new warehouse."""
        name, seen = self.kwargs["name"], self.as_it_is("environment")
        save_environment(self.workspace, name, **dict(body), seen=seen, by=self.by)

    @operation(Role.ADMIN, status=204)
    def delete(self, query: TakingOffline) -> None:
        """Remove an environment. Its history is kept."""
        number = query.taking_offline
        live = None if number is None else find_version(self.workspace, number)
        remove_environment(self.workspace, self.kwargs["name"], taking_offline=live, by=self.by)


TAG = "Environments"
urlpatterns = [
    path("workspaces/<str:workspace>/environments/", EnvironmentsRoute.as_view()),
    path("workspaces/<str:workspace>/environments/<str:name>/", EnvironmentRoute.as_view()),
]
