from typing import Any

from django.urls import path

from assay import limits
from assay.api.endpoint import Endpoint, WorkspaceEndpoint, operation
from assay.api.paging import Paging, matching
from assay.client.models import workspaces as wire
from assay.client.models.base import Page, Request, Rows
from assay.sql.rows import json_cell
from workspaces.catalog import catalog_document
from workspaces.lifecycle import create_workspace, ensure_organization
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, role_in
from workspaces.queries import run_query


def present_workspace(workspace: Workspace, by: Actor) -> wire.Workspace:
    return wire.Workspace.model_validate(
        {
            "id": workspace.uuid,
            "name": workspace.name,
            "organization": workspace.organization.name,
            "role": (role_in(workspace, by) or Role.VIEWER).label.lower(),
        }
    )


class WorkspaceFilter(Paging):
    organization: str | None = None


class AsUser(Request):
    user: str | None = None


class WorkspacesRoute(Endpoint):
    def check_access(self, role: Role) -> None:
        if self.request.method != "GET":
            super().check_access(role)

    @operation()
    def get(self, query: WorkspaceFilter) -> Page[wire.Workspace]:
        """List the workspaces that the token can see."""
        found = matching(self.workspaces, organization__name=query.organization)
        return query.newest_first(found, lambda each: present_workspace(each, self.by))

    @operation(status=201)
    def post(self, body: wire.NewWorkspace) -> wire.Workspace:
        """Make a workspace, in an organization that the caller administers."""
        organization = ensure_organization(body.organization, by=self.by)
        return present_workspace(create_workspace(body.name, organization, by=self.by), self.by)


class WorkspaceRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> wire.Workspace:
        """Read a workspace."""
        return present_workspace(self.workspace, self.by)


class CatalogRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def get(self, query: AsUser) -> dict[str, Any]:
        """Read the tables and columns that the agent sees."""
        return catalog_document(self.workspace, as_user=query.user, by=self.by)


class QueryRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: wire.Query) -> Rows:
        """Run one query through the guard."""
        rows = run_query(self.workspace, body.sql, as_user=body.user, by=self.by)
        shown = [list(map(json_cell, row)) for row in rows.rows[: limits.API_ROWS]]
        return Rows(columns=list(rows.columns), rows=shown, total=len(rows.rows))


urlpatterns = [
    path("workspaces/", WorkspacesRoute.as_view()),
    path("workspaces/<str:workspace>/", WorkspaceRoute.as_view()),
    path("workspaces/<str:workspace>/catalog/", CatalogRoute.as_view()),
    path("workspaces/<str:workspace>/query/", QueryRoute.as_view()),
]
