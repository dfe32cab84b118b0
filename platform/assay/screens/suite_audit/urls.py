from django.urls import path

from assay.screens.suite_audit.evaluator import NewEvaluatorAudit
from assay.screens.suite_audit.suite import AuditScreen

urlpatterns = [
    path("audit/", AuditScreen.as_view(), name="audit"),
    path("audit/evaluator/", NewEvaluatorAudit.as_view(), name="audit_evaluator"),
]
