"""Single sign-on through a trusted proxy's header, and the address that throttling counts by."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import RemoteUserBackend
from django.contrib.auth.middleware import RemoteUserMiddleware
from django.http import HttpRequest

from workspaces.people.accounts import is_valid_username


def comes_from_trusted_proxy(request: HttpRequest) -> bool:
    return bool(settings.ASSAY_TRUSTED_PROXIES) and any(
        ip_address(request.META["REMOTE_ADDR"]) in ip_network(proxy, strict=False)
        for proxy in settings.ASSAY_TRUSTED_PROXIES
    )


def client_address(request: HttpRequest) -> str:
    """Behind a trusted proxy, the last forwarded address: the client can forge the others."""
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    if comes_from_trusted_proxy(request):
        # Some proxies add the client's port, which is new at each try.
        for spelling in (forwarded, forwarded.rpartition(":")[0].strip("[]")):
            with suppress(ValueError):
                return str(ip_address(spelling))
    return str(request.META["REMOTE_ADDR"])


class ProxySignInMiddleware(RemoteUserMiddleware):
    header = "assay.proxy_user"  # Not a name that a request's own header can take.

    def process_request(self, request: HttpRequest) -> None:
        if settings.ASSAY_PROXY_USER_HEADER and comes_from_trusted_proxy(request):
            username = request.headers.get(settings.ASSAY_PROXY_USER_HEADER, "")
            if is_valid_username(username):
                request.META[self.header] = username
        if settings.ASSAY_PROXY_USER_HEADER:
            super().process_request(request)


class ProxyBackend(RemoteUserBackend):
    def configure_user(self, request: HttpRequest | None, user: Any, created: bool = True) -> Any:
        """A new account can sign in, and sees nothing until an admin gives it a role."""
        if created:
            user.is_staff = True
            user.set_unusable_password()
            user.save()
        return user
