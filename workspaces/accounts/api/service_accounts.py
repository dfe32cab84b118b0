"""API routes for service accounts."""

from django.contrib.auth.models import User
from django.urls import path
from pydantic import Field

from assay.schemas.base import Page, Reply, Request
from assay.web.api.endpoint import operation
from assay.web.api.pagination import Paging
from workspaces.accounts.api.people import OrganizationEndpoint
from workspaces.accounts.service_accounts import add_service, remove_service, service_accounts
from workspaces.models import Role


class NewServiceAccount(Request):
    name: str


class ServiceAccount(Reply):
    username: str = Field(description="Give it roles and tokens under this name.")


class ServiceAccountsRoute(OrganizationEndpoint):
    @operation(Role.ADMIN)
    def get(self, query: Paging) -> Page[ServiceAccount]:
        """List an organization's service accounts."""
        return query.newest_first(service_accounts(self.organization), _facts)

    @operation(Role.ADMIN, status=201)
    def post(self, body: NewServiceAccount) -> ServiceAccount:
        """Make an account that holds tokens and cannot sign in."""
        return _facts(add_service(self.organization, body.name, by=self.by))


class ServiceAccountRoute(OrganizationEndpoint):
    @operation(Role.ADMIN, status=204)
    def delete(self) -> None:
        """Remove a service account, with its tokens."""
        remove_service(self.organization, self.kwargs["name"], by=self.by)


def _facts(account: User) -> ServiceAccount:
    return ServiceAccount(username=account.username)


TAG = "Service accounts"
_IN = "organizations/<str:organization>/service-accounts"
urlpatterns = [
    path(f"{_IN}/", ServiceAccountsRoute.as_view()),
    path(f"{_IN}/<str:name>/", ServiceAccountRoute.as_view()),
]
