"""Every built-in adapter, run through the suite that another package's adapter would use."""

from contextlib import nullcontext
from urllib.parse import urlsplit

import pytest

from assay.sql.conformance import AdapterSuite
from tests.support.services import mysql_connection
from tests.support.snowflake import snowflake_relay, write_snowflake
from tests.support.warehouses import warehouse_url, write


class BuiltIn(AdapterSuite):
    setup_script = ""

    @classmethod
    def database(cls):
        return warehouse_url(cls.engine, cls.setup_script)

    @classmethod
    def write(cls, url, statements):
        write(url, ";".join(statements))


class TestSQLite(BuiltIn):
    engine = "sqlite"
    setup_script = "PRAGMA journal_mode = WAL"
    failing_condition = "json(note) IS NOT NULL"
    test_a_dropped_connection_is_reopened_but_not_within_a_snapshot = None


class TestDuckDB(BuiltIn):
    engine = "duckdb"
    setup_script = "SELECT 1"
    test_a_snapshot_does_not_see_later_writes = None  # No one can write to an open file.
    test_a_dropped_connection_is_reopened_but_not_within_a_snapshot = None


class TestPostgres(BuiltIn):
    engine = "postgres"

    def drop_connections(self, url):
        write(
            url,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'assay'",
        )


class TestMySQL(BuiltIn):
    engine = "mysql"
    failing_condition = "EXP(LENGTH(note) * 100) > 0"
    random_queries = 200
    misanswered = ("HAVING MAX",)  # By MariaDB 10.11 itself, where it materializes the subquery.

    def drop_connections(self, url):
        others = "SELECT id FROM information_schema.processlist WHERE db = %s"
        with mysql_connection(url.rpartition("/")[0]) as db, db.cursor() as cursor:
            cursor.execute(others, [urlsplit(url).path.strip("/")])
            for (number,) in cursor.fetchall():
                cursor.execute("KILL %s", [number])


@pytest.mark.slow
class TestSnowflake(AdapterSuite):
    slow_query = ""  # The emulator cannot stop a query.
    test_a_snapshot_does_not_see_later_writes = None
    test_closing_stops_a_query_in_flight = None
    random_queries = 25
    write = staticmethod(write_snowflake)

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _emulator(cls):
        with snowflake_relay() as cls.relay:
            yield

    @classmethod
    def database(cls):
        return nullcontext(cls.relay.url())

    def drop_connections(self, url):
        self.relay.expire_sessions()
