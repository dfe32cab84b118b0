"""A person's chats with the Builder."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from feedback.models.proposals import Proposal
from workspaces.models import Job, Workspace


class BuilderChat(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="builder_chats")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    title = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title


class BuilderTurn(models.Model):
    """One message, and all that came of it. Its job says whether it is still going."""

    chat = models.ForeignKey(BuilderChat, models.CASCADE, related_name="turns")
    job = models.OneToOneField(Job, models.CASCADE, related_name="builder_turn")
    message = models.TextField()
    max_steps = models.PositiveSmallIntegerField()
    max_cost_usd = models.FloatField(null=True)

    reply = models.TextField(blank=True)
    actions = models.JSONField(default=list)  # For the person. They hold rows and errors.
    proposals = models.ManyToManyField(Proposal, related_name="builder_turns")
    may_quote_rows = models.BooleanField(default=False)  # Its model was allowed to see some.
    steps_used = models.PositiveSmallIntegerField(default=0)
    known_cost_usd = models.FloatField(default=0)
    has_unknown_cost = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.message

    @property
    def cost_usd(self) -> float | None:
        return None if self.has_unknown_cost else self.known_cost_usd
