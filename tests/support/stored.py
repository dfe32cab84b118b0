"""All that Assay has stored, to search for what must not be there."""

from django.apps import apps

from workspaces.encryption import decrypt
from workspaces.models import IdempotentCall


def tables_holding(text):
    stored = {model.__name__: list(model.objects.values()) for model in apps.get_models()}
    replies = IdempotentCall.objects.exclude(sealed_reply="")
    stored["replies"] = [decrypt(call.sealed_reply) for call in replies]
    return [name for name, rows in stored.items() if text.casefold() in str(rows).casefold()]
