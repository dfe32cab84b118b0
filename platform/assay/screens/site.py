"""Assay's admin site. It registers no model: every page is a screen over the services."""

from importlib import import_module
from typing import Any

from django.http import HttpRequest
from django.urls import URLPattern, path
from unfold.sites import UnfoldAdminSite

WORKSPACE_SECTIONS = (
    "overview",
    "context",
    "chat",
    "cases",
    "runs",
    "evaluator",
    "shipping",
    "settings",
)


class AssaySite(UnfoldAdminSite):  # type: ignore[misc]
    def extra_urls(self) -> list[URLPattern]:
        mounted = [("", "home"), *(("w/<str:workspace>/", name) for name in WORKSPACE_SECTIONS)]
        return [
            path(f"{prefix}{route.pattern}", self.admin_view(route.callback), name=route.name)
            for prefix, section in mounted
            for route in import_module(f"assay.screens.{section}.urls").urlpatterns
        ]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []


site = AssaySite()
