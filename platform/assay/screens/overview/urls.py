from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "",
        WorkspaceScreen.as_view(template="screens/base.html", title="overview", nav="overview"),
        name="overview",
    ),
]
