"""API routes for privacy settings and erasure."""

from django.urls import path
from pydantic import Field

from assay.schemas.base import Label, Reply, Request
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from feedback.retention import erase
from workspaces.models import Role
from workspaces.settings.services import privacy_of, save_privacy
from workspaces.settings.store import read_settings


class Privacy(Request):
    """In a change, what is left out stays."""

    store_values: bool = True
    masked_columns: list[str] = []
    keep_traces_days: int | None = Field(default=None, description="Null keeps them all.")
    keep_rows_days: int | None = None


class Erasure(Request):
    """One of the two."""

    user: Label = ""
    tenant: Label = ""


class Erased(Reply):
    traces: int
    feedback: int


class PrivacyRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Privacy:
        """Read what is stored, and for how long."""
        return Privacy(**privacy_of(read_settings(self.workspace)))

    @operation(Role.ADMIN)
    def patch(self, body: Privacy) -> Privacy:
        """Change what is stored from now on, and for how long."""
        save_privacy(self.workspace, body.model_dump(exclude_unset=True), by=self.by)
        return Privacy(**privacy_of(read_settings(self.workspace)))


class ErasureRoute(WorkspaceEndpoint):
    @operation(Role.ADMIN)
    def post(self, body: Erasure) -> Erased:
        """Erase one end user's or one tenant's traces and feedback."""
        return Erased(**erase(self.workspace, user=body.user, tenant=body.tenant, by=self.by))


TAG = "Privacy"
urlpatterns = [
    path("workspaces/<str:workspace>/settings/privacy/", PrivacyRoute.as_view()),
    path("workspaces/<str:workspace>/erasures/", ErasureRoute.as_view()),
]
