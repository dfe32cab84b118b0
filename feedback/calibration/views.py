"""The Evaluator tab's other views: the queue of disagreements, the labels, and the replays."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.core.errors import InvalidInput
from assay.web.screen import WorkspaceScreen
from evals.runs.leases import any_worker_is_alive
from evals.runs.queries import read_results
from feedback.calibration.agreement import RESULTS_SEARCHED, agreement_report, disagreement_queue
from feedback.calibration.labels import MISTAKES, list_labels
from feedback.calibration.replay import adopt_replay, find_replay, list_replays, replayed_rows
from workspaces.drafts.context import Kind
from workspaces.drafts.diff import diff
from workspaces.drafts.services import read_draft_items
from workspaces.jobs.queue import stop_job
from workspaces.models import Job

# What a replay can do to a labelled result, the worst first.
CHANGES = {
    "now_wrong": ("Now wrong", "bad"),
    "no_verdict": ("No verdict", "caution"),
    "now_right": ("Now right", "good"),
    "still_wrong": ("Still wrong", "quiet"),
    "still_right": ("Still right", "quiet"),
}


class _TrustScreen(WorkspaceScreen):
    title = "Tests"
    nav = "evaluator"


class Disagreements(_TrustScreen):
    template = "feedback/calibration/disagreements.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(disagreement_queue(self.workspace))
        return {"page": page, "results": read_results(list(page)), "searched": RESULTS_SEARCHED}


class Labels(_TrustScreen):
    template = "feedback/calibration/labels.html"

    def page(self) -> dict[str, Any]:
        mistake = self.request.GET.get("show", "")
        mistake = mistake if mistake in MISTAKES else ""
        page = self.paginate(list_labels(self.workspace, mistake=mistake))
        results = read_results([label.result_id for label in page])
        return {
            "page": page,
            "rows": list(zip(page, results, strict=True)),
            "mistake": mistake,
            "calibration": agreement_report(self.workspace),
        }


class Replays(_TrustScreen):
    template = "feedback/calibration/replays.html"

    def page(self) -> dict[str, Any]:
        return {"page": self.paginate(list_replays(self.workspace))}


class Replay(_TrustScreen):
    template = "feedback/calibration/replay.html"

    @cached_property
    def job(self) -> Job:
        return find_replay(self.workspace, self.kwargs["job"])

    def page(self) -> dict[str, Any]:
        job, name = self.job, Kind.EVALUATOR.value
        draft = read_draft_items(self.workspace, [name])
        rows = sorted(replayed_rows(job), key=lambda row: list(CHANGES).index(row.change))
        page = self.paginate(rows)
        results = {each.pk: each for each in read_results([row.result for row in page])}
        changes = [row.change for row in rows]
        return {
            "title": str(job),
            "job": job,
            "page": page,
            "rows": [
                (row, results[row.result], *CHANGES[row.change])
                for row in page
                if row.result in results
            ],
            "counts": [(changes.count(key), *CHANGES[key]) for key in CHANGES if key in changes],
            "changes": diff({name: draft.evaluator.as_json()}, {name: job.arguments["settings"]}),
            "seen": draft.digests.get(name, ""),
            "has_no_worker": job.is_open and not any_worker_is_alive(),
        }

    def on_stop(self) -> HttpResponse:
        stop_job(self.job, by=self.user)
        return self.go(self.request.get_full_path())

    def on_adopt(self) -> HttpResponse:
        if self.version:
            raise InvalidInput("A saved version cannot be edited. Switch to the draft.")
        adopt_replay(self.job, seen=self.request.POST.get("seen", ""), by=self.user)
        return self.go(self.url("evaluator"), "Saved to the draft.")
