"""Starts and finds reviews, and sets what they may spend and do. Two never overlap."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import field_validator

from assay.core.errors import NotFound
from assay.schemas.reviews import ReviewOptions, ReviewReport, ReviewSettings
from feedback.models import Feedback, ReviewPolicy
from workspaces.accounts import audit_log
from workspaces.accounts.access import Actor, require
from workspaces.jobs.queue import enqueue_job
from workspaces.jobs.schedules import sole_job
from workspaces.models import Job, Role, Workspace

KIND = "review"
EARLY = "(bad feedback)"  # Who started an early review. No account can have this name.
# Anyone can give feedback, so it must not be able to spend the cost cap again and again.
REST_BEFORE_EARLY = timedelta(hours=1)


class Policy(ReviewSettings):
    @field_validator("emails")
    @classmethod
    def _are_addresses(cls, emails: tuple[str, ...]) -> tuple[str, ...]:
        for email in emails:
            try:
                validate_email(email)
            except ValidationError:
                raise ValueError(f"'{email[:100]}' is not an email address") from None
        return emails


def read_policy(workspace: Workspace) -> Policy:
    stored = ReviewPolicy.objects.filter(workspace=workspace).first()
    return Policy(**stored.content) if stored else Policy()


@transaction.atomic
def set_policy(workspace: Workspace, policy: Policy, *, by: Actor) -> Policy:
    require(by, Role.ADMIN, workspace.locked(), to="change the settings of reviews")
    before = read_policy(workspace)
    if changed := [f"{name}: {value}" for name, value in policy if value != getattr(before, name)]:
        content = {"content": policy.as_json()}
        ReviewPolicy.objects.update_or_create(workspace=workspace, defaults=content)
        summary = "Changed the settings of reviews"
        audit_log.record(workspace, by.username, "reviews.changed", summary, changed)
    return policy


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
