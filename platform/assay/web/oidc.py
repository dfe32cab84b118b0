"""The two pages of a sign-in by OpenID Connect."""

import logging
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views import View
from jwt import PyJWTError
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView
from requests import RequestException

from workspaces.accounts.oidc import oidc_setting

logger = logging.getLogger(__name__)


class _Start(OIDCAuthenticationRequestView):  # type: ignore[misc]
    get_settings = staticmethod(oidc_setting)


class _Callback(OIDCAuthenticationCallbackView):  # type: ignore[misc]
    @property
    def failure_url(self) -> str:
        return _failed("refused")


class Step(View):
    """Sends a person back to the login page, with a reason, where the library would raise."""

    view: Any = None

    def get(self, request: HttpRequest) -> HttpResponseBase:
        try:
            response: HttpResponseBase = self.view.as_view()(request)
        except (RequestException, KeyError, PyJWTError, SuspiciousOperation) as error:
            logger.warning("Single sign-on failed: %s: %s", type(error).__name__, error)
            is_down = isinstance(error, RequestException | KeyError)
            return redirect(_failed("unreachable" if is_down else "refused"))
        return response


def _failed(why: str) -> str:
    return f"{reverse('admin:login')}?sso={why}"


urlpatterns = [
    path("start/", Step.as_view(view=_Start), name="oidc_authentication_init"),
    path("callback/", Step.as_view(view=_Callback), name="oidc_authentication_callback"),
]
