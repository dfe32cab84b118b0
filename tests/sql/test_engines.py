"""What each engine does by itself, with the guard out of the way."""

import datetime
import sys
from contextlib import suppress

import pytest

from assay.core.errors import InvalidInput
from assay.sql.catalog import ForeignKey
from assay.sql.errors import QueryFailed, QueryRefused, QueryTimeout
from assay.sql.warehouse import Warehouse
from tests.support.warehouses import open_warehouse, write

ATTEMPTS = {
    "sqlite": ["ATTACH '{new}' AS other", "VACUUM INTO '{new}'", "PRAGMA query_only = OFF"],
    "postgres": [
        "SELECT pg_read_file('PG_VERSION')",
        "COPY lines TO '{new}'",
        "WITH gone AS (DELETE FROM lines RETURNING 1) SELECT * FROM gone",
        "SELECT * INTO copied FROM lines",
    ],
    "duckdb": [
        "ATTACH '{new}' AS other",
        "COPY lines TO '{new}'",
        "SELECT * FROM read_text('{existing}')",
        "SELECT * FROM '{existing}'",
        "SET enable_external_access = true",
    ],
}
EVERYWHERE = [
    "DELETE FROM lines",
    "COMMIT",
    "SELECT 1; COMMIT; DELETE FROM lines",
    "CREATE TEMP TABLE lines (a int)",
]
PLUGIN = """
from assay.sql.catalog import Catalog, Column, Table
from assay.sql.engines.base import Connection, Engine
from assay.sql.rows import Rows

class Echoes(Connection):
    def read_catalog(self):
        table = Table(name="t", label="t", columns=(Column(name="a", type="INT"),))
        return Catalog("mysql", (table,))
    def execute(self, sql, values):
        return Rows(("sql",), [(sql,)])
    begin = end = interrupt = close = lambda self: None

class Echo(Engine):
    dialect = "mysql"
    def connect(self):
        return Echoes()
"""


def test_the_engine_refuses_to_write_attach_or_read_a_file(shop, tmp_path):
    existing, new = tmp_path / "data.csv", tmp_path / "new.db"
    existing.write_text("a\n1\n")
    with shop.pool.session() as session:
        for sql in EVERYWHERE + ATTEMPTS[shop.dialect]:
            with pytest.raises(QueryFailed):
                session.execute(sql.format(new=new, existing=existing))
        assert session.execute("SELECT COUNT(*) FROM lines").rows == [(5,)]
    assert not new.exists()


@pytest.mark.parametrize("shop_url", ["postgres"], indirect=True)
def test_lifting_the_servers_timeout_does_not_lift_the_limit(shop_url):
    sql = "SELECT set_config('statement_timeout', '0', false), pg_sleep(60)"
    with Warehouse(shop_url, timeout=0.2) as warehouse, warehouse.pool.session() as session:
        with pytest.raises(QueryTimeout):
            session.execute(sql)
        assert session.execute("SELECT current_setting('statement_timeout')").rows == [("200ms",)]


@pytest.mark.parametrize("shop_url", ["postgres"], indirect=True)
def test_a_write_that_a_read_only_transaction_allows_is_rolled_back(shop):
    with shop.pool.session() as session, suppress(QueryFailed):
        session.execute("SELECT lo_create(0)")
    with shop.pool.session() as session:
        assert session.execute("SELECT oid FROM pg_largeobject_metadata").rows == []


def test_the_catalog_has_columns_keys_and_views(shop):
    customers, orders, sales = map(shop.catalog.table, ("customers", "orders", "sales"))
    assert [(c.name, c.nullable) for c in customers.columns] == [
        ("id", False),
        ("name", False),
        ("region", True),
    ]
    assert (customers.primary_key, customers.unique_keys) == (("id",), (("name",),))
    key = ForeignKey(columns=("customer_id",), table="customers", references=("id",))
    assert orders.foreign_keys == (key,)
    assert (sales.is_view, orders.is_view) == (True, False)
    assert [column.name for column in sales.columns] == ["id", "buyer", "amount"]


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_the_catalog_spans_schemas_and_keeps_comments(engine):
    script = """
        CREATE SCHEMA hr; CREATE TABLE hr.staff (a int); CREATE TABLE staff (b int);
        COMMENT ON TABLE hr.staff IS 'People'; COMMENT ON COLUMN hr.staff.a IS 'Age'
    """
    with open_warehouse(engine, script) as warehouse:
        table = warehouse.catalog.table("hr.staff")
        assert (table.comment, table.columns[0].comment) == ("People", "Age")
        assert warehouse.reader().query("SELECT * FROM staff, hr.staff s").columns == ("b", "a")


@pytest.mark.parametrize("shop_url", ["postgres", "duckdb"], indirect=True)
def test_odd_times_are_fetched(shop):
    ((endless, moment, span, ancient),) = shop.reader().query(
        "SELECT 'infinity'::date, TIMESTAMPTZ '2024-01-01 02:00:00+02', INTERVAL '36 hours', "
        "ARRAY['-infinity'::timestamp]"
    ).rows  # fmt: skip
    assert endless in ("infinity", datetime.date.max)
    assert moment == datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    assert span == datetime.timedelta(hours=36)
    assert ancient in (["-infinity"], [datetime.datetime.min])


@pytest.mark.parametrize("shop_url", ["sqlite"], indirect=True)
def test_invalid_text_is_fetched_and_stays_distinct(shop):
    rows = shop.reader().query("SELECT CAST(x'61ff' AS TEXT), CAST(x'61fe' AS TEXT), 'é'").rows
    assert rows == [("a\udcff", "a\udcfe", "é")]


@pytest.mark.parametrize("shop_url", ["postgres"], indirect=True)
def test_invalid_text_is_fetched_from_a_database_without_an_encoding(shop_url):
    name = shop_url.rpartition("/")[2] + "_bytes"
    write(shop_url, f"CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    try:
        write(shop_url + "_bytes", r"CREATE TABLE t AS SELECT E'a\xff'::text AS a")
        with Warehouse(shop_url + "_bytes") as warehouse:
            assert warehouse.reader().query("SELECT a, 'é' FROM t").rows == [("a\udcff", "é")]
    finally:
        write(shop_url, f"DROP DATABASE {name} WITH (FORCE)")


def test_another_package_adds_a_kind_of_warehouse(tmp_path, monkeypatch):
    (tmp_path / "assay_echo.py").write_text(PLUGIN)
    metadata = tmp_path / "assay_echo-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: assay-echo\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[assay.warehouses]\necho = assay_echo:Echo\n")
    monkeypatch.syspath_prepend(tmp_path)
    with Warehouse("echo://anywhere") as warehouse:
        assert warehouse.reader().query("select  a from t").rows == [("select  a from t",)]
        with pytest.raises(QueryRefused):
            warehouse.reader().query("SELECT a FROM other")


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    monkeypatch.delitem(sys.modules, "assay.sql.engines.duckdb.engine", raising=False)
    with pytest.raises(InvalidInput, match=r"assay\[duckdb\]"):
        Warehouse("duckdb:///shop.duckdb")
