"""One suite on several models or agent addresses."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay.client.models.runs import Contest
from assay.errors import InvalidInput
from assay.screens.base import WorkspaceScreen
from assay.screens.forms import Lines, cleaned
from assay.values import validated
from evals.runs.contrast import find_runs, side_by_side
from evals.runs.requests import request_contest
from evals.runs.tasks import enqueue
from evals.runs.workers import any_worker_is_alive

DISAGREEMENTS_SHOWN = 100


class ContestForm(forms.Form):
    models = Lines(rows=3, required=False, help_text="For the built-in agent. One on each line.")
    agent_urls = Lines(label="Agent addresses", rows=2, required=False, help_text="Likewise.")
    max_cost_usd = forms.FloatField(label="Cost cap for each, in dollars", required=False)


class SideBySide(WorkspaceScreen):
    title = "Tests"
    nav = "runs"
    template = "screens/runs/side_by_side.html"
    fragment = "screens/runs/parts/contenders.html"

    def page(self) -> dict[str, Any]:
        page: dict[str, Any] = {"form": self.form(ContestForm)}
        if listed := self.request.GET.get("runs"):
            try:
                page |= side_by_side(find_runs(self.workspace, listed))
            except InvalidInput as error:
                return page | {"error": error.message}
            page["is_running"] = any(run["status"] == "running" for run in page["runs"])
            page["has_no_worker"] = page["is_running"] and not any_worker_is_alive()
            page["shown"] = page["disagreements"][:DISAGREEMENTS_SHOWN]
        return page

    def on_submit(self) -> HttpResponse:
        given = cleaned(self.form(ContestForm)) | {"against": self.version and self.version.number}
        runs = request_contest(self.workspace, validated(Contest, given, what="It"), by=self.user)
        for run in runs:
            enqueue(run)
        return self.go(self.url("side_by_side", runs=",".join(str(run.pk) for run in runs)))
