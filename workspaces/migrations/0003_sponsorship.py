import re
from datetime import timedelta
from itertools import product
from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

DEEDS = {
    "staff.set": r"Made (?P<name>\S+) (?:(?P<admin>an admin)|staff)",
    "member.set": r"Made (?P<name>\S+) (?P<admin>admin)",
    "password.set": r"Set the password of (?P<name>\S+)",
    "token.issued": r"Issued .* of (?P<name>service:\S+)",
}


def read_the_audit_log(apps: Any, schema_editor: object) -> None:
    """It does not tell when people changed their own passwords, so none counts as changed."""
    accounts = {user.username: user for user in apps.get_model("auth", "User").objects.all()}
    sponsorships = apps.get_model("workspaces", "Sponsorship").objects
    entries = apps.get_model("workspaces", "AuditEntry").objects.filter(action__in=DEEDS)
    for entry in entries.exclude(actor="(command line)").order_by("pk"):
        said = re.fullmatch(DEEDS[entry.action], entry.summary)
        if not said or not (account := accounts.get(said["name"])):
            continue
        deeds = ["admin"] if said.groupdict().get("admin") else []
        if entry.action in ("password.set", "token.issued"):
            deeds.append(entry.action.partition(".")[0])
        if entry.action == "staff.set" and entry.at - account.date_joined < timedelta(seconds=5):
            deeds.append("account" if account.password.startswith("!") else "password")
        in_force = models.Q(ended_at=None) | models.Q(ended_at__gt=entry.at - timedelta(days=7))
        behind = sponsorships.filter(in_force, account__username=entry.actor)
        sponsors = {entry.actor, *behind.values_list("sponsor", flat=True)} - {account.username}
        for sponsor, deed in product(sorted(sponsors), deeds):
            sponsorships.create(
                account=account,
                sponsor=sponsor,
                deed=deed,
                workspace_id=entry.workspace_id if entry.action == "member.set" else None,
                began_at=entry.at,
                ended_at=None if deed in ("password", "token") else entry.at,
            )


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0002_merge_base"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Sponsorship",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sponsor", models.CharField(max_length=150)),
                (
                    "deed",
                    models.CharField(
                        choices=[
                            ("account", "made the account {}"),
                            ("password", "set the password of {}"),
                            ("token", "issued a token of {}"),
                            ("admin", "made {} an admin"),
                        ],
                        max_length=8,
                    ),
                ),
                ("began_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
        ),
        migrations.RunPython(read_the_audit_log, migrations.RunPython.noop),
    ]
