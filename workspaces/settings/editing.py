"""Changes one group of settings, as a person does on a screen.

`seen` is what `fingerprint_of` gave for the group when it was shown. None skips that check.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assay.errors import Refused
from assay.llm.usage import Price
from assay.sealing import fingerprint
from assay.values import validated
from workspaces.context.context import Context, Kind
from workspaces.context.draft import EditConflict
from workspaces.context.labels import check_masks, remember_masked_columns
from workspaces.context.snapshots import read_snapshot
from workspaces.models import Role, Workspace
from workspaces.names import Name
from workspaces.people.access import Actor, require
from workspaces.rig import Rig
from workspaces.settings.connections import DEFAULT_PROVIDER, Connections, Provider, WarehouseLink
from workspaces.settings.entries import check_unchanged, without
from workspaces.settings.settings import Settings
from workspaces.settings.store import change_settings, read_connections

WAREHOUSE = ("warehouse", "query_timeout")
MODEL = ("model",)
CHECKS = ("ci", "test_as", "concurrency", "screen_run_limit")
PUBLIC_TABLES = ("public_tables",)
PRIVACY = ("store_values", "masked_columns", "keep_traces_days", "keep_rows_days")


def fingerprint_of(settings: Settings, group: Sequence[str]) -> str:
    return fingerprint([settings.items.get(name) for name in group])


def save_warehouse(
    workspace: Workspace, url: str, *, query_timeout: float, seen: str | None = None, by: Actor
) -> None:
    """`url` may be the stored one's address, with its password masked. Empty disconnects."""

    def change(settings: Settings) -> Settings:
        stored = settings.connections.warehouse
        link = stored if url == stored.url else WarehouseLink(url=url).keeping_password_of(stored)
        return _connected(settings, warehouse=link, query_timeout=query_timeout)

    _change(workspace, change, WAREHOUSE, seen, by=by)


def save_default_model(
    workspace: Workspace, model: str, *, seen: str | None = None, by: Actor
) -> None:
    _change(workspace, lambda settings: _connected(settings, model=model), MODEL, seen, by=by)


def save_provider(
    workspace: Workspace, name: str, given: Mapping[str, Any], *, seen: str = "", by: Actor
) -> None:
    """Here `seen` is the provider's entry in `Settings.items`, or empty for a new one."""

    def change(settings: Settings) -> Settings:
        check_unchanged(settings, f"provider:{name}", seen)
        known = settings.connections.providers
        if name not in known:
            validated(Name, name, what="The provider's name")
        provider = validated(Provider, given, what="The provider").keeping_key_of(known.get(name))
        return _connected(settings, providers={**known, name: provider})

    _change(workspace, change, by=by)


def remove_provider(workspace: Workspace, name: str, *, by: Actor) -> None:
    def change(settings: Settings) -> Settings:
        for environment in workspace.environments.select_related("live__snapshot"):
            if not environment.live:
                continue
            live = read_snapshot(environment.live.snapshot, leaving_out=(Kind.CASE, Kind.ANSWER))
            if (model := live.models.agent) and name == (model.provider or DEFAULT_PROVIDER):
                raise Refused(
                    f"{environment.live} is live in {environment} and answers through '{name}'. "
                    "Edit the provider, or first ship a version that uses another."
                )
        return _connected(settings, providers=without(settings.connections.providers, name))

    _change(workspace, change, by=by)


def save_price(workspace: Workspace, model: str, price: Price | None, *, by: Actor) -> None:
    """None goes back to the model's listed price, if it has one."""

    def change(settings: Settings) -> Settings:
        known = settings.connections.prices
        prices = {**known, model: price} if price else without(known, model)
        return _connected(settings, prices=prices)

    _change(workspace, change, by=by)


def save_checks(
    workspace: Workspace, given: Mapping[str, Any], *, seen: str | None = None, by: Actor
) -> None:
    """Sets those of CHECKS that are given."""

    def change(settings: Settings) -> Settings:
        values = {name: given[name] for name in CHECKS if name in given}
        if set(values.get("test_as", ())) == set(settings.test_as):
            values.pop("test_as", None)  # Another order would void the passes so far.
        return settings.but(**values)

    _change(workspace, change, CHECKS, seen, by=by)


def privacy_of(settings: Settings) -> dict[str, Any]:
    values = dict(settings) | dict(settings.connections)
    return {name: values[name] for name in PRIVACY}


def save_privacy(
    workspace: Workspace, given: Mapping[str, Any], *, seen: str | None = None, by: Actor
) -> None:
    """Sets those of PRIVACY that are given."""
    values = {name: given[name] for name in PRIVACY if name in given}
    require(by, Role.ADMIN, workspace, to="change its settings")
    with Rig(Context({}), connections := read_connections(workspace)) as rig:
        masked = given.get("masked_columns", ())
        check_masks([each for each in masked if each not in connections.masked_columns], rig)
    sealed = {name: values.pop(name) for name in [*values] if name in Connections.model_fields}
    _change(workspace, lambda now: _connected(now.but(**values), **sealed), PRIVACY, seen, by=by)
    remember_masked_columns(workspace)


def save_public_tables(
    workspace: Workspace, patterns: Sequence[str], *, seen: str | None = None, by: Actor
) -> None:
    listed = list(dict.fromkeys(patterns))
    _change(
        workspace, lambda now: _connected(now, public_tables=listed), PUBLIC_TABLES, seen, by=by
    )


def add_public_table(workspace: Workspace, label: str, *, by: Actor) -> None:
    def change(settings: Settings) -> Settings:
        listed = dict.fromkeys([*settings.connections.public_tables, label])
        return _connected(settings, public_tables=list(listed))

    _change(workspace, change, by=by)


def save_preview_agents(workspace: Workspace, patterns: Sequence[str], *, by: Actor) -> None:
    _change(workspace, lambda settings: _connected(settings, preview_agents=patterns), by=by)


def save_webhook(workspace: Workspace, webhook: Mapping[str, str] | None, *, by: Actor) -> None:
    """Takes its `url` and `secret` together, or None to remove it."""
    _change(workspace, lambda settings: _connected(settings, webhook=webhook), by=by)


def _connected(settings: Settings, **changes: Any) -> Settings:
    return settings.but(connections=settings.connections.but(**changes))


def _change(
    workspace: Workspace,
    change: Callable[[Settings], Settings],
    group: Sequence[str] = (),
    seen: str | None = None,
    *,
    by: Actor,
) -> None:
    # Asked even where nothing would change, or a viewer could test guesses at a secret.
    require(by, Role.ADMIN, workspace, to="change its settings")

    def checked(settings: Settings) -> Settings:
        if seen is not None and seen != fingerprint_of(settings, group):
            raise EditConflict(
                "Someone changed these settings since you loaded them. Nothing was saved: "
                "reload the page to see them."
            )
        return change(settings)

    change_settings(workspace, checked, by=by)
