"""Assay's admin site. It registers no model: every page is a screen over the services."""

from importlib import import_module
from pathlib import Path
from typing import Any

from django.contrib.auth.views import LogoutView
from django.http import HttpRequest
from django.urls import URLPattern, path
from unfold.sites import UnfoldAdminSite

from assay.screens.entry import FirstAccount, LogIn

# Each folder with a urls.py is a section. All but "home" lie within a workspace.
SECTIONS = sorted(urls.parent.name for urls in Path(__file__).parent.glob("*/urls.py"))


class AssaySite(UnfoldAdminSite):  # type: ignore[misc]
    def get_urls(self) -> list[URLPattern]:
        return [
            path("setup/", FirstAccount.as_view(), name="setup"),
            path("login/", LogIn.as_view(), name="login"),
            path("logout/", LogoutView.as_view(next_page="admin:login"), name="logout"),
            path("search/", self.admin_view(self.search), name="search"),  # Unfold links to it.
            *self.screen_urls(),
        ]

    def screen_urls(self) -> list[URLPattern]:
        mounted = [("" if name == "home" else "w/<str:workspace>/", name) for name in SECTIONS]
        return [
            path(f"{prefix}{route.pattern}", self.admin_view(route.callback), name=route.name)
            for prefix, section in mounted
            for route in import_module(f"assay.screens.{section}.urls").urlpatterns
        ]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []


site = AssaySite()
