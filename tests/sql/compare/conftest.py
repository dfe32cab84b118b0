import sqlite3
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path

import duckdb
import pytest

from assay.sql.warehouse import Warehouse
from tests.support.services import postgres_database

SCHEMA = tomllib.loads(Path(__file__).with_name("ties.toml").read_text("utf-8"))["schema"]


def create_players(engine, folder, stack):
    if engine == "postgres":
        return stack.enter_context(postgres_database(SCHEMA))
    path = folder / f"players.{engine}"
    if engine == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(SCHEMA)
    else:
        with duckdb.connect(path) as connection:
            connection.execute(SCHEMA)
    return f"{engine}:///{path}"


@pytest.fixture(scope="package")
def players(tmp_path_factory):
    """Gives a reader of the players' warehouse on an engine."""
    readers = {}
    with ExitStack() as stack:

        def reader(engine):
            if engine not in readers:
                url = create_players(engine, tmp_path_factory.mktemp(engine), stack)
                readers[engine] = stack.enter_context(closing(Warehouse(url))).reader()
            return readers[engine]

        yield reader
