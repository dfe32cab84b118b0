"""Who gave an account its access."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from workspaces.models.workspaces import Workspace


class Sponsorship(models.Model):
    """A deed after which the sponsor may be the person behind the account."""

    class Deed(models.TextChoices):
        ACCOUNT = "account", "made the account {}"
        PASSWORD = "password", "set the password of {}"
        TOKEN = "token", "issued a token of {}"
        ADMIN = "admin", "made {} an admin"

    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    sponsor = models.CharField(max_length=150)  # A name, so that it outlives their account.
    deed = models.CharField(max_length=8, choices=Deed)
    # Where the deed was to give a role in one workspace.
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, related_name="+")
    began_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)  # None while the sponsor knows a secret of it.

    def __str__(self) -> str:
        return f"{self.sponsor} {self.get_deed_display().format(self.account.username)}"
