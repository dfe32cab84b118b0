"""Answers a load balancer and Prometheus, and logs each other request."""

import time
from collections.abc import Callable

from django.db import Error
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse

from assay.logs import log_event
from evals.runs.workers import any_worker_is_alive
from workspaces.models import Token
from workspaces.people.access import visible_workspaces
from workspaces.people.tokens import token_for


class MonitoringMiddleware:
    """It comes first, since both call by a bare address and without TLS."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if view := {"/healthz": health, "/metrics": metrics}.get(request.path.rstrip("/")):
            return view(request)
        started = time.monotonic()
        response = self._get_response(request)
        milliseconds = round((time.monotonic() - started) * 1000)
        facts = {"method": request.method, "path": request.path, "status": response.status_code}
        log_event("request", **facts, milliseconds=milliseconds)
        return response


def health(request: HttpRequest) -> HttpResponse:
    """A missing worker is reported, and is no reason to restart the web server."""
    try:
        return JsonResponse({"status": "ok", "worker": any_worker_is_alive()})
    except Error:
        return JsonResponse({"status": "database_unavailable"}, status=503)


def metrics(request: HttpRequest) -> HttpResponse:
    from assay.serving.metrics import CONTENT_TYPE, exposition  # Late: few installs are scraped.

    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = token_for(secret.strip()) if scheme.lower() == "bearer" else None
    if token is None or token.scope != Token.Scope.FULL:
        return HttpResponse(
            "Send an API token.\n", "text/plain", 401, headers={"WWW-Authenticate": "Bearer"}
        )
    workspaces = visible_workspaces(token.user)
    limited = workspaces.filter(pk=token.workspace_id) if token.workspace_id else workspaces
    return HttpResponse(exposition(limited), CONTENT_TYPE)
