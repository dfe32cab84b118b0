"""Adds, changes and removes one end user or tenant, from attributes as a person types them.

`seen` is the entry's fingerprint in `Settings.items` as the person saw it, or empty for a new one.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self, TypeVar

from assay.core.errors import InvalidInput, Refused
from workspaces.accounts.access import Actor
from workspaces.drafts.services import EditConflict
from workspaces.models import Workspace
from workspaces.settings.store import change_settings
from workspaces.settings.values import Settings

T = TypeVar("T")
KINDS = {
    "text": "Text",
    "number": "Number",
    "boolean": "True or false",
    "text_list": "List of text",
    "number_list": "List of numbers",
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?)")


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
        return settings.replace(users={**settings.users, name: entry})

    change_settings(workspace, change, by=by)


def save_tenant(
    workspace: Workspace, name: str, attributes: Mapping[str, Any], *, seen: str = "", by: Actor
) -> None:
    def change(settings: Settings) -> Settings:
        check_unchanged(settings, f"tenant:{name}", seen)
        return settings.replace(tenants={**settings.tenants, name: dict(attributes)})

    change_settings(workspace, change, by=by)


def remove_end_user(workspace: Workspace, name: str, *, by: Actor) -> None:
    def change(settings: Settings) -> Settings:
        places = [f"'{n}'" for n, each in settings.environments.items() if name in each.test_as]
        places += ["the checks on save"] * (name in settings.test_as)
        if places:
            raise Refused(
                f"'{name}' is under \"Test as\" in {', '.join(places)}. Change that first."
            )
        return settings.replace(users=without(settings.users, name))

    change_settings(workspace, change, by=by)


def remove_tenant(workspace: Workspace, name: str, *, by: Actor) -> None:
    def change(settings: Settings) -> Settings:
        for user, attributes in settings.users.items():
            if attributes.get("tenant") == name:
                raise Refused(f"'{name}' still has end users, such as '{user}'. Move them first.")
        return settings.replace(tenants=without(settings.tenants, name))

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


@dataclass(frozen=True)
class TypedAttribute:
    name: str = ""
    kind: str = "text"
    text: str = ""

    @classmethod
    def of(cls, name: str, value: Any) -> Self:
        if not isinstance(value, list):
            return cls(name, _kind_of(value), _text_of(value))
        kind = "number_list" if set(map(_kind_of, value)) == {"number"} else "text_list"
        return cls(name, kind, "\n".join(map(_text_of, value)))

    @property
    def summary(self) -> str:
        return (
            f"[{', '.join(self.text.splitlines())}]" if self.kind.endswith("_list") else self.text
        )

    def value(self) -> Any:
        if self.kind not in KINDS:
            raise InvalidInput(f"Choose a kind for '{self.name}'.")
        kind = self.kind.removesuffix("_list")
        if kind == self.kind:
            return self._part(kind, self.text.strip())
        lines = filter(None, map(str.strip, self.text.split("\n")))
        return [self._part(kind, line) for line in lines]

    def _part(self, kind: str, text: str) -> Any:
        if not text:
            raise InvalidInput(f"'{self.name}' has no value. Give it one, or remove it.")
        if kind == "boolean":
            if text.lower() not in ("true", "false"):
                raise InvalidInput(f"'{self.name}' must be true or false.")
            return text.lower() == "true"
        return self._number(text) if kind == "number" else text

    def _number(self, text: str) -> int | float:
        if match := _NUMBER.fullmatch(text):
            number = float(text) if match["fraction"] else int(text)
            if Decimal(repr(number)) == Decimal(text):
                return number
        raise InvalidInput(
            f"'{self.name}' cannot hold {text[:40]} as a number. To keep it as typed, make it text."
        )


def typed_attributes(attributes: Mapping[str, Any]) -> list[TypedAttribute]:
    return [TypedAttribute.of(name, value) for name, value in attributes.items()]


def attributes_from(rows: Iterable[TypedAttribute], stored: Mapping[str, Any]) -> dict[str, Any]:
    """A row left as it was keeps its stored value, even one that could not be typed."""
    untouched = set(typed_attributes(stored))
    attributes: dict[str, Any] = {}
    for row in rows:
        if not (row.name or row.text.strip()):
            continue
        if not row.name:
            raise InvalidInput(f"The value '{row.text[:40]}' needs a name.")
        if row.name in attributes:
            raise InvalidInput(f"Two attributes are named '{row.name}'.")
        attributes[row.name] = stored[row.name] if row in untouched else row.value()
    return attributes


def _kind_of(value: Any) -> str:
    if isinstance(value, str):
        return "text"
    return "boolean" if isinstance(value, bool) else "number"


def _text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
