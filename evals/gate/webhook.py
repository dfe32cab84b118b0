"""Sends messages to a workspace's webhook, signed, in a form that Slack takes."""

import hashlib
import hmac
import html
import json
import time
from datetime import timedelta

from django.utils import timezone

from evals.models import Notification, Run
from workspaces.models import Version, Workspace
from workspaces.settings.connections import Webhook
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
    queue_message(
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
        webhook = read_connections(message.workspace).webhook
        problem = _post(webhook, message) if webhook else "The webhook has been removed."
        stored = Notification.objects.filter(pk=message.pk)
        if problem:
            stored.update(problem=problem)
            problems.append(problem)
        else:
            stored.update(problem="", due_at=None, sent_at=timezone.now())
    return problems


def _post(webhook: Webhook, message: Notification) -> str:
    import httpx2  # Slow to import, and rarely needed.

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
