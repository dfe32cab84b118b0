"""An attribute as a person types it: a name, a kind and some text. The kind is never guessed."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from assay.errors import InvalidInput

KINDS = {
    "text": "Text",
    "number": "Number",
    "boolean": "True or false",
    "text_list": "List of text",
    "number_list": "List of numbers",
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?)")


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
