"""Writes a table out for a model, with its descriptions, keys and scanned values."""

import re
from collections.abc import Iterable, Sequence
from threading import Event

from sqlglot import Dialect, exp

from assay.agents import limits
from assay.agents.base import AgentContext, DataSource
from assay.agents.builtin.lexical import LexicalIndex
from assay.agents.builtin.once import Once
from assay.agents.steps import shortened
from assay.core.errors import Cancelled
from assay.sql.catalog import Column, Table
from assay.sql.errors import QueryError
from assay.sql.rows import json_cell

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = re.compile(
    r"all|case|check|column|default|desc|end|from|group|in|index|limit|order|references|select"
    r"|table|to|union|user|values|when|where",
    re.IGNORECASE,
)


def fitting(texts: Iterable[str], room: int) -> list[str]:
    """The first texts, as many as fit."""
    kept = []
    for text in texts:
        room -= len(text) + 2
        if room < 0:
            break
        kept.append(text)
    return kept


class TableWriter:
    def __init__(self, context: AgentContext, data: DataSource) -> None:
        catalog = data.catalog
        self._data = data
        self._dialect = Dialect.get_or_raise(catalog.dialect)
        self._tables = {table.label: table for table in catalog.tables}
        self._descriptions = {k.casefold(): v for k, v in context.descriptions.items()}
        self._scanned = {label.casefold() for label in context.scanned}
        self._values: dict[tuple[str, str], Once[str]] = {}
        self._column_indexes: dict[str, LexicalIndex] = {}

    def name(self, table: Table) -> str:
        """The table's name as a query must spell it."""
        parts = [table.name] if table.label == table.name else [table.schema, table.name]
        return ".".join(map(self._quoted, parts))

    def description(self, table: Table, column: Column | None = None) -> str:
        label = f"{table.label}.{column.name}" if column else table.label
        text = self._descriptions.get(label.casefold()) or (column or table).comment
        return " ".join(text.split())

    def definition(self, table: Table, topic: str | None = None) -> tuple[str, Sequence[Column]]:
        """The text, and the columns in it. Given a topic, a wide table keeps those that fit it."""
        size = None if topic is None else limits.DESCRIPTION_CHARACTERS
        columns = table.columns if topic is None else self._columns_for(table, topic)
        kind = "VIEW" if table.is_view else "TABLE"
        lines = [f"{kind} {self.name(table)} ({_comment(self.description(table), size)}"]
        lines += [self._column_line(table, column, size) for column in columns]
        if left_out := len(table.columns) - len(columns):
            lines.append(f"  -- and {left_out} more columns, which look_up_tables can search")
        return "\n".join([*lines, *self._key_lines(table), ")"]), columns

    def values(self, shown: Iterable[tuple[Table, Sequence[Column]]], cancel: Event) -> str:
        """The scanned values of these columns. None is read once there is no room to show it."""
        lines = (
            self._values_line(table, column, cancel)
            for table, columns in shown
            for column in columns
            if self._scanned
            & {"*", table.label.casefold(), f"{table.label}.{column.name}".casefold()}
        )
        kept = fitting(filter(None, lines), limits.SCANNED_CHARACTERS)
        return "\n".join(["Values that columns hold:", *kept]) if kept else ""

    def _values_line(self, table: Table, column: Column, cancel: Event) -> str:
        if cancel.is_set():
            raise Cancelled
        once = self._values.setdefault((table.label, column.name), Once())
        return once.get(lambda: self._scan(table, column), cancel)

    def _scan(self, table: Table, column: Column) -> str:
        try:
            values = self._data.distinct_values(table.label, column.name) or ()
        except QueryError:  # Values are a hint; a slow or broken view must not stop the answer.
            return ""
        kept = fitting(map(_literal, values), limits.COLUMN_VALUES_CHARACTERS)
        more = ", and others" if len(kept) < len(values) else ""
        return f"{table.label}.{column.name}: {', '.join(kept)}{more}" if kept else ""

    def _columns_for(self, table: Table, topic: str) -> Sequence[Column]:
        columns = table.columns

        def lines(positions: Iterable[int]) -> list[str]:
            size = limits.DESCRIPTION_CHARACTERS
            written = (self._column_line(table, columns[n], size) for n in positions)
            return fitting(written, limits.WIDE_TABLE_CHARACTERS)

        if len(lines(range(len(columns)))) == len(columns):
            return columns
        if table.label not in self._column_indexes:
            texts = (f"{column.name} {self.description(table, column)}" for column in columns)
            self._column_indexes[table.label] = LexicalIndex(texts)
        matching = self._column_indexes[table.label].ranked(topic)
        key_names = {*table.primary_key, *(c for key in table.foreign_keys for c in key.columns)}
        keys = [n for n, column in enumerate(columns) if column.name in key_names]
        wanted = list(dict.fromkeys([*matching[:10], *keys, *matching, *range(len(columns))]))
        return [columns[n] for n in sorted(wanted[: len(lines(wanted))])]

    def _column_line(self, table: Table, column: Column, size: int | None) -> str:
        declared = f"  {self._quoted(column.name)} {column.type}".rstrip()
        return declared + _comment(self.description(table, column), size)

    def _key_lines(self, table: Table) -> list[str]:
        lines = [f"  PRIMARY KEY ({self._listed(table.primary_key)})"] if table.primary_key else []
        for key in table.foreign_keys:
            if other := self._tables.get(key.table):  # A hidden table goes unmentioned.
                target = f"{self.name(other)} ({self._listed(key.references)})"
                lines.append(f"  FOREIGN KEY ({self._listed(key.columns)}) REFERENCES {target}")
        return fitting(lines, limits.WIDE_TABLE_CHARACTERS // 3)

    def _listed(self, names: Iterable[str]) -> str:
        return ", ".join(map(self._quoted, names))

    def _quoted(self, name: str) -> str:
        plain = _PLAIN_NAME.fullmatch(name) and not _RESERVED.fullmatch(name)
        if plain and not self._dialect.case_sensitive(name):
            return name
        return exp.to_identifier(name, quoted=True).sql(self._dialect)


def _comment(text: str, size: int | None) -> str:
    return f" -- {shortened(text, size) if size else text}" if text else ""


def _literal(value: object) -> str:
    cell = json_cell(value)
    if isinstance(cell, str):
        return "'" + cell.replace("'", "''") + "'"
    return "NULL" if cell is None else str(cell)
