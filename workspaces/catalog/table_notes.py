"""What a context says about the warehouse's tables. Labels match in any letter case."""

from dataclasses import dataclass

from assay.sql.catalog import Catalog, Column, Table
from workspaces.drafts.context import Context, Kind


@dataclass(frozen=True, kw_only=True)
class TableSummary:
    table: Table
    description: str
    described_columns: int
    is_hidden: bool
    matching_columns: list[str]

    def is_among(self, group: str) -> bool:
        groups = {
            "visible": not self.is_hidden,
            "hidden": self.is_hidden,
            "undescribed": not self.description,
        }
        return groups.get(group, True)


class TableNotes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._spellings = {name.casefold(): name for name in context.items}
        self._hidden = context.hidden_tables

    def item_name(self, kind: Kind, table: Table, column: Column | None = None) -> str:
        """The name under which the note is stored, or would be."""
        if kind == Kind.HIDDEN:
            return kind.named(next(filter(table.is_called, self._hidden), table.label))
        name = kind.named(f"{table.label}.{column.name}" if column else table.label)
        return self._spellings.get(name.casefold(), name)

    def description(self, table: Table, column: Column | None = None) -> str:
        name = self.item_name(Kind.DESCRIPTION, table, column)
        return str(self._context.items.get(name, (column or table).comment))

    def search(self, catalog: Catalog, words: str, *, only: str = "") -> list[TableSummary]:
        """The tables with these words in a name or a description, their own or a column's."""
        words, found = words.strip().casefold(), []
        for table in catalog.tables:
            texts = {column.name: self.description(table, column) for column in table.columns}
            matching = [n for n, text in texts.items() if words in f"{n}\n{text}".casefold()]
            description = self.description(table)
            if matching or words in f"{table.label}\n{description}".casefold():
                found.append(
                    TableSummary(
                        table=table,
                        description=description,
                        described_columns=sum(map(bool, texts.values())),
                        is_hidden=any(map(table.is_called, self._hidden)),
                        matching_columns=matching if words else [],
                    )
                )
        found = [each for each in found if each.is_among(only)]
        return sorted(found, key=lambda each: words not in each.table.label.casefold())
