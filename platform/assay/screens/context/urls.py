from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "prompt/",
        WorkspaceScreen.as_view(template="screens/base.html", title="prompt", nav="prompt"),
        name="prompt",
    ),
    path(
        "skills/",
        WorkspaceScreen.as_view(template="screens/base.html", title="skills", nav="skills"),
        name="skills",
    ),
    path(
        "catalog/",
        WorkspaceScreen.as_view(template="screens/base.html", title="catalog", nav="catalog"),
        name="catalog",
    ),
    path(
        "row-security/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="row_security", nav="row_security"
        ),
        name="row_security",
    ),
    path(
        "end-users/",
        WorkspaceScreen.as_view(template="screens/base.html", title="end_users", nav="end_users"),
        name="end_users",
    ),
]
