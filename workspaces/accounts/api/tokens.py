"""API routes for tokens."""

from datetime import datetime
from typing import Literal

from django.contrib.auth.models import User
from django.urls import path
from pydantic import AwareDatetime, Field

from assay.schemas.base import Page, Reply, Request
from assay.web.api.endpoint import Endpoint, one, operation
from assay.web.api.pagination import Paging
from workspaces.accounts.access import Forbidden, find_workspace
from workspaces.accounts.tokens import (
    issue_token,
    revoke_token,
    services_looked_after,
    visible_tokens,
)
from workspaces.models import Token


class NewToken(Request):
    name: str = Field(default="", max_length=100)
    scope: Literal["full", "host"] = "full"
    workspace: str | None = Field(default=None, description="Limit it to the one of this name.")
    expires_at: AwareDatetime | None = None
    service_account: str | None = Field(default=None, description="Such as `service:ci`.")


class TokenFacts(Reply):
    id: int
    name: str
    hint: str
    username: str
    scope: str
    workspace: str | None
    state: str
    expires_at: datetime | None
    last_used_at: datetime | None


class IssuedToken(TokenFacts):
    token: str = Field(description="It cannot be read again.")


class TokensRoute(Endpoint):
    @operation()
    def get(self, query: Paging) -> Page[TokenFacts]:
        """List the caller's tokens; for a superuser, everyone's."""
        return query.newest_first(visible_tokens(self.by), _facts)

    @operation(status=201)
    def post(self, body: NewToken) -> IssuedToken:
        """Make a token for the caller or a service account. It cannot outlast the one that asks."""
        end = self.token.expires_at
        if end and not (body.expires_at and body.expires_at <= end):
            raise Forbidden(f"This token can only make one that expires by {end.isoformat()}.")
        services = User.objects.filter(pk__in=services_looked_after(self.by))
        wanted = body.service_account
        owner = one(services.filter(username=wanted), "such service account") if wanted else self.by
        token, secret = issue_token(
            owner,
            name=body.name,
            scope=body.scope,
            workspace=None
            if body.workspace is None
            else find_workspace(body.workspace, by=self.by),
            expires_at=body.expires_at,
            by=self.by,
        )
        return IssuedToken(**dict(_facts(token)), token=secret)


class TokenRoute(Endpoint):
    @operation(status=204)
    def delete(self) -> None:
        """Revoke a token."""
        token = one(visible_tokens(self.by).filter(pk=self.kwargs["token"]), "such token")
        revoke_token(token, by=self.by)


def _facts(token: Token) -> TokenFacts:
    plain = ("id", "name", "hint", "scope", "state", "expires_at", "last_used_at")
    return TokenFacts(
        **{name: getattr(token, name) for name in plain},
        username=token.user.username,
        workspace=token.workspace.name if token.workspace else None,
    )


TAG = "Tokens"
urlpatterns = [
    path("tokens/", TokensRoute.as_view()),
    path("tokens/<int:token>/", TokenRoute.as_view()),
]
