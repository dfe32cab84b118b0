"""SQLite: an empty database in memory, made by the warehouse's own CREATE statements."""

import sqlite3
import time
from functools import cache

from assay.sql import limits
from assay.sql.catalog import Table
from assay.sql.engines.fetching import fetch_all
from assay.sql.errors import QueryFailed
from assay.sql.guard.names import quote
from assay.sql.probe.budget import Budget, CannotProbe
from assay.sql.probe.constraints import Database, Record
from assay.sql.probe.reading import Reading
from assay.sql.probe.stage import Stage
from assay.sql.rows import Rows
from assay.sql.warehouse import Reader

_STEPS_BETWEEN_LOOKS = 20_000


class SQLiteStage(Stage):
    def __init__(self, reader: Reader, reading: Reading, budget: Budget) -> None:
        self._checked = cache(reader.checked)
        self._budget = budget
        self._computed: dict[str, set[str]] = {}
        self._loaded: dict[str, list[Record] | None] = {}
        self._is_backwards = False
        self._stop_at = float("inf")
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        self._db.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
        self._db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.CELL_CHARACTERS)
        self._db.set_progress_handler(
            lambda: time.monotonic() > self._stop_at, _STEPS_BETWEEN_LOOKS
        )
        # They are tested like stated conditions, which tells the rows at fault.
        self._db.execute("PRAGMA ignore_check_constraints = ON")
        self._tables = [*reading.tables.values(), *reading.views.values()]

    def __enter__(self) -> "SQLiteStage":
        for table in self._tables:
            self.computed_columns(table)
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def computed_columns(self, table: Table) -> set[str]:
        if table.label not in self._computed:
            try:
                for statement in table.creation:
                    self._db.execute(statement)
                hidden = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden"
                rows = [] if table.is_view else self._db.execute(hidden, [table.name]).fetchall()
            except sqlite3.Error as error:
                raise CannotProbe(f"an empty '{table.label}' cannot be made ({error})") from None
            self._computed[table.label] = {name for (name,) in rows}
        return self._computed[table.label]

    def load(self, database: Database, *, backwards: bool = False) -> bool:
        self._stop_at = float("inf")
        if backwards != self._is_backwards:
            self._db.execute(f"PRAGMA reverse_unordered_selects = {int(backwards)}")
            self._is_backwards = backwards
        try:
            for label in dict.fromkeys([*self._loaded, *database]):
                if (rows := database.get(label, [])) != self._loaded.get(label, []):
                    self._fill(label, rows)
        except (sqlite3.Error, UnicodeError):
            return False
        return True

    def run(self, sql: str) -> Rows:
        text = self._checked(sql)
        self._stop_at = time.monotonic() + self._budget.for_query()
        try:
            cursor = self._db.execute(text)
            return Rows(
                tuple(column[0] for column in cursor.description), fetch_all(cursor.fetchmany)
            )
        except sqlite3.Error as error:
            raise QueryFailed(str(error)) from None

    def _fill(self, label: str, rows: list[Record]) -> None:
        self._loaded[label] = None
        table = quote(label, "sqlite")
        self._db.execute(f"DELETE FROM {table}")
        if rows:
            names = list(rows[0])
            # Not the table's own ON CONFLICT, which could drop a row without a word.
            insert = f"INSERT OR ABORT INTO {table} {_values_clause(tuple(names))}"
            self._db.executemany(insert, [[row[name] for name in names] for row in rows])
        self._loaded[label] = rows


def _values_clause(names: tuple[str, ...]) -> str:
    columns = ", ".join(quote(name, "sqlite") for name in names)
    return f"({columns}) VALUES ({', '.join('?' * len(names))})" if names else "DEFAULT VALUES"
