"""Starts reviews, by hand or early, and finds them. Two never overlap."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from assay.client.models.reviews import ReviewOptions, ReviewReport
from assay.errors import NotFound
from feedback.models import Feedback
from feedback.reviews.policy import read_policy
from workspaces.jobs.queue import enqueue_job
from workspaces.models import Job, Role, Workspace
from workspaces.people.access import Actor, require
from workspaces.schedules.firing import sole_job

KIND = "review"
EARLY = "(bad feedback)"  # Who started an early review. No account can have this name.
# Anyone can give feedback, so it must not be able to spend the cost cap again and again.
REST_BEFORE_EARLY = timedelta(hours=1)


def list_reviews(workspace: Workspace) -> QuerySet[Job]:
    return workspace.jobs.filter(kind=KIND)


def find_review(workspace: Workspace, number: int) -> Job:
    job = list_reviews(workspace).filter(pk=number).first()
    if job is None:
        raise NotFound(f"There is no review {number}.")
    return job


def report_of(job: Job | None) -> ReviewReport | None:
    return ReviewReport(**job.result) if job and job.result else None


def open_review(workspace: Workspace, options: ReviewOptions, *, by: Actor) -> tuple[Job, bool]:
    """A new review that is not yet queued, and True; or the one under way, and False."""
    require(by, Role.EDITOR, workspace, to="start a review")
    if options.max_cost_usd is not None:
        from feedback.reviews.budget import check_prices  # It loads the model client.

        if options.max_cost_usd > read_policy(workspace).max_cost_usd:
            require(by, Role.ADMIN, workspace, to="raise a review's cost cap")
        check_prices(workspace)
    return sole_job(workspace, KIND, options.as_json(), started_by=by.username)


def start_review(workspace: Workspace, options: ReviewOptions, *, by: Actor) -> Job:
    job, is_new = open_review(workspace, options, by=by)
    return enqueue_job(job) if is_new else job


def review_early_if_due(workspace: Workspace) -> None:
    enough, last = read_policy(workspace).early_after, list_reviews(workspace).first()
    if not enough or (last and last.created_at > timezone.now() - REST_BEFORE_EARLY):
        return
    bad = Feedback.objects.filter(trace__workspace=workspace, is_good=False)
    if last:
        bad = bad.filter(given_at__gt=last.created_at)
    if bad.order_by().values("trace").distinct()[:enough].count() == enough:
        with transaction.atomic():
            job, is_new = sole_job(workspace, KIND, {}, started_by=EARLY)
            if is_new:
                enqueue_job(job)
