"""Reads a SQLite file's tables, views, columns and keys."""

import sqlite3
from dataclasses import replace
from itertools import groupby

from assay.sql.catalog import Catalog, Column, ForeignKey, Table

# Shadow tables, which hold a virtual table's rows a second time, are left out.
_TABLES = r"""
    SELECT m.name, l.type, m.sql FROM sqlite_master m
    JOIN pragma_table_list l ON l.name = m.name AND l.schema = 'main'
    WHERE m.type IN ('table', 'view') AND l.type <> 'shadow'
      AND m.name NOT LIKE 'sqlite\_%' ESCAPE '\'
    ORDER BY m.name
"""
_COLUMNS = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1'
_UNIQUE = """
    SELECT l.name, i.name FROM pragma_index_list(?) l, pragma_index_info(l.name) i
    WHERE l."unique" AND NOT l.partial AND l.origin <> 'pk' ORDER BY l.name, i.seqno
"""
_UNIQUE_INDEXES = """
    SELECT m.sql FROM pragma_index_list(?) l JOIN sqlite_master m USING (name)
    WHERE l."unique" AND l.origin = 'c' AND m.type = 'index' ORDER BY name
"""
_FOREIGN = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'


def read_catalog(db: sqlite3.Connection) -> Catalog:
    read = (_table(db, *row) for row in db.execute(_TABLES).fetchall())
    tables = {table.name.lower(): table for table in read if table}
    linked = (replace(t, foreign_keys=_foreign_keys(db, t, tables)) for t in tables.values())
    return Catalog("sqlite", tuple(linked), search_path=("main",))


def _table(db: sqlite3.Connection, name: str, kind: str, definition: str) -> Table | None:
    try:
        rows = db.execute(_COLUMNS, [name]).fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
        return None  # A view of a dropped table, or a virtual table whose module is absent.
    key = [row for row in sorted(rows, key=lambda row: row[3]) if row[3]]
    is_rowid = len(key) == 1 and key[0][1].upper() == "INTEGER"
    return Table(
        name=name,
        schema="main",
        label=name,
        columns=tuple(
            Column(name=column, type=declared, nullable=not (required or (in_key and is_rowid)))
            for column, declared, required, in_key in rows
        ),
        primary_key=tuple(row[0] for row in key),
        unique_keys=_unique_keys(db, name),
        is_view=kind == "view",
        definition="" if kind == "table" else definition,
        creation=(definition, *(sql for (sql,) in db.execute(_UNIQUE_INDEXES, [name]))),
    )


def _unique_keys(db: sqlite3.Connection, name: str) -> tuple[tuple[str, ...], ...]:
    indexes = groupby(db.execute(_UNIQUE, [name]), key=lambda row: row[0])
    keys = (tuple(column for _, column in rows) for _, rows in indexes)
    return tuple(key for key in keys if None not in key)  # None stands for an expression.


def _foreign_keys(
    db: sqlite3.Connection, table: Table, tables: dict[str, Table]
) -> tuple[ForeignKey, ...]:
    keys = []
    for _, rows in groupby(db.execute(_FOREIGN, [table.name]), key=lambda row: row[0]):
        _, targets, columns, written = zip(*rows, strict=True)
        # SQLite lets a key name a table or a column that does not exist.
        if other := tables.get(targets[0].lower()):
            found = map(other.column, other.primary_key if None in written else written)
            references = tuple(column.name for column in found if column)
            if len(references) == len(columns):
                keys.append(ForeignKey(columns=columns, table=other.label, references=references))
    return tuple(keys)
