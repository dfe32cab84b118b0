"""Sends messages to a workspace's webhook, signed, in a form that Slack takes."""

import hashlib
import hmac
import html
import json
import time
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from evals.models import Notification, Run
from workspaces.models import Role, Version, Workspace
from workspaces.settings.store import read_connections

TIMEOUT_SECONDS = 5
RETRY_AFTER = [timedelta(seconds=seconds) for seconds in (30, 120, 600, 3600)]


def announce(
    version: Version,
    summary: str,
    *,
    event: str,
    status: str,
    run: Run | None,
    environment: str | None = None,
) -> None:
    """Only queues the message, since this is called inside the decision's transaction."""
    send = alert if event == "emergency" else queue_message
    send(
        Workspace.objects.get(pk=version.workspace_id),
        summary,
        event=event,
        status=status,
        version=version.number,
        environment=environment,
        run=run.pk if run else None,
    )


def queue_message(workspace: Workspace, summary: str, **facts: object) -> bool:
    """False where the workspace has no webhook."""
    if read_connections(workspace).webhook is None:
        return False
    # Slack reads <, > and & as markup.
    text = html.escape(f"{workspace.name}: {summary}", quote=False)
    workspace.notifications.create(payload={"text": text, "workspace": workspace.name, **facts})
    return True


def alert(workspace: Workspace, summary: str, **facts: object) -> None:
    """To the webhook, and by mail to each admin whose account has an address."""
    queue_message(workspace, summary, **facts)
    admins = Q(is_admin=True) | Q(memberships__workspace=workspace, memberships__role=Role.ADMIN)
    staff = workspace.organization.staff.filter(admins, user__is_active=True).exclude(
        user__email=""
    )
    if settings.ASSAY_SENDS_EMAIL and (emails := set(staff.values_list("user__email", flat=True))):
        payload = {"text": f"{workspace.name}: {summary}", **facts}
        workspace.notifications.create(payload=payload, emails=sorted(emails))


def send_due(workspace: Workspace | None = None) -> list[str]:
    """Sends the messages that are waiting, and returns why any failed."""
    waiting = workspace.notifications.all() if workspace else Notification.objects.all()
    problems = []
    for message in waiting.filter(due_at__lte=timezone.now()).order_by("pk"):
        # Taking the try first keeps two senders from both making it.
        this_try = Notification.objects.filter(pk=message.pk, tries=message.tries)
        is_last = message.tries >= len(RETRY_AFTER)
        next_try = None if is_last else timezone.now() + RETRY_AFTER[message.tries]
        if not this_try.update(tries=message.tries + 1, due_at=next_try):
            continue
        problem = _mail(message) if message.emails else _post(message)
        stored = Notification.objects.filter(pk=message.pk)
        if problem:
            stored.update(problem=problem)
            problems.append(problem)
        else:
            stored.update(problem="", due_at=None, sent_at=timezone.now())
    return problems


def _mail(message: Notification) -> str:
    from django.core.mail import send_mail  # Slow to import, and rarely needed.

    text = message.payload["text"]
    try:
        send_mail(f"[Assay] {' '.join(text.split())[:100]}", text, None, message.emails)
    except OSError as error:
        return f"The email could not be sent ({type(error).__name__})."
    return ""


def _post(message: Notification) -> str:
    import httpx2  # Likewise.

    if (webhook := read_connections(message.workspace).webhook) is None:
        return "The webhook has been removed."
    body, timestamp = json.dumps(message.payload).encode(), str(int(time.time()))
    signature = hmac.new(webhook.secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256)
    headers = {
        "Content-Type": "application/json",
        "X-Assay-Delivery": str(message.pk),
        "X-Assay-Timestamp": timestamp,
        "X-Assay-Signature": f"sha256={signature.hexdigest()}",
    }
    try:
        with httpx2.stream(
            "POST", webhook.url, content=body, headers=headers, timeout=TIMEOUT_SECONDS
        ) as response:
            return "" if response.is_success else f"The webhook answered {response.status_code}."
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # Not the error's text, which may hold the URL.
        return f"The webhook could not be reached ({type(error).__name__})."
