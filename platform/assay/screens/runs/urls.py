from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "runs/",
        WorkspaceScreen.as_view(template="screens/base.html", title="runs", nav="runs"),
        name="runs",
    ),
    path(
        "runs/<int:run>/",
        WorkspaceScreen.as_view(template="screens/base.html", title="run", nav="overview"),
        name="run",
    ),
    path(
        "results/<int:result>/",
        WorkspaceScreen.as_view(template="screens/base.html", title="result", nav="overview"),
        name="result",
    ),
]
