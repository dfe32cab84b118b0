"""DuckDB: a file opened read-only, with no access to other files and its settings locked."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import duckdb

from assay.core.errors import AssayError
from assay.sql import limits
from assay.sql.catalog import Catalog
from assay.sql.engines.base import Connection, Engine, EngineError
from assay.sql.engines.duckdb.catalog import read_catalog
from assay.sql.engines.duckdb.rules import KIND, RULES
from assay.sql.engines.fetching import fetch_all
from assay.sql.engines.files import WarehouseFile, path_of
from assay.sql.errors import ResultTooLarge
from assay.sql.rows import Rows

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": limits.DUCKDB_MEMORY,
    "temp_directory": "",
    "enable_external_access": False,
    "lock_configuration": True,
}
_BEFORE_ANY_ROW = (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException)


class DuckDB(Engine):
    dialect = "duckdb"
    rules = RULES
    kind = KIND
    placeholder = "${}"
    fence = "OFFSET 0"

    def __init__(self, url: str, timeout: float) -> None:
        super().__init__(url, timeout)
        self._path = path_of(url)

    def connect(self) -> Connection:
        return _Connection(WarehouseFile(self._path))


class _Connection(Connection):
    def __init__(self, file: WarehouseFile) -> None:
        self._file = file
        try:
            self._db = duckdb.connect(file.path, read_only=True, config=_SETTINGS)
        except duckdb.Error as error:
            raise file.unavailable(error) from None

    def read_catalog(self) -> Catalog:
        try:
            return read_catalog(self._db)
        except duckdb.Error as error:
            raise self._file.unavailable(error) from None

    def begin(self) -> None:
        # No transaction is needed: DuckDB lets nobody write to a file that is open for reading.
        self._file.require_same()

    def execute(self, sql: str, values: Sequence[Any]) -> Rows:
        try:
            statements = self._db.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                message = "Only one SELECT can run. A PIVOT must list its values with IN."
                raise EngineError(message, before_any_row=True)
            self._db.execute(statements[0], values)
            columns = tuple(column[0] for column in self._db.description)
            return Rows(columns, fetch_all(self._db.fetchmany))
        except duckdb.Error as error:
            raise self._explain(error) from None

    def end(self) -> None:
        with suppress(duckdb.Error):
            self._db.execute("")  # Frees a result that was not fetched to its end.

    def interrupt(self) -> None:
        with suppress(duckdb.Error):  # Already closed.
            self._db.interrupt()

    def close(self) -> None:
        self._db.close()

    def _explain(self, error: duckdb.Error) -> AssayError:
        if isinstance(error, duckdb.FatalException | duckdb.ConnectionException):
            return self._file.unavailable(type(error).__name__)
        if isinstance(error, duckdb.OutOfMemoryException):
            return ResultTooLarge(f"The query needs more than {limits.DUCKDB_MEMORY} of memory.")
        message = str(error).partition("\n\nLINE ")[0].strip()
        kind = type(error).__name__.removesuffix("Exception") + " Error"
        return EngineError(message, before_any_row=isinstance(error, _BEFORE_ANY_ROW), kind=kind)
