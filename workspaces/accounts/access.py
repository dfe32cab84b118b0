"""Who may see and do what. Every service asks here."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from assay.core.errors import NotFound, Refused
from workspaces.models import Organization, Role, Staff, Workspace


@dataclass(frozen=True)
class LocalCommand:
    """Whoever runs a command on the server. They hold the database and its key anyway."""

    username = "(command line)"  # No account can have this name.
    is_active = True
    is_superuser = True


LOCAL = LocalCommand()
# No other username holds a colon, so no one signs in as a service or adds it to other staff.
SERVICE_PREFIX = "service:"
Actor = User | LocalCommand
_STAFF = Staff.objects.all()
_ROLES = _STAFF.values_list("is_admin", "memberships__workspace", "memberships__role")


class Forbidden(Refused):
    code = "forbidden"


def visible_organizations(actor: Actor) -> QuerySet[Organization]:
    if _is_unrestricted(actor):
        return Organization.objects.all()
    return Organization.objects.filter(pk__in=_places(actor).values("organization"))


def administered_organizations(actor: Actor) -> QuerySet[Organization]:
    if _is_unrestricted(actor):
        return Organization.objects.all()
    return Organization.objects.filter(pk__in=_places(actor, is_admin=True).values("organization"))


def visible_workspaces(actor: Actor, role: Role = Role.VIEWER) -> QuerySet[Workspace]:
    """Start every read here, so that another's workspace looks like one that does not exist."""
    workspaces = Workspace.objects.select_related("organization")
    if _is_unrestricted(actor):
        return workspaces
    administered = _places(actor, is_admin=True).values("organization")
    joined = _places(actor, memberships__role__gte=role).values("memberships__workspace")
    return workspaces.filter(Q(organization__in=administered) | Q(pk__in=joined))


def find_workspace(name: str, *, by: Actor) -> Workspace:
    try:
        return visible_workspaces(by).get(name=name)
    except Workspace.DoesNotExist:
        raise NotFound(f"There is no workspace named '{name}'.") from None


def role_in(workspace: Workspace, actor: Actor) -> Role | None:
    if _is_unrestricted(actor):
        return Role.ADMIN
    for is_admin, joined, role in _places(actor, _ROLES, organization=workspace.organization_id):
        if is_admin or joined == workspace.pk:
            return Role.ADMIN if is_admin else Role(role)
    return None


def is_admin_named(username: str, workspace: Workspace) -> bool:
    """Whether someone who was recorded by name is an admin of the workspace now."""
    actor = LOCAL if username == LOCAL.username else User.objects.filter(username=username).first()
    return actor is not None and role_in(workspace, actor) == Role.ADMIN


def administers(organization: Organization, actor: Actor) -> bool:
    return _is_unrestricted(actor) or (
        _places(actor, organization=organization.pk, is_admin=True).exists()
    )


def is_service(actor: Actor) -> bool:
    return actor.username.startswith(SERVICE_PREFIX)


def require(actor: Actor, role: Role, workspace: Workspace, *, to: str) -> None:
    held = role_in(workspace, actor)
    if held is None:
        raise NotFound(f"There is no workspace named '{workspace.name}'.")
    if held < role:
        raise Forbidden(f"Only an {role.label.lower()} of '{workspace.name}' may {to}.")


def require_organization_admin(actor: Actor, organization: Organization, *, to: str) -> None:
    if administers(organization, actor):
        return
    if not _places(actor, organization=organization.pk).exists():
        raise NotFound(f"There is no organization named '{organization.name}'.")
    raise Forbidden(f"Only an admin of the organization '{organization.name}' may {to}.")


def _is_unrestricted(actor: Actor) -> bool:
    return actor.is_active and actor.is_superuser


def _places(
    actor: Actor, rows: QuerySet[Staff, Any] = _STAFF, **filters: object
) -> QuerySet[Staff, Any]:
    if isinstance(actor, LocalCommand) or not actor.is_active:
        return rows.none()
    return rows.filter(user=actor.pk, **filters)
