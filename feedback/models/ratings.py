"""What people say of traces and of verdicts."""

from django.db import models
from django.utils import timezone

from evals.models import Result
from workspaces.models import Trace


class Feedback(models.Model):
    """One person's rating and note, on a trace or on one of its steps."""

    class Source(models.TextChoices):
        ADMIN = "admin", "Staff"
        USER = "user", "End user"

    WHOLE_TRACE = ""

    trace = models.ForeignKey(Trace, models.CASCADE, related_name="feedback", db_index=False)
    source = models.CharField(max_length=5, choices=Source)
    step = models.CharField(max_length=200, blank=True)
    rating = models.JSONField(null=True)  # As it was given.
    is_good = models.BooleanField(null=True)  # What the rating means; None for a middling one.
    note = models.TextField(blank=True)
    given_by = models.CharField(max_length=150)
    given_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                "trace", "source", "step", "given_by", name="one_rating_for_a_person"
            ),
            # A trace has one end user, whichever account passes on what they say.
            models.UniqueConstraint(
                "trace", "step", condition=models.Q(source="user"), name="one_end_user_rating"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_source_display()}: {self.rating}"


class Dismissal(models.Model):
    """Takes a trace out of the inbox, until it is rated or graded badly again."""

    trace = models.OneToOneField(Trace, models.CASCADE, related_name="dismissal")
    dismissed_by = models.CharField(max_length=150)
    dismissed_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Dismissed by {self.dismissed_by}"


class Label(models.Model):
    """A person's own verdict on a result. It never changes the result, or a gate."""

    result = models.OneToOneField(Result, models.CASCADE, related_name="label")
    should_pass = models.BooleanField()
    note = models.TextField(blank=True)
    given_by = models.CharField(max_length=150)
    given_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return "Should pass" if self.should_pass else "Should fail"
