from django.contrib.auth.models import User
from django.urls import path
from pydantic import Field

from assay.api.endpoint import operation
from assay.api.paging import Paging
from assay.api.routes.people import OrganizationEndpoint
from assay.client.models.base import Page, Reply, Request
from workspaces.models import Role
from workspaces.people.services import add_service, remove_service, service_accounts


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


_IN = "organizations/<str:organization>/service-accounts"
urlpatterns = [
    path(f"{_IN}/", ServiceAccountsRoute.as_view()),
    path(f"{_IN}/<str:name>/", ServiceAccountRoute.as_view()),
]
