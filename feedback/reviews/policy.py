"""What a workspace lets its reviews spend and do, and whom they tell."""

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from pydantic import Field, field_validator

from assay.values import Value
from feedback.models import ReviewPolicy
from workspaces.models import Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require


class Policy(Value):
    max_cost_usd: float = Field(default=2, ge=0, le=10_000, description="0 calls no model.")
    max_unpriced_calls: int = Field(
        default=1000, ge=1, le=1_000_000, description="The cap on calls whose cost is unknown."
    )
    problems: int = Field(default=5, ge=1, le=50, description="How many a review tries to fix.")
    rounds: int = Field(default=2, ge=1, le=10, description="How many edits it tries for each.")
    early_after: int = Field(
        default=10, ge=0, le=100_000, description="Badly rated answers that start one. 0: never."
    )
    accept_automatically: bool = False
    notify_webhook: bool = False
    emails: tuple[str, ...] = Field(default=(), max_length=20)

    @field_validator("emails")
    @classmethod
    def _are_addresses(cls, emails: tuple[str, ...]) -> tuple[str, ...]:
        for email in emails:
            try:
                validate_email(email)
            except ValidationError:
                raise ValueError(f"'{email[:100]}' is not an email address") from None
        return emails


def read_policy(workspace: Workspace) -> Policy:
    stored = ReviewPolicy.objects.filter(workspace=workspace).first()
    return Policy(**stored.content) if stored else Policy()


@transaction.atomic
def set_policy(workspace: Workspace, policy: Policy, *, by: Actor) -> Policy:
    require(by, Role.ADMIN, workspace.locked(), to="change the settings of reviews")
    before = read_policy(workspace)
    if changed := [f"{name}: {value}" for name, value in policy if value != getattr(before, name)]:
        content = {"content": policy.as_json()}
        ReviewPolicy.objects.update_or_create(workspace=workspace, defaults=content)
        summary = "Changed the settings of reviews"
        audit.record(workspace, by.username, "reviews.changed", summary, changed)
    return policy
