"""What the latest audit found, its schedule, and the button that starts another."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay.screens.cases.forms import AsUser
from assay.screens.forms import cleaned
from assay.screens.schedules import ScheduledScreen
from assay.values import validated
from evals.audit import browsing, findings
from evals.audit.auditing import start_audit
from evals.audit.values import AuditOptions
from evals.runs.workers import any_worker_is_alive
from workspaces.jobs.queue import enqueue_job, stop_job
from workspaces.models import Job

CASES_ON_A_PAGE = 25


class AuditScreen(ScheduledScreen):
    title = "Audit"
    nav = "audit"
    template = "screens/suite_audit/suite.html"
    fragment = "screens/suite_audit/progress.html"
    schedule_kind = findings.KIND

    def page(self) -> dict[str, Any]:
        newest = findings.list_audits(self.workspace).defer("result").first()
        progress = {
            "newest": newest,
            "has_no_worker": newest and newest.is_open and not any_worker_is_alive(),
        }
        if self.is_htmx:
            return progress
        finished = findings.finished_audits(self.workspace)
        job, tried = finished.first(), finished.filter(arguments__evaluator=True).first()
        return {
            **progress,
            **self.schedule_part(),
            **(self._findings(job) if job else {}),
            "start": self._start_form(),
            "evaluator_job": tried,
            "evaluator": tried and tried.result["evaluator"],
        }

    def render_part(self, template: str, values: dict[str, Any]) -> HttpResponse:
        response = super().render_part(template, values)
        if self.is_htmx and not (values["newest"] and values["newest"].is_open):
            response["HX-Refresh"] = "true"
        return response

    def on_start(self) -> HttpResponse:
        given = {"user": cleaned(self._start_form())["user"] or None}
        options = validated(AuditOptions, given, what="The options")
        enqueue_job(start_audit(self.workspace, options, by=self.user))
        return self.go(self.url("audit"))

    def on_stop(self) -> HttpResponse:
        for job in findings.list_audits(self.workspace).filter(status__in=Job.OPEN):
            stop_job(job, by=self.user)
        return self.go(self.url("audit"))

    def _start_form(self) -> forms.Form:
        form = self.form(forms.Form, "start")
        form.fields["user"] = AsUser(self.workspace, "Examine the rows of")
        return form

    def _findings(self, job: Job) -> dict[str, Any]:
        counts = browsing.cases_by_kind(job)
        kind = next((each for each in counts if each == self.request.GET.get("kind")), None)
        page = self.paginate(browsing.flawed_keys(job, kind), CASES_ON_A_PAGE)
        return {
            "job": job,
            "summary": job.result,
            "counts": counts,
            "kind": kind,
            "page": page,
            "flawed": browsing.flawed_cases(job, list(page), kind),
        }
