"""What an audit of the evaluator would cost, and the button that starts it."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay import limits
from assay.errors import AssayError
from assay.screens.base import WorkspaceScreen
from assay.screens.forms import cleaned
from evals.audit.auditing import estimate_audit, start_audit
from evals.audit.values import AuditOptions
from workspaces.jobs.queue import enqueue_job
from workspaces.models import Role


class SampleForm(forms.Form):
    sample = forms.IntegerField(label="Cases", min_value=1, max_value=limits.AUDIT_SAMPLE_CASES)


class CapForm(forms.Form):
    max_cost_usd = forms.FloatField(label="Stop at (US$)", required=False)


class NewEvaluatorAudit(WorkspaceScreen):
    title = "Audit the evaluator"
    nav = "audit"
    template = "screens/suite_audit/new.html"
    role_to_see = Role.EDITOR

    def page(self) -> dict[str, Any]:
        page = {"scope": self._scope(), "cap": self.form(CapForm)}
        try:
            return {
                **page,
                "estimate": estimate_audit(self.workspace, self._options(), by=self.user),
            }
        except AssayError as error:
            self.error = error.message
            return page

    def on_submit(self) -> HttpResponse:
        options = self._options().but(**cleaned(self.form(CapForm)))
        enqueue_job(start_audit(self.workspace, options, by=self.user))
        return self.go(self.url("audit"))

    def _scope(self) -> SampleForm:
        return SampleForm({"sample": self.request.GET.get("sample", AuditOptions().sample)})

    def _options(self) -> AuditOptions:
        return AuditOptions(evaluator=True, **cleaned(self._scope()))
