"""Finds the table that a name means, by the engine's rules of letter case and search path."""

import string

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

from assay.sql.catalog import Catalog, Table

# Engines fold only ASCII letters.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
# An engine looks among its own tables before those on the search path.
SYSTEM_PREFIXES = {"postgres": ("pg_",), "duckdb": ("duckdb_", "pg_", "pragma_", "sqlite_")}


def ascii_lower(name: str) -> str:
    return name.translate(_LOWER)


def quote(name: str, dialect: str) -> str:
    if dialect == "sqlite":  # There, a double-quoted name that is not found becomes a string.
        return "`" + name.replace("`", "``") + "`"
    return exp.to_identifier(name, quoted=True).sql(dialect)


class Names:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.dialect = catalog.dialect
        self.tables = (*catalog.tables, *catalog.unreadable)
        self._strategy = Dialect.get_or_raise(catalog.dialect).normalization_strategy
        if catalog.dialect == "mysql":  # Only its tables' names can be exact, which `find` checks.
            self._strategy = NormalizationStrategy.CASE_INSENSITIVE
        self._by_name = {(self.fold(t.schema), self.fold(t.name)): t for t in self.tables}
        self._bare_names = {name for _, name in self._by_name}

    def fold(self, name: str, *, quoted: bool = True) -> str:
        """Equal for two names that the engine takes for the same."""
        if self._strategy is NormalizationStrategy.CASE_INSENSITIVE:
            return ascii_lower(name)
        if quoted or self._strategy is NormalizationStrategy.CASE_SENSITIVE:
            return name
        lowers = self._strategy is NormalizationStrategy.LOWERCASE
        return name.translate(_LOWER if lowers else _UPPER)

    def key(self, name: exp.Expr) -> str:
        return self.fold(name.name, quoted=bool(name.args.get("quoted")))

    def is_taken(self, key: str) -> bool:
        """Whether some table, the engine's own included, may have this name."""
        return key in self._bare_names or key.startswith(SYSTEM_PREFIXES.get(self.dialect, ()))

    def find(self, parts: list[exp.Expr], home: str = "") -> Table | None:
        """`home` is the schema of the view in whose definition the name stands."""
        *qualifiers, name = (self.key(part) for part in parts)
        found = (self._by_name.get((schema, name)) for schema in self._schemas(qualifiers, home))
        if not qualifiers and name.startswith(SYSTEM_PREFIXES.get(self.dialect, ())):
            return None
        table = next(filter(None, found), None)
        if table and self.catalog.exact_table_names:
            spelling = [table.schema, table.name][-len(parts) :]
            return table if [part.name for part in parts] == spelling else None
        return table

    def qualified(self, table: Table) -> str:
        parts = (self.catalog.database, table.schema, table.name)
        return ".".join(quote(part, self.dialect) for part in parts if part)

    def _schemas(self, qualifiers: list[str], home: str) -> list[str]:
        path = [self.fold(schema) for schema in self.catalog.search_path]
        database = self.fold(self.catalog.database)
        match qualifiers:
            case [] if home and self.dialect == "duckdb":
                return [self.fold(home), *path]
            case [] if home and self.dialect == "snowflake":
                return [home]
            case []:
                return path
            case [schema] if schema == database and self.dialect == "duckdb":
                return [schema, *path]
            case [schema]:
                return [schema]
            case [first, schema] if first == database:
                return [schema]
        return []
