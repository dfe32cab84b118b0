"""Release 0.1 let a pull overwrite the record of the last push, so that record is not all sure."""

from typing import Any

from django.db import migrations, models


def mark_what_a_pull_may_have_recorded(apps: Any, schema_editor: Any) -> None:
    for workspace in apps.get_model("workspaces", "Workspace").objects.all():
        pull = workspace.audit_log.filter(action="export.workspace").order_by("pk").last()
        if pull is None:
            continue
        edits = workspace.audit_log.filter(action__in=["draft.edited", "settings.changed"])
        removed = {
            detail.removeprefix("removed ")
            for details in edits.filter(pk__lt=pull.pk).values_list("details", flat=True)
            for detail in details
            if detail.startswith("removed ")
        }
        # Only a push can have recorded what was written after the last pull.
        later = workspace.draft_items.filter(edited_at__gt=pull.at)
        sure = dict(later.values_list("name", "item__digest"))
        workspace.synced = {
            name: digest if digest and sure.get(name) == digest else f"?{digest}"
            for name, digest in (dict.fromkeys(removed, "") | workspace.synced).items()
        }
        workspace.save(update_fields=["synced"])


class Migration(migrations.Migration):
    dependencies = [("workspaces", "0001_initial")]

    operations = [
        migrations.AddField("workspace", "synced_amendments", models.JSONField(default=dict)),
        migrations.AddField("workspace", "synced_revisions", models.JSONField(default=dict)),
        migrations.RunPython(mark_what_a_pull_may_have_recorded, migrations.RunPython.noop),
    ]
