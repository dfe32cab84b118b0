"""A review's progress, and then its report."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.screens.base import WorkspaceScreen
from evals.runs.workers import any_worker_is_alive
from feedback.proposals.staleness import with_staleness
from feedback.reviews.starting import find_review, report_of
from workspaces.jobs.queue import stop_job
from workspaces.models import Job


class ReviewScreen(WorkspaceScreen):
    nav = "reviews"
    template = "screens/reviews/report.html"

    @cached_property
    def job(self) -> Job:
        return find_review(self.workspace, self.kwargs["job"])

    def page(self) -> dict[str, Any]:
        job, report = self.job, report_of(self.job)
        made = [each.id for each in report.proposals] if report else []
        return {
            "title": str(job),
            "job": job,
            "report": report,
            "proposals": with_staleness(
                self.workspace, self.workspace.proposals.filter(pk__in=made).for_lists()
            ),
            "has_no_worker": job.is_open and not any_worker_is_alive(),
        }

    def on_stop(self) -> HttpResponse:
        stop_job(self.job, by=self.user)
        return self.go(self.request.get_full_path())
