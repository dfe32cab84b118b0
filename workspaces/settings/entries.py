"""Adds, changes and removes one end user or tenant.

`seen` is the entry's fingerprint in `Settings.items` as the person saw it, or empty for a new one.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from assay.errors import InvalidInput, Refused
from workspaces.context.draft import EditConflict
from workspaces.models import Workspace
from workspaces.people.access import Actor
from workspaces.settings.settings import Settings
from workspaces.settings.store import change_settings

T = TypeVar("T")


def save_end_user(
    workspace: Workspace,
    name: str,
    attributes: Mapping[str, Any],
    *,
    tenant: str = "",
    seen: str = "",
    by: Actor,
) -> None:
    if "tenant" in attributes:
        raise InvalidInput("No attribute can be named 'tenant'. Choose the tenant from its list.")
    entry = {"tenant": tenant, **attributes} if tenant else dict(attributes)

    def change(settings: Settings) -> Settings:
        check_unchanged(settings, f"user:{name}", seen)
        return settings.but(users={**settings.users, name: entry})

    change_settings(workspace, change, by=by)


def save_tenant(
    workspace: Workspace, name: str, attributes: Mapping[str, Any], *, seen: str = "", by: Actor
) -> None:
    def change(settings: Settings) -> Settings:
        check_unchanged(settings, f"tenant:{name}", seen)
        return settings.but(tenants={**settings.tenants, name: dict(attributes)})

    change_settings(workspace, change, by=by)


def remove_end_user(workspace: Workspace, name: str, *, by: Actor) -> None:
    def change(settings: Settings) -> Settings:
        places = [f"'{n}'" for n, each in settings.environments.items() if name in each.test_as]
        places += ["the checks on save"] * (name in settings.test_as)
        if places:
            raise Refused(
                f"'{name}' is under \"Test as\" in {', '.join(places)}. Change that first."
            )
        return settings.but(users=without(settings.users, name))

    change_settings(workspace, change, by=by)


def remove_tenant(workspace: Workspace, name: str, *, by: Actor) -> None:
    def change(settings: Settings) -> Settings:
        for user, attributes in settings.users.items():
            if attributes.get("tenant") == name:
                raise Refused(f"'{name}' still has end users, such as '{user}'. Move them first.")
        return settings.but(tenants=without(settings.tenants, name))

    change_settings(workspace, change, by=by)


def check_unchanged(settings: Settings, item: str, seen: str) -> None:
    if settings.items.get(item, "") == seen:
        return
    name = item.partition(":")[2]
    if not seen:
        raise InvalidInput(f"The name '{name}' is taken.")
    raise EditConflict(f"Someone changed '{name}' since you loaded it. Nothing was saved.")


def without(entries: Mapping[str, T], name: str) -> dict[str, T]:
    return {key: entry for key, entry in entries.items() if key != name}
