"""`probe` and `strict` have new defaults, so what was frozen under the old ones has to say so.

Drafts are left as they are, and follow the new defaults.
"""

import hashlib
import json
from typing import Any

from django.db import migrations

EVALUATOR = "evaluator"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def with_old_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    lenient = {"strict": False} if settings["kind"] == "model" else {}
    return {"probe": "mark", **lenient, **settings}


def write_old_default(apps: Any, schema_editor: object) -> None:
    items = apps.get_model("workspaces", "Item").objects
    snapshots = apps.get_model("workspaces", "Snapshot").objects
    runs = apps.get_model("evals", "Run").objects

    evaluators = dict(items.filter(name=EVALUATOR).values_list("pk", "content"))
    for pk in list(snapshots.values_list("pk", flat=True)):
        snapshot = snapshots.get(pk=pk)
        old = next((each for each in snapshot.item_ids if each in evaluators), None)
        settings = evaluators.get(old, {"kind": "execution"})
        content = with_old_defaults(settings)
        if content == settings:
            continue
        new, _ = items.get_or_create(
            workspace_id=snapshot.workspace_id,
            digest=digest([EVALUATOR, content]),
            defaults={"name": EVALUATOR, "content": content},
        )
        ids = [new.pk if each == old else each for each in snapshot.item_ids]
        snapshot.item_ids = ids if old else [*ids, new.pk]
        snapshot.contents = digest(sorted(snapshot.item_ids))
        # One that named no evaluator can now equal one that did, and a digest is unique.
        if not snapshots.filter(digest=digest(snapshot.item_ids)).exists():
            snapshot.digest = digest(snapshot.item_ids)
        snapshot.save()

    for pk, settings in list(runs.values_list("pk", "evaluator")):
        runs.filter(pk=pk).update(evaluator=with_old_defaults(settings))


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0004_needs_review"),
        ("workspaces", "0004_version_coverage"),
    ]

    operations = [migrations.RunPython(write_old_default, migrations.RunPython.noop)]
