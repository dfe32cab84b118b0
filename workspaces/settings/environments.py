"""Adds, changes and removes one environment."""

from collections.abc import Sequence

from assay.core.errors import NotFound, Refused
from assay.sql.catalog import Catalog
from workspaces.accounts.access import Actor, require
from workspaces.models import Environment, Role, Version, Workspace
from workspaces.runtime.connections import WarehouseLink
from workspaces.settings.connection_tests import try_warehouse
from workspaces.settings.end_user_edits import check_unchanged, without
from workspaces.settings.store import change_settings, read_settings
from workspaces.settings.values import EnvironmentSettings, Settings


def save_environment(
    workspace: Workspace,
    name: str,
    *,
    warehouse: str = "",
    require_tests: bool = True,
    test_as: Sequence[str] = (),
    seen: str = "",
    by: Actor,
) -> None:
    """`warehouse` is a URL, the stored one's address, or empty for the workspace's own."""

    def change(settings: Settings) -> Settings:
        check_unchanged(settings, f"environment:{name}", seen)
        known = settings.environments.get(name, EnvironmentSettings())
        link = WarehouseLink(url=warehouse).keeping_password_of(known.warehouse)
        environment = EnvironmentSettings(
            warehouse=known.warehouse if link.url == known.warehouse.url else link,
            require_tests=require_tests,
            # Another order would void the passes that a roll back relies on.
            test_as=known.test_as if set(test_as) == set(known.test_as) else tuple(test_as),
        )
        others = settings.environments or _serving_already(workspace, settings)
        return settings.replace(environments={**others, name: environment})

    change_settings(workspace, change, by=by)


def try_environment(workspace: Workspace, name: str, warehouse: str, *, by: Actor) -> Catalog:
    """Connects to the warehouse that `save_environment` would give it. Nothing is stored."""
    require(by, Role.ADMIN, workspace, to="test a connection")
    settings = read_settings(workspace)
    known = settings.environments.get(name, EnvironmentSettings())
    link = WarehouseLink(url=warehouse).keeping_password_of(known.warehouse)
    return try_warehouse(workspace, settings.connections.on_warehouse(link).warehouse.url, by=by)


def remove_environment(
    workspace: Workspace, name: str, *, taking_offline: Version | None = None, by: Actor
) -> None:
    """`taking_offline` is the live version that the person was warned of."""

    def change(settings: Settings) -> Settings:
        if name not in settings.environments:
            raise NotFound(f"There is no environment named '{name}'.")
        live = workspace.environments.get(name=name).live
        if live and live != taking_offline:
            raise Refused(
                f"'{name}' serves {live}, which removing it would take offline.",
                code="environment_is_live",
            )
        return settings.replace(environments=without(settings.environments, name))

    change_settings(workspace, change, may_take_offline=True, by=by)


def _serving_already(workspace: Workspace, settings: Settings) -> dict[str, EnvironmentSettings]:
    """A first environment must not take a promoted version offline."""
    serving = workspace.environments.filter(state=Environment.State.IMPLICIT, live__isnull=False)
    return {each.name: EnvironmentSettings(test_as=settings.test_as) for each in serving}
