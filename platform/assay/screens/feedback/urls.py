from django.urls import path

from assay.screens.feedback.inbox import Inbox
from assay.screens.feedback.quality import QualityScreen
from assay.screens.feedback.trace import TraceFeedback, TraceGrades

urlpatterns = [
    path("feedback/", Inbox.as_view(), name="inbox"),
    path("feedback/quality/", QualityScreen.as_view(), name="quality"),
    path("traces/<int:trace>/feedback/", TraceFeedback.as_view(), name="trace_feedback"),
    path("traces/<int:trace>/grades/", TraceGrades.as_view(), name="trace_grades"),
]
