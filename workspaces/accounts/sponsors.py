"""Tells whether two accounts may be one person, from who gave each its access."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from assay.core import limits
from workspaces.accounts.access import Actor, LocalCommand
from workspaces.models import Sponsorship, Token, Workspace

Deed = Sponsorship.Deed


def record_sponsor(
    account: User, deed: str, *, workspace: Workspace | None = None, by: Actor
) -> None:
    """Whoever may be behind `by` is recorded too, so that a chain of accounts hides no one."""
    if isinstance(by, LocalCommand):
        return
    sponsors = {by.username, *_in_force(by.username).values_list("sponsor", flat=True)}
    ended_at = None if deed in (Deed.PASSWORD, Deed.TOKEN) else timezone.now()
    Sponsorship.objects.bulk_create(
        Sponsorship(
            account=account, sponsor=name, deed=deed, workspace=workspace, ended_at=ended_at
        )
        for name in sorted(sponsors - {account.username})
    )


def note_new_password(account: User) -> None:
    """Whoever set the old one no longer knows it."""
    known = Sponsorship.objects.filter(account=account, deed=Deed.PASSWORD, ended_at=None)
    known.update(ended_at=timezone.now())


def shared_sponsorships(first: str, second: str, workspace: Workspace) -> list[Sponsorship]:
    """The deeds by which one person may be behind both of these usernames."""
    here = Q(workspace=None) | Q(workspace=workspace)
    of_first, of_second = (list(_in_force(name).filter(here)) for name in (first, second))
    behind_both = {first, *(each.sponsor for each in of_first)} & {
        second,
        *(each.sponsor for each in of_second),
    }
    return [each for each in of_first + of_second if each.sponsor in behind_both]


def _in_force(username: str) -> QuerySet[Sponsorship]:
    now = timezone.now()
    # A sponsor can change the password themselves, so its change counts only after a while.
    is_recent = Q(ended_at=None) | Q(ended_at__gt=now - timedelta(days=limits.SPONSOR_DAYS))
    tokens_made_meanwhile = Token.objects.filter(
        Q(expires_at=None) | Q(expires_at__gt=now),
        user=OuterRef("account"),
        revoked_at=None,
        created_at__range=(OuterRef("began_at"), OuterRef("ended_at")),
    )
    sponsorships = Sponsorship.objects.filter(account__username=username).select_related("account")
    return sponsorships.filter(is_recent | Exists(tokens_made_meanwhile)).order_by("pk")
