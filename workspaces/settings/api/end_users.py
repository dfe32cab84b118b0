"""API routes for end users and tenants."""

from typing import Any

from django.urls import path

from assay.schemas.base import Page, Reply, Request
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from assay.web.api.pagination import Paging
from workspaces.models import EndUser, Role, Tenant
from workspaces.settings import end_user_edits
from workspaces.settings.store import read_settings


class TenantAttributes(Request):
    attributes: dict[str, Any] = {}


class EndUserAttributes(TenantAttributes):
    tenant: str | None = None


class TenantFacts(Reply):
    name: str
    attributes: dict[str, Any]


class EndUserFacts(TenantFacts):
    tenant: str | None


class EntryEndpoint(WorkspaceEndpoint):
    """A PUT gives the whole entry, so it replaces whatever is there."""

    def as_it_is(self, kind: str) -> str:
        return read_settings(self.workspace).items.get(f"{kind}:{self.kwargs['name']}", "")


class EndUsersRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[EndUserFacts]:
        """List end users."""
        users = self.workspace.end_users.select_related("tenant").order_by("name")
        return query.in_order({user.name: user for user in users}, _end_user)


class EndUserRoute(EntryEndpoint):
    @operation(Role.ADMIN, status=204)
    def put(self, body: EndUserAttributes) -> None:
        """Add or replace an end user."""
        end_user_edits.save_end_user(
            self.workspace,
            self.kwargs["name"],
            body.attributes,
            tenant=body.tenant or "",
            seen=self.as_it_is("user"),
            by=self.by,
        )

    @operation(Role.ADMIN, status=204)
    def delete(self) -> None:
        """Remove an end user."""
        end_user_edits.remove_end_user(self.workspace, self.kwargs["name"], by=self.by)


class TenantsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[TenantFacts]:
        """List tenants."""
        tenants = self.workspace.tenants.order_by("name")
        return query.in_order({tenant.name: tenant for tenant in tenants}, _tenant)


class TenantRoute(EntryEndpoint):
    @operation(Role.ADMIN, status=204)
    def put(self, body: TenantAttributes) -> None:
        """Add or replace a tenant."""
        name, seen = self.kwargs["name"], self.as_it_is("tenant")
        end_user_edits.save_tenant(self.workspace, name, body.attributes, seen=seen, by=self.by)

    @operation(Role.ADMIN, status=204)
    def delete(self) -> None:
        """Remove a tenant that has no end users."""
        end_user_edits.remove_tenant(self.workspace, self.kwargs["name"], by=self.by)


def _tenant(tenant: Tenant) -> TenantFacts:
    return TenantFacts(name=tenant.name, attributes=tenant.attributes)


def _end_user(user: EndUser) -> EndUserFacts:
    tenant = user.tenant.name if user.tenant else None
    return EndUserFacts(name=user.name, tenant=tenant, attributes=user.attributes)


TAG = "End users"
urlpatterns = [
    path("workspaces/<str:workspace>/end-users/", EndUsersRoute.as_view()),
    path("workspaces/<str:workspace>/end-users/<path:name>/", EndUserRoute.as_view()),
    path("workspaces/<str:workspace>/tenants/", TenantsRoute.as_view()),
    path("workspaces/<str:workspace>/tenants/<path:name>/", TenantRoute.as_view()),
]
