"""The tables and columns that queries read, and those that no case does."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from assay.sql.catalog import Catalog, Table
from assay.sql.guard.lineage import Lineage
from assay.sql.guard.names import Names
from assay.sql.guard.statement import Statement
from assay.sql.parsing import columns_read


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    table: str
    column: str  # Empty for a table that no case reads at all.
    queries: int  # How many of the live queries read it.

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def reads(sql: str, catalog: Catalog) -> dict[str, list[str]]:
    """Column names by table label, with all that its views read. Empty if it does not parse."""
    read = columns_read(sql, catalog)
    for _, view in views_beneath(list(read), catalog):
        for label, columns in columns_read(view.text, catalog).items():
            read.setdefault(label, set()).update(columns)
    return {label: sorted(read[label]) for label in sorted(read)}


def views_beneath(labels: list[str], catalog: Catalog) -> Iterator[tuple[Table, Statement]]:
    """The views among these tables and under them, each with its query."""
    views = [table for table in catalog.tables if table.is_view and table.label in labels]
    if not views:
        return
    lineage = Lineage(Names(catalog))
    below = {
        table.label: table for view in views for table in (view, *(lineage.beneath(view) or ()))
    }
    for table in below.values():
        if table.is_view and (view := lineage.view(table)):
            yield table, view.statement


def coverage_gaps(catalog: Catalog, cases: Iterable[str], traffic: Iterable[str]) -> list[Gap]:
    """What live queries name and no reference does, the most used first."""
    covered = {place for sql in set(cases) for place in _places(sql, catalog)}
    used: Counter[tuple[str, str]] = Counter()
    for sql, times in Counter(traffic).items():
        used.update(dict.fromkeys(_places(sql, catalog) - covered, times))
    gaps = [Gap(table=table, column=column, queries=n) for (table, column), n in used.items()]
    return sorted(gaps, key=lambda gap: (-gap.queries, gap.table, gap.column))


def _places(sql: str, catalog: Catalog) -> set[tuple[str, str]]:
    """Not through views: a case on a view does not show that the agent can use what is under it."""
    read = columns_read(sql, catalog)
    return {(table, column) for table, columns in read.items() for column in ("", *columns)}
