"""All that Assay has stored, to search for what must not be there."""

import re
from itertools import compress

from django.apps import apps
from django.db import connection

from workspaces.encryption import decrypt
from workspaces.models import IdempotentCall

# What is encrypted, and a password that no one has. Either can spell a short name by chance.
_RANDOM = re.compile(r"'(?:gAAAAA[\w=-]+|![A-Za-z0-9]{40})'")


def _models_with_rows():
    models = list(apps.get_models())
    checks = ", ".join(f"EXISTS (SELECT 1 FROM {model._meta.db_table})" for model in models)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {checks}")
        return list(compress(models, cursor.fetchone()))


def tables_holding(text):
    stored = {model.__name__: list(model.objects.values()) for model in _models_with_rows()}
    replies = IdempotentCall.objects.exclude(sealed_reply="")
    stored["replies"] = [decrypt(call.sealed_reply) for call in replies]
    texts = {name: _RANDOM.sub("", str(rows)).casefold() for name, rows in stored.items()}
    return [name for name, held in texts.items() if text.casefold() in held]
