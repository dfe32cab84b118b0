"""API tokens, the audit log, and who gave an account its access."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from workspaces.models.workspaces import Organization, Workspace


class Token(models.Model):
    class Scope(models.TextChoices):
        FULL = "full", "All that the account may do"
        HOST = "host", "Host application: ask, record traces, give user feedback"

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)  # The token itself is never stored.
    hint = models.CharField(max_length=12)  # Its first characters, to recognise it by.
    scope = models.CharField(max_length=4, choices=Scope, default=Scope.FULL)
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, related_name="tokens")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name or f"{self.hint}…"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class IdempotentCall(models.Model):
    """The reply to a call that started work, kept so that a repeat starts none."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField(null=True)  # None while the first call is under way.
    sealed_reply = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint("user", "key", name="one_call_for_a_key")]

    def __str__(self) -> str:
        return self.key


class AuditEntry(models.Model):
    organization = models.ForeignKey(Organization, models.CASCADE, related_name="audit_log")
    workspace = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="audit_log")
    actor = models.CharField(max_length=150)  # A name, so that it outlives the account.
    action = models.CharField(max_length=50)
    summary = models.TextField()
    details = models.JSONField(default=list)
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return f"{self.actor}: {self.summary}"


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
