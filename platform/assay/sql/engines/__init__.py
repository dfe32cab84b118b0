"""One module for each kind of warehouse. A driver is imported when a URL first needs it."""

from importlib.metadata import EntryPoint, entry_points

from assay.errors import InvalidInput
from assay.sql.engines.base import Engine
from assay.sql.urls import scheme

GROUP = "assay.warehouses"
_BUILT_IN = {
    "sqlite": "assay.sql.engines.sqlite:SQLite",
    "postgres": "assay.sql.engines.postgres:Postgres",
    "postgresql": "assay.sql.engines.postgres:Postgres",
    "duckdb": "assay.sql.engines.duckdb:DuckDB",
    "mysql": "assay.sql.engines.mysql:MySQL",
    "mariadb": "assay.sql.engines.mysql:MySQL",
    "snowflake": "assay.sql.engines.snowflake:Snowflake",
}
_EXTRAS = {"duckdb": "duckdb", "mysql": "mysql", "mariadb": "mysql", "snowflake": "snowflake"}


def engine_for(url: str, timeout: float) -> Engine:
    name = scheme(url)
    if not name or not url.isprintable():
        raise InvalidInput(
            "A warehouse URL looks like sqlite:///shop.sqlite, duckdb:///shop.duckdb "
            "or postgresql://user@host/database."
        )
    try:
        engine_class: type[Engine] = _entry_point(name).load()
    except ImportError as error:
        extra = f": pip install 'assay[{_EXTRAS[name]}]'" if name in _EXTRAS else "."
        raise InvalidInput(f"A {name} warehouse needs the package {error.name}{extra}") from None
    return engine_class(url, timeout)


def _entry_point(name: str) -> EntryPoint:
    if name in _BUILT_IN:
        return EntryPoint(name, _BUILT_IN[name], GROUP)
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        known = ", ".join(sorted({*_BUILT_IN, *installed.names}))
        raise InvalidInput(f"Unknown kind of warehouse '{name}'. The kinds are: {known}.")
    return installed[name]
