"""The Run history tab: its runs, its cases, and when the suite runs by itself."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay.core.clock import Clock
from assay.core.errors import InvalidInput
from assay.core.values import validated
from assay.web.forms import Seen, cleaned, number_in, outcome_in, search_in
from assay.web.screen import PAGE_SIZE, WorkspaceScreen
from evals.models.runs import OUTCOMES
from evals.runs.completion import find_run
from evals.runs.leases import any_worker_is_alive
from evals.runs.queries import list_runs, read_results, result_history, result_ids
from evals.runs.views.run import Summary
from workspaces.drafts.context import Kind
from workspaces.drafts.edits import edit_items
from workspaces.jobs.views import ScheduledScreen

CASES_IN_AN_EXPANDED_RUN = 25


class Runs(WorkspaceScreen):
    title = "Tests"
    nav = "runs"
    template = "evals/runs/runs.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(list_runs(self.workspace, self.version))
        return {
            "page": page,
            "summaries": [Summary(run) for run in page],
            "against": number_in(self.request.GET, "against"),
            "has_no_worker": not any_worker_is_alive() and any(run.is_running for run in page),
        }


class RunRow(WorkspaceScreen):
    """A running run's row asks for itself again."""

    nav = "runs"
    template = fragment = "evals/runs/parts/run_row.html"

    def page(self) -> dict[str, Any]:
        run = find_run(self.workspace, self.kwargs["run"])
        return {
            "run": run,
            "summary": Summary(run),
            "against": number_in(self.request.GET, "against"),
        }


class RunCases(WorkspaceScreen):
    """What a run's row expands to."""

    nav = "runs"
    template = fragment = "evals/runs/parts/expansion.html"

    def page(self) -> dict[str, Any]:
        run = find_run(self.workspace, self.kwargs["run"])
        ids = list(result_ids(run)[:CASES_IN_AN_EXPANDED_RUN])
        return {"run": run, "results": read_results(ids)}


class Results(WorkspaceScreen):
    title = "Tests"
    nav = "runs"
    template = "evals/runs/results.html"

    def page(self) -> dict[str, Any]:
        asked = self.request.GET
        outcome, search = outcome_in(asked), search_in(asked)
        history = result_history(
            self.workspace,
            size=PAGE_SIZE,
            version=self.version,
            outcome=outcome,
            search=search,
            older_than=number_in(asked, "older_than"),
            newer_than=number_in(asked, "newer_than"),
        )
        return {"history": history, "outcome": outcome, "search": search, "outcomes": OUTCOMES}


class ClockForm(forms.Form):
    today = forms.DateField(
        required=False,
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        help_text="The agent is told it, and CURRENT_DATE and now() give it in every test query. "
        "Empty follows the calendar.",
    )
    time_zone = forms.CharField(required=False, help_text="Such as Europe/Berlin.")
    seen = Seen()


class Timing(ScheduledScreen):
    title = "Tests"
    nav = "runs"
    template = "evals/runs/timing.html"
    schedule_kind = "scheduled_run"

    def clock_form(self) -> ClockForm:
        context = self.read_context()
        initial = dict(context.clock) | {"seen": context.digests.get(Kind.CLOCK, "")}
        return self.form(ClockForm, "clock", initial=initial)

    def page(self) -> dict[str, Any]:
        return {**self.schedule_part(), "form": self.clock_form()}

    def on_clock(self) -> HttpResponse:
        if self.version:
            raise InvalidInput("A saved version cannot be edited. Switch to the draft.")
        given = cleaned(self.clock_form())
        seen = {Kind.CLOCK.value: given.pop("seen")}
        clock = validated(Clock, given, what="The tests' date").as_json()
        edit_items(self.workspace, {Kind.CLOCK.value: clock or None}, seen=seen, by=self.user)
        return self.go(self.request.get_full_path(), "Saved to the draft.")
