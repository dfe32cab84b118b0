"""Hands an end user's attributes to the engine as parameters. None ever becomes SQL."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

from assay.sql.errors import QueryRefused
from assay.sql.row_security.rules import Identity
from assay.sql.rows import storable

_SCALARS = (str, int, float, Decimal, datetime.date, UUID)


@dataclass(frozen=True, slots=True)
class Slot:
    """The place of one `{{owner.name}}` in a filter, with the parentheses around it."""

    owner: str
    name: str
    start: int
    end: int
    operator: str  # "in", "not in", or empty where only one value fits.

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}"


class Binder:
    """Collects the parameters of one query."""

    def __init__(self, identity: Identity, placeholder: str) -> None:
        self.values: list[Any] = []
        self._attributes = {"user": identity.user, "tenant": identity.tenant}
        self._placeholder = placeholder

    def bind(self, slot: Slot) -> str:
        value = self._attributes[slot.owner].get(slot.name)
        if value is None:
            message = f"A row-security rule needs {slot}, which this end user does not have."
            raise QueryRefused(message, code="missing_attribute")
        if not isinstance(value, list | tuple | set | frozenset):
            return f"({self._parameter(value, slot)})"
        if not slot.operator:
            raise _invalid(f"{slot} is a list, so the rule must put it after IN.")
        if not value:  # Only SQLite takes an empty list.
            return "(NULL) IS TRUE" if slot.operator == "in" else "(NULL) IS NOT FALSE"
        return f"({', '.join(self._parameter(item, slot) for item in value)})"

    def _parameter(self, value: Any, slot: Slot) -> str:
        if not isinstance(value, _SCALARS) or (isinstance(value, str) and storable(value) != value):
            raise _invalid(f"{slot} must be text, a number, a boolean, a date or a list of them.")
        self.values.append(value)
        return self._placeholder.format(len(self.values))


def _invalid(message: str) -> QueryRefused:
    return QueryRefused(message, code="invalid_attribute")
