from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "evaluator/",
        WorkspaceScreen.as_view(template="screens/base.html", title="evaluator", nav="evaluator"),
        name="evaluator",
    ),
]
