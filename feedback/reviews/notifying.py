"""Tells a workspace's webhook and its people what a review found."""

from smtplib import SMTPException

from django.conf import settings
from django.core.mail import send_mail
from django.urls import reverse

from assay.client.models.reviews import ReviewReport
from evals.gate.webhook import queue_message
from feedback.proposals.changes import is_confidential
from feedback.reviews.policy import Policy
from workspaces.models import Job

LISTED = 5


def notify(job: Job, report: ReviewReport, policy: Policy) -> list[str]:
    """Returns why anyone was not told. A review with nothing to say tells no one."""
    has_news = any(each.last_seen_at >= job.created_at for each in report.problems)
    if not (has_news or report.proposals or report.follow_ups):
        return []
    faults = [
        _queue_webhook(job, report) if policy.notify_webhook else "",
        _send_email(job, report, policy) if policy.emails else "",
    ]
    return list(filter(None, faults))


def _queue_webhook(job: Job, report: ReviewReport) -> str:
    is_queued = queue_message(
        job.workspace,
        _message(job, report),
        event="review",
        status="finished",
        review=job.pk,
        problems=report.open_problems,
        proposals=[p.model_dump(include={"id", "recommended", "status"}) for p in report.proposals],
    )
    return "" if is_queued else "No webhook was called, because the workspace has none."


def _send_email(job: Job, report: ReviewReport, policy: Policy) -> str:
    if not settings.ASSAY_SENDS_EMAIL:
        return "No email was sent, because the server has no EMAIL_URL."
    subject = f"[Assay] {job.workspace.name}: {report.headline}"
    try:
        send_mail(subject, _message(job, report), None, policy.emails)
    except (SMTPException, OSError) as error:
        return f"The email could not be sent ({type(error).__name__})."
    return ""


def _message(job: Job, report: ReviewReport) -> str:
    workspace = job.workspace
    lines = [f"{job}. {report.headline}"]
    if not is_confidential(workspace):  # Titles quote questions and queries.
        lines += [f"- {each.title}" for each in report.problems[:LISTED]]
        lines += [f"Proposal {p.id}: {p.title}. {p.summary}" for p in report.proposals[:LISTED]]
    lines += [each.follow_up_detail for each in report.follow_ups[:LISTED]]
    page = reverse("admin:review", args=[workspace.name, job.pk])
    return "\n".join([*lines, f"Report: {settings.ASSAY_PUBLIC_URL}{page}"])
