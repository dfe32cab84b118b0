"""Messages for misspelt names, from which an analyst or a model can mend the query."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from assay.sql.catalog import Catalog, Table
from assay.sql.engines import rules_of

_LISTED = 30


def unknown_table(name: str, catalog: Catalog) -> str:
    spellings = {table.label: table.name for table in catalog.tables}
    message = f"There is no table '{name[:100]}' that can be read."
    if close := _closest(name, spellings):
        quoting = (
            " Names with capitals need double quotes." if _needs_quotes(close, catalog) else ""
        )
        return f"{message} Did you mean {' or '.join(close)}?{quoting}"
    return f"{message} The tables are: {_listing(spellings)}."


def column_advice(message: str, tables: Iterable[Table], dialect: str) -> str:
    """What to add to an engine's message. Empty unless it is about an unknown column."""
    match = re.search(rules_of(dialect).unknown_column, message, re.MULTILINE)
    spellings = {f"{t.label}.{c.name}": c.name for t in tables for c in t.columns}
    if not match or not spellings:
        return ""
    if close := _closest(next(filter(None, match.groups())), spellings):
        return f"Did you mean {' or '.join(close)}?"
    return f"The columns are: {_listing(spellings)}."


def _closest(written: str, spellings: dict[str, str]) -> list[str]:
    name = written.rpartition(".")[2][:100].casefold()
    close = get_close_matches(name, {spelling.casefold() for spelling in spellings.values()})
    if name in close:
        close = [name]
    return [label for c in close for label, s in spellings.items() if s.casefold() == c][:3]


def _needs_quotes(labels: list[str], catalog: Catalog) -> bool:
    return rules_of(catalog.dialect).lowers_bare_names and any(n != n.lower() for n in labels)


def _listing(labels: Iterable[str]) -> str:
    names = list(labels)
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return (", ".join(names[:_LISTED]) or "none") + more
