from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "cases/",
        WorkspaceScreen.as_view(template="screens/base.html", title="cases", nav="cases"),
        name="cases",
    ),
    path(
        "cases/new/",
        WorkspaceScreen.as_view(template="screens/base.html", title="new_case", nav="new_case"),
        name="new_case",
    ),
    path(
        "case/<path:key>/",
        WorkspaceScreen.as_view(template="screens/base.html", title="case", nav="overview"),
        name="case",
    ),
]
