from django.urls import path

from assay.screens.base import WorkspaceScreen

urlpatterns = [
    path(
        "playground/",
        WorkspaceScreen.as_view(template="screens/base.html", title="playground", nav="playground"),
        name="playground",
    ),
    path(
        "chats/",
        WorkspaceScreen.as_view(
            template="screens/base.html", title="chat_history", nav="chat_history"
        ),
        name="chat_history",
    ),
    path(
        "traces/<int:trace>/",
        WorkspaceScreen.as_view(template="screens/base.html", title="trace", nav="overview"),
        name="trace",
    ),
]
