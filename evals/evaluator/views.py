"""The Evaluator tab: its settings, a trial of them on a past result, and re-grading."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.core.errors import InvalidInput
from assay.web.forms import number_in
from assay.web.screen import WorkspaceScreen
from evals.evaluator.forms import EvaluatorForm
from evals.evaluator.rubric import DEFAULT_RUBRIC
from evals.execution.regrade_preview import try_settings
from evals.models import Result, Run
from evals.models.runs import PENDING
from evals.runs.completion import find_run
from evals.runs.queries import find_result, list_runs, read_results, result_ids
from evals.runs.queue import enqueue
from evals.runs.regrade import regrade_run
from feedback.calibration.agreement import agreement_report, disagreement_queue
from feedback.calibration.replay import LABELS_REPLAYED, start_replay
from workspaces.drafts.context import Context, Kind
from workspaces.drafts.diff import diff
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.drafts.services import EditConflict, edit_draft
from workspaces.runtime.providers import workspace_model
from workspaces.settings.store import read_connections
from workspaces.traces.store import dollars

RUNS_OFFERED = 20
RESULTS_OFFERED = 50


class EvaluatorScreen(WorkspaceScreen):
    title = "Tests"
    nav = "evaluator"
    template = "evals/evaluator/evaluator.html"
    fragment = "evals/evaluator/trial.html"

    @cached_property
    def context(self) -> Context:
        return self.read_context()

    @cached_property
    def settings_form(self) -> EvaluatorForm:
        connections = read_connections(self.workspace)
        frozen = self.context.models.evaluator if not self.context.evaluator.model else None
        default = frozen or workspace_model(self.context, connections)
        return self.form(
            EvaluatorForm,
            "save",
            "preview",
            "try",
            "replay",
            saved=self.context.evaluator,
            seen=self.context.digests.get(Kind.EVALUATOR, ""),
            providers=connections.providers,
            default_model=default.name if default else "",
            confidential=self.workspace.organization.confidential,
        )

    def page(self) -> dict[str, Any]:
        if self.is_htmx:
            return {}
        page = {
            "form": self.settings_form,
            "default_rubric": DEFAULT_RUBRIC,
            "calibration": agreement_report(self.workspace),
            "queued": len(disagreement_queue(self.workspace)),
            "labels_replayed": LABELS_REPLAYED,
        }
        return page | self._past() if self.edits_draft else page

    def on_save(self) -> HttpResponse | None:
        form = self.settings_form
        if self.version:
            raise InvalidInput("A saved version cannot be edited. Switch to the draft.")
        if not form.is_valid():
            return None
        edited = {Kind.EVALUATOR.value: form.settings().as_json()}
        seen = {Kind.EVALUATOR.value: form.cleaned_data["seen"]}
        try:
            edit_draft(self.workspace, edited, seen=seen, by=self.user)
        except EditConflict:
            self._offer_to_overwrite(edited)
            raise
        return self.go(self.request.get_full_path(), "Saved to the draft.")

    def on_preview(self) -> HttpResponse:
        return self._trial(send=False)

    def on_try(self) -> HttpResponse:
        return self._trial(send=True)

    def on_replay(self) -> HttpResponse:
        job = start_replay(self.workspace, self._unsaved_settings(), by=self.user)
        return self.go(self.url("replay", job.pk))

    def on_regrade(self) -> HttpResponse:
        run = find_run(self.workspace, self._posted_id("run"))
        regrade = regrade_run(run, by=self.user)
        enqueue(regrade)
        return self.go(self.url("run", regrade.pk))

    def _offer_to_overwrite(self, edited: dict[str, Any]) -> None:
        """Shows what a second save would replace, and lets that one through."""
        self.conflict = diff({Kind.EVALUATOR.value: self.context.evaluator.as_json()}, edited)
        posted = self.request.POST.copy()
        posted["seen"] = self.context.digests.get(Kind.EVALUATOR, "")
        self.settings_form.data = posted

    def _unsaved_settings(self) -> EvaluatorSettings:
        form = self.settings_form
        if not form.is_valid():
            faults = (f"{field.label}: {fault}" for field in form for fault in field.errors)
            raise InvalidInput("\n".join(faults))
        return form.settings()

    def _trial(self, *, send: bool) -> HttpResponse:
        settings = self._unsaved_settings()
        result = find_result(self.workspace, self._posted_id("result"))
        trial = try_settings(result, settings, send=send, by=self.user)
        cost = dollars(trial.verdict.usage) if trial.verdict else 0
        return self.render_part(self.fragment, {"trial": trial, "result": result, "cost": cost})

    def _posted_id(self, name: str) -> int:
        chosen = number_in(self.request.POST, name)
        if chosen is None:
            raise InvalidInput(f"Choose a {name}.")
        return chosen

    def _past(self) -> dict[str, Any]:
        runs = list(list_runs(self.workspace).exclude(status=Run.Status.RUNNING)[:RUNS_OFFERED])
        ids = result_ids(runs[0]).exclude(outcome=PENDING)[:RESULTS_OFFERED] if runs else []
        results: list[Result] = read_results(list(ids))
        if (asked_for := number_in(self.request.GET, "result")) is not None:
            first = find_result(self.workspace, asked_for)
            results = [first, *(result for result in results if result != first)]
        return {"runs": runs, "results": results}
