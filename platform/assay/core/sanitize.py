"""Makes text from agents, models and warehouses fit for any database to store."""

from typing import Any


def storable(text: str) -> str:
    """The text without what no database or JSON reader takes: NUL and lone surrogates."""
    return text.encode(errors="replace").decode().replace("\x00", "\ufffd")


def storable_json(value: Any) -> Any:
    match value:
        case str():
            return storable(value)
        case list() | tuple():
            return [storable_json(part) for part in value]
        case dict():
            return {storable(str(key)): storable_json(part) for key, part in value.items()}
    return value
