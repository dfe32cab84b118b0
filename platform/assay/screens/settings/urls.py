from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "settings/warehouse/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="warehouse_settings", nav="warehouse_settings"
        ),
        name="warehouse_settings",
    ),
    path(
        "settings/agent/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="agent_settings", nav="agent_settings"
        ),
        name="agent_settings",
    ),
    path(
        "settings/models/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="model_settings", nav="model_settings"
        ),
        name="model_settings",
    ),
    path(
        "settings/members/",
        WorkspaceScreen.as_view(template="screens/base.html", title="members", nav="members"),
        name="members",
    ),
    path(
        "settings/ci/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="ci_settings", nav="ci_settings"
        ),
        name="ci_settings",
    ),
    path(
        "settings/audit-log/",
        WorkspaceScreen.as_view(template="screens/base.html", title="audit_log", nav="audit_log"),
        name="audit_log",
    ),
]
