"""One proposal: its diff, evidence and trial, and the decision on it."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404

from assay import limits
from assay.errors import InvalidInput
from assay.screens.base import WorkspaceScreen
from assay.screens.forms import LongText, cleaned
from evals.runs.workers import any_worker_is_alive
from feedback.proposals import deciding
from feedback.proposals.report import Effect, Report
from feedback.proposals.staleness import conflict_of, is_stale
from feedback.proposals.trials import start_trial
from workspaces.jobs.queue import stop_job

EVIDENCE_SHOWN = CASES_ON_A_PAGE = 20
# Each effect's label, and the state whose badge it wears.
EFFECTS = {
    Effect.BROKEN: ("Broken", "failed"),
    Effect.NO_VERDICT: ("No verdict", "error"),
    Effect.MEMORISED: ("Memorised", "changed"),
    Effect.FIXED: ("Fixed", "passed"),
    Effect.UNSTABLE: ("Unstable", "changed"),
    Effect.UNCHANGED: ("Unchanged", ""),
}


class DecisionForm(forms.Form):
    revision = forms.IntegerField()
    trial = forms.IntegerField(required=False)
    note = LongText(
        label="Why not?",
        help_text="It does not come back without new evidence.",
        rows=3,
        max_length=limits.NOTE_CHARACTERS,
        required=False,
    )


class OfProposal(WorkspaceScreen):
    nav = "proposals"

    def check_access(self) -> None:
        super().check_access()
        proposals = self.workspace.proposals.select_related("trial", "job")
        self.proposal = get_object_or_404(proposals, pk=self.kwargs["proposal"])
        self.address = self.url("proposal", self.proposal.pk, v=None)


class ProposalScreen(OfProposal):
    template = "screens/proposals/proposal.html"
    fragment = "screens/proposals/progress.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if self.is_htmx and not self.proposal.is_on_trial:
            return HttpResponse(headers={"HX-Refresh": "true"})
        return self.render()

    def page(self) -> dict[str, Any]:
        proposal = self.proposal
        progress = {
            "proposal": proposal,
            "has_no_worker": proposal.is_on_trial and not any_worker_is_alive(),
        }
        if self.is_htmx:
            return progress
        stale = is_stale(proposal)
        traces = proposal.traces.defer("steps", "rows").prefetch_related("feedback")
        ticked = self.request.POST.getlist("item") if self.action else None
        return progress | {
            "title": proposal.title,
            "changes": [(each, ticked is None or each.name in ticked) for each in proposal.diff],
            "is_stale": stale,
            "conflict": stale and conflict_of(proposal),
            "cautions": deciding.all_cautions(proposal),
            "can_decide": proposal.is_open and self.is_editor,
            "form": self._form(),
            "results": proposal.results.order_by("-pk")[:EVIDENCE_SHOWN],
            "traces": traces.order_by("-pk")[:EVIDENCE_SHOWN],
            "more_evidence": sum(
                max(0, each.count() - EVIDENCE_SHOWN) for each in (proposal.results, traces)
            ),
            "problems": proposal.problems.all(),
            **(self._trial(Report(**proposal.trial.report)) if proposal.trial else {}),
        }

    def on_accept(self, *, even_if_stale: bool = False) -> HttpResponse:
        seen = cleaned(self._form())
        deciding.accept(
            self.proposal,
            only=self.request.POST.getlist("item"),
            seen_revision=seen["revision"],
            seen_trial=seen["trial"],
            even_if_stale=even_if_stale,
            by=self.user,
        )
        if self.proposal.grader:
            return self.go(self.url("graders", v=None), "The grader is added.")
        return self.go(self.address, "It is in the draft. Save a version to ship it.")

    def on_accept_untried(self) -> HttpResponse:
        return self.on_accept(even_if_stale=True)

    def on_reject(self) -> HttpResponse:
        deciding.reject(self.proposal, note=cleaned(self._form())["note"], by=self.user)
        return self.go(self.url("proposals"), f"{self.proposal} is rejected.")

    def on_try(self) -> HttpResponse:
        start_trial(self.proposal, by=self.user)
        return self.go(self.address)

    def on_stop(self) -> HttpResponse:
        if self.proposal.job is None:
            raise InvalidInput("No trial is under way.")
        stop_job(self.proposal.job, by=self.user)
        return self.go(self.address)

    def _form(self) -> DecisionForm:
        return self.form(DecisionForm, "accept", "accept_untried", "reject")

    def _trial(self, report: Report) -> dict[str, Any]:
        order, counts = list(EFFECTS), report.counts
        cases = sorted(report.cases, key=lambda case: order.index(case.effect))
        steady = [c for c in cases if c.effect is Effect.UNCHANGED and c.after.always_passes]
        hidden = {(case.key, case.end_user) for case in steady if not case.is_new}
        page = self.paginate(
            [case for case in cases if (case.key, case.end_user) not in hidden], CASES_ON_A_PAGE
        )
        usual = (Effect.FIXED, Effect.BROKEN, Effect.UNCHANGED)
        shown = [*usual, *(each for each in EFFECTS if counts[each] and each not in usual)]
        return {
            "report": report,
            "counts": [(EFFECTS[effect][0], counts[effect]) for effect in shown],
            "page": page,
            "cases": [(case, *EFFECTS[case.effect]) for case in page],
            "passing": len(hidden),
        }
