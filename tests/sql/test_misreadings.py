import csv
import json
import tomllib
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from assay.sql.misreadings import misreading
from assay.sql.warehouse import Warehouse
from tests.support.services import mysql_connection, mysql_database, postgres_database, public_data
from tests.support.shop import make_shop

QUERIES = tomllib.loads(Path(__file__).with_name("misreadings.toml").read_text("utf-8"))
TABLE = "CREATE TABLE orders (id int, status text)"


def fault_in(sql, reader):
    return misreading(sql, reader.query, reader.catalog)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.sqlite"
    make_shop(path)
    with Warehouse(f"sqlite:///{path}") as warehouse:
        yield warehouse.reader()


@pytest.mark.parametrize("sql", QUERIES["sound"])
def test_a_query_that_means_what_it_says_has_no_fault(sql, reader):
    assert fault_in(sql, reader) == ""


@pytest.mark.parametrize(
    ("sql", "says"), [(sql, says) for says, each in QUERIES["faults"].items() for sql in each]
)
def test_a_misread_query_gets_its_cause(sql, says, reader):
    assert says in fault_in(sql, reader)


def test_mysql_reads_every_word_in_double_quotes_as_text():
    with mysql_database() as url, Warehouse(url) as warehouse:
        with mysql_connection(url) as connection:
            connection.query(TABLE)
        reader = warehouse.reader()
        assert "backticks" in fault_in("""SELECT id FROM orders WHERE "status" = 'a'""", reader)
        assert "comment" in fault_in("SELECT id FROM orders # a WHERE status = 'a'", reader)
        assert fault_in('SELECT id AS "n" FROM orders WHERE status = "open"', reader) == ""


def test_postgresql_is_asked_whether_a_comment_holds_a_clause():
    with postgres_database(TABLE) as url, Warehouse(url) as warehouse:
        reader = warehouse.reader()
        assert "comment" in fault_in("SELECT id FROM orders -- a WHERE status = 'a'", reader)
        assert fault_in('SELECT "id" FROM orders -- a WHERE nobody = 1', reader) == ""


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["spider_dev", "defog_sqlite"])
def test_no_public_reference_is_misread(suite):
    with ExitStack() as stack:

        @cache
        def reader_of(name):
            url = f"sqlite:///{public_data(f'warehouses/{name}.sqlite')}"
            return stack.enter_context(Warehouse(url)).reader()

        file = stack.enter_context(public_data(f"suites/{suite}.csv").open(encoding="utf-8"))
        for row in csv.DictReader(file):
            for sql in [row["sql"], *json.loads(row.get("alternatives") or "[]")]:
                assert fault_in(sql, reader_of(row["database"])) == "", sql
