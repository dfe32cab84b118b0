"""Answers a repeated call with its first reply, so that a retry starts no second piece of work."""

from collections.abc import Callable
from datetime import timedelta

from django.contrib.auth.models import User
from django.http import HttpResponseBase
from django.utils import timezone
from rest_framework.response import Response

from assay.core.errors import InvalidInput, Refused
from workspaces.encryption import decrypt, encrypt
from workspaces.models import IdempotentCall

HEADER = "Idempotency-Key"
KEPT_FOR = timedelta(hours=24)


def once(
    user: User,
    key: str,
    request_digest: str,
    perform: Callable[[], HttpResponseBase],
    *,
    keeps_reply: bool,
) -> HttpResponseBase:
    """A call that is refused has started nothing, so its key can be used again."""
    if len(key) > 255 or not key.isprintable():
        raise InvalidInput(f"An {HEADER} is up to 255 printable characters.")
    IdempotentCall.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
    call, is_first = IdempotentCall.objects.get_or_create(
        user=user, key=key, defaults={"request_digest": request_digest}
    )
    if not is_first:
        return _repeat(call, request_digest)
    try:
        response = perform()
    except BaseException:
        call.delete()
        raise
    if isinstance(response, Response):
        call.status = response.status_code
        call.sealed_reply = encrypt(response.data) if keeps_reply else ""
        call.save()
    elif not response.streaming:
        call.delete()  # A null reply: nothing was started.
    return response


def _repeat(call: IdempotentCall, request_digest: str) -> Response:
    if call.request_digest != request_digest:
        raise InvalidInput(f"This {HEADER} was used for another request.", code="key_reused")
    if call.status is None:
        raise Refused(
            f"The first call with this {HEADER} is under way, was streamed or was cut off.",
            code="in_progress",
        )
    if not call.sealed_reply:
        raise Refused(
            "That call was answered, and its workspace keeps no answers.", code="not_kept"
        )
    return Response(decrypt(call.sealed_reply), call.status, headers={"Idempotent-Replay": "true"})
