from django.urls import path

from assay.screens.chat.history import ChatHistory
from assay.screens.chat.playground import Playground
from assay.screens.chat.trace import TraceScreen

urlpatterns = [
    path("playground/", Playground.as_view(), name="playground"),
    path("playground/<uuid:conversation>/", Playground.as_view(), name="conversation"),
    path("chats/", ChatHistory.as_view(), name="chat_history"),
    path("traces/<int:trace>/", TraceScreen.as_view(), name="trace"),
]
