"""What the tabs of Settings share."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.web.screen import WorkspaceScreen
from evals.overview.views import getting_started
from workspaces.models import Role
from workspaces.settings.store import read_settings
from workspaces.settings.values import Settings


class SettingsScreen(WorkspaceScreen):
    """Its forms post through htmx and get only a message back.

    So a refused form keeps the secrets typed into it, though no response ever holds them.
    """

    title = "Settings"
    fragment = "web/parts/error.html"
    role_to_post = Role.ADMIN
    leads_on = False  # Whether it points to the next step of getting started.

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.workspace)

    def shell(self) -> dict[str, Any]:
        steps = getting_started(self) if self.leads_on else []
        upcoming = next((step for step in steps if step["is_next"] and step["url"]), None)
        is_elsewhere = upcoming and upcoming["guide"].route != self.nav
        return {**super().shell(), "next_step": upcoming if is_elsewhere else None}

    def saved(self, message: str = "Saved.") -> HttpResponse:
        return self.go(self.url(self.nav), message)
