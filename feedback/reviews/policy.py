"""What a workspace lets its reviews spend and do, and whom they tell."""

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from pydantic import field_validator

from assay.client.models.reviews import ReviewSettings
from feedback.models import ReviewPolicy
from workspaces.models import Role, Workspace
from workspaces.people import audit
from workspaces.people.access import Actor, require


class Policy(ReviewSettings):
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
