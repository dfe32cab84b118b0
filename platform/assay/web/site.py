"""Assay's admin site. It registers no model: every page is a screen over the services."""

from typing import Any

from django.contrib.auth.views import LogoutView
from django.http import HttpRequest
from django.urls import URLPattern, path
from unfold.sites import UnfoldAdminSite

from assay.web.sign_in import FirstAccount, LogIn


class AssaySite(UnfoldAdminSite):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.screens: list[URLPattern] = []

    def get_urls(self) -> list[URLPattern]:
        return [
            path("setup/", FirstAccount.as_view(), name="setup"),
            path("login/", LogIn.as_view(), name="login"),
            path("logout/", LogoutView.as_view(next_page="admin:login"), name="logout"),
            path("search/", self.admin_view(self.search), name="search"),  # Unfold links to it.
            *self.screens,
        ]

    def add_screens(self, prefix: str, routes: list[URLPattern]) -> None:
        self.screens += [
            path(f"{prefix}{route.pattern}", self.admin_view(route.callback), name=route.name)
            for route in routes
        ]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []


site = AssaySite()
