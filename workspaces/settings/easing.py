"""Changes what the gate lets through."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from assay.errors import InvalidInput
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft_items
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require
from workspaces.settings.leniency import Leniency, Waiver
from workspaces.settings.store import change_settings


def save_gate_rule(workspace: Workspace, given: Mapping[str, Any], *, by: Actor) -> None:
    """Sets whichever of `gate` and `attempts` is given."""
    rule = {name: given[name] for name in ("gate", "attempts") if given.get(name)}
    _change(workspace, lambda leniency: leniency.but(**rule), by)


def waive(workspace: Workspace, keys: Collection[str], waiver: Waiver | None, *, by: Actor) -> None:
    """None ends the waivers of these cases."""
    if waiver and waiver.has_expired:
        raise InvalidInput(f"{waiver.until} is past. A waiver needs an expiry from today on.")
    _set_for_cases(workspace, "waivers", keys, waiver, by)


def set_case_attempts(
    workspace: Workspace, keys: Collection[str], quorum: str | None, *, by: Actor
) -> None:
    """None goes back to the workspace's."""
    _set_for_cases(workspace, "case_attempts", keys, quorum, by)


def _set_for_cases(
    workspace: Workspace, field: str, keys: Collection[str], value: object, by: Actor
) -> None:
    def change(leniency: Leniency) -> Leniency:
        current = getattr(leniency, field)
        cases = read_draft_items(workspace, [Kind.CASE.named(key) for key in keys]).of_kind(
            Kind.CASE
        )
        if unknown := set(keys) - cases.keys() - current.keys():
            raise InvalidInput(f"There is no case with the key '{min(unknown)}'.")
        merged = current | dict.fromkeys(keys, value)
        return leniency.but(**{field: {key: each for key, each in merged.items() if each}})

    _change(workspace, change, by)


def _change(workspace: Workspace, change: Callable[[Leniency], Leniency], by: Actor) -> None:
    require(by, Role.ADMIN, workspace, to="change what the gate lets through")
    change_settings(workspace, lambda now: now.but(leniency=change(now.leniency)), by=by)
