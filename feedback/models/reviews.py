"""What reviews remember between one and the next. A review itself is a Job, with its report."""

from django.db import models
from django.utils import timezone

from evals.models import Result
from feedback.models.proposals import Proposal
from workspaces.models import Trace, Workspace


class ReviewPolicy(models.Model):
    """The fields of `feedback.reviews.services.Policy` that differ from their defaults."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, related_name="review_policy")
    content = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"How {self.workspace} is reviewed"


class Problem(models.Model):
    class Kind(models.TextChoices):
        FAILURES = "failures", "Wrong answers"
        COMPLAINTS = "complaints", "Bad feedback"
        UNTESTED = "untested", "Untested"
        ERRORS = "errors", "Errors"
        LEAK = "leak", "Leak"
        PACE = "pace", "Cost and latency"

    class FollowUp(models.TextChoices):
        WAITING = "waiting", "Not known yet"
        STOPPED = "stopped", "The failures stopped"
        CONTINUES = "continues", "The failures go on"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="problems")
    signature = models.CharField(max_length=64)  # Equal whenever the problem is seen again.
    kind = models.CharField(max_length=10, choices=Kind)
    title = models.TextField()
    cause = models.TextField()
    advice = models.TextField(blank=True)  # For what no proposal can change.
    topic = models.TextField(blank=True)  # The question that others must be like, to join it.
    first_seen_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(default=timezone.now)
    times_seen = models.PositiveIntegerField(default=0)  # In how many reviews.

    # Sums of the sightings that are not over.
    questions = models.PositiveIntegerField(default=0)
    occurrences = models.PositiveIntegerField(default=0)
    cases = models.JSONField(default=list)

    proposals = models.ManyToManyField(Proposal, related_name="problems")
    worked_on = models.JSONField(default=list)  # The evidence that a model has been paid to read.
    last_attempt = models.TextField(blank=True)
    follow_up = models.CharField(max_length=10, choices=FollowUp, blank=True)
    follow_up_detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-questions", "-occurrences", "pk"]
        constraints = [models.UniqueConstraint("workspace", "signature", name="one_problem_entry")]

    def __str__(self) -> str:
        return self.title

    @property
    def is_open(self) -> bool:
        return self.occurrences > 0


class Sighting(models.Model):
    """One result or trace that shows a problem."""

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="sightings")
    result = models.ForeignKey(Result, models.CASCADE, null=True, related_name="+")
    trace = models.ForeignKey(Trace, models.CASCADE, null=True, related_name="+")
    question = models.TextField()
    explanation = models.TextField(blank=True)
    context_at = models.DateTimeField()  # The agent knew of no edit made after this.
    seen_at = models.DateTimeField(default=timezone.now)
    is_over = models.BooleanField(default=False)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint("problem", "result", name="one_sighting_of_a_result"),
            models.UniqueConstraint("problem", "trace", name="one_sighting_of_a_trace"),
        ]

    def __str__(self) -> str:
        return self.question
