"""Single sign-on by OpenID Connect. mozilla-django-oidc runs the flow; this says who gets in."""

from functools import cache
from typing import Any

import requests
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import SuspiciousOperation
from django.db.models import QuerySet
from django.http import HttpRequest
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.utils import import_from_settings

from workspaces.accounts.members import account_for, is_valid_username

_DISCOVERED = {
    "OIDC_OP_AUTHORIZATION_ENDPOINT": "authorization_endpoint",
    "OIDC_OP_TOKEN_ENDPOINT": "token_endpoint",
    "OIDC_OP_USER_ENDPOINT": "userinfo_endpoint",
    "OIDC_OP_JWKS_ENDPOINT": "jwks_uri",
}


def oidc_setting(name: str, *default: Any) -> Any:
    if name in _DISCOVERED:
        return _provider(settings.ASSAY_OIDC_ISSUER)[_DISCOVERED[name]]
    return import_from_settings(name, *default)


@cache
def _provider(issuer: str) -> dict[str, Any]:
    address = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    response = requests.get(address, timeout=settings.OIDC_TIMEOUT)
    response.raise_for_status()
    return dict(response.json())


class OidcBackend(OIDCAuthenticationBackend):  # type: ignore[misc]
    get_settings = staticmethod(oidc_setting)

    def __init__(self) -> None:
        """Django makes one at every request, and that must not wait for the provider."""
        self.UserModel = User

    def authenticate(self, request: HttpRequest | None, **given: Any) -> User | None:
        if "nonce" not in given:  # Only the callback view, having checked the state, gives one.
            return None
        super().__init__()
        user: User | None = super().authenticate(request, **given)
        return user

    def verify_token(self, token: str, **given: Any) -> dict[str, Any]:
        """The library checks the signature, the expiry and the nonce, and not these two."""
        claims: dict[str, Any] = super().verify_token(token, **given)
        audience = claims.get("aud")
        is_ours = self.OIDC_RP_CLIENT_ID in (audience if isinstance(audience, list) else [audience])
        if not is_ours or claims.get("iss") != _provider(settings.ASSAY_OIDC_ISSUER)["issuer"]:
            raise SuspiciousOperation("The token is another client's, or another issuer's.")
        return claims

    def verify_claims(self, claims: dict[str, Any]) -> bool:
        by_email = settings.ASSAY_OIDC_USERNAME_CLAIM == "email"
        if by_email and str(claims.get("email_verified")).lower() == "false":
            return False
        # A claim must never open an account that has a password of its own.
        has_password = any(
            user.has_usable_password() for user in self.filter_users_by_claims(claims)
        )
        return is_valid_username(_username(claims)) and not has_password

    def filter_users_by_claims(self, claims: dict[str, Any]) -> QuerySet[User]:
        return User.objects.filter(username__iexact=_username(claims))

    def create_user(self, claims: dict[str, Any]) -> User:
        """It can sign in, and sees nothing until an admin gives it a role."""
        return self.update_user(account_for(_username(claims)), claims)

    def update_user(self, user: User, claims: dict[str, Any]) -> User:
        user.email = str(claims.get("email") or "")[:254]
        user.save(update_fields=["email"])
        return user

    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, is_active=True).first()


def _username(claims: dict[str, Any]) -> str:
    return str(claims.get(settings.ASSAY_OIDC_USERNAME_CLAIM) or "")
