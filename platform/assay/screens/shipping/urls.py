from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "versions/",
        WorkspaceScreen.as_view(template="screens/base.html", title="versions", nav="versions"),
        name="versions",
    ),
    path(
        "versions/save/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="save_version", nav="save_version"
        ),
        name="save_version",
    ),
    path(
        "versions/<int:number>/",
        WorkspaceScreen.as_view(template="screens/base.html", title="version", nav="overview"),
        name="version",
    ),
    path(
        "environments/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="environments", nav="environments"
        ),
        name="environments",
    ),
]
