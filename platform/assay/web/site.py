"""Assay's admin site. It serves the screens, and of each registered model only the list."""

from typing import Any

from django.contrib.auth.views import LogoutView
from django.db.models import Model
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
            *(
                path(
                    f"{model._meta.app_label}/{model._meta.model_name}/",
                    self.admin_view(model_admin.changelist_view),
                    name=_list_route(model),
                )
                for model, model_admin in self._registry.items()
            ),
        ]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        lists = [
            {"route": _list_route(model), "icon": each.icon, "label": each.title}
            for model, each in self._registry.items()
        ]
        return {**super().each_context(request), "lists": lists}

    def add_screens(self, prefix: str, routes: list[URLPattern]) -> None:
        self.screens += [
            path(f"{prefix}{route.pattern}", self.admin_view(route.callback), name=route.name)
            for route in routes
        ]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        return []


def _list_route(model: type[Model]) -> str:
    return f"{model._meta.app_label}_{model._meta.model_name}_changelist"


site = AssaySite()
