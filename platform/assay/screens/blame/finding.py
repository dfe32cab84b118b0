"""A blame's progress, then its findings and the offer to revert."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.errors import InvalidInput
from assay.screens.base import WorkspaceScreen
from evals.blame import blaming
from evals.blame.values import BlameReport, Culprit
from evals.runs.workers import any_worker_is_alive
from workspaces.context.draft import read_draft_items
from workspaces.jobs.queue import stop_job
from workspaces.models import Job

FINDINGS_ON_A_PAGE = 20
# Each kind of finding's label and tone.
KINDS = {
    Culprit.EDIT: ("An edit", "bad"),
    Culprit.UNSTABLE: ("Unstable", "caution"),
    Culprit.DATA: ("The data", "caution"),
    Culprit.SCHEMA: ("The schema", "caution"),
    Culprit.MODEL: ("The model", "caution"),
    Culprit.EVALUATOR: ("The evaluator", "caution"),
    Culprit.NO_VERDICT: ("No verdict", "quiet"),
}


class BlameScreen(WorkspaceScreen):
    title = "Why did this break?"
    nav = "runs"
    template = "screens/blame/blame.html"

    @cached_property
    def job(self) -> Job:
        return blaming.find_blame(self.workspace, self.kwargs["job"])

    def page(self) -> dict[str, Any]:
        job, report = self.job, blaming.report_of(self.job)
        if report is None:
            return {"job": job, "has_no_worker": job.is_open and not any_worker_is_alive()}
        page = self.paginate([*report.regressions, *report.undecided], FINDINGS_ON_A_PAGE)
        return {
            "job": job,
            "report": report,
            "page": page,
            "findings": [(finding, *KINDS[finding.kind]) for finding in page],
            "causes": self._causes(report),
        }

    def on_stop(self) -> HttpResponse:
        stop_job(self.job, by=self.user)
        return self.go(self.request.get_full_path())

    def on_revert(self) -> HttpResponse:
        job, cause = self.job, self.request.POST.get("cause", "")
        if self.version:
            raise InvalidInput("A saved version cannot be edited. Switch to the draft.")
        blaming.revert_causes(job, [cause], by=self.user)
        return self.go(self.request.get_full_path(), f"Reverted {cause} in the draft.")

    def _causes(self, report: BlameReport) -> list[dict[str, Any]]:
        behind = {cause: blaming.changes_behind(report, cause) for cause in report.edits}
        names = [change.name for changes in behind.values() for change in changes]
        draft = read_draft_items(self.workspace, names).items
        return [
            {
                "name": cause,
                "changes": changes,
                "cases": len({each.key for each in report.regressions if cause in each.causes}),
                "is_reverted": all(draft.get(each.name) == each.before for each in changes),
                "stands": all(draft.get(each.name) == each.after for each in changes),
            }
            for cause, changes in behind.items()
            if changes
        ]
