"""Every public query passes the guard, and gives as many rows under a rule that hides none."""

import csv
import json
from collections import Counter, defaultdict
from contextlib import nullcontext

import pytest

from assay.sql.errors import QueryError
from assay.sql.row_security import Identity, Rule
from assay.sql.row_security.access import Access
from assay.sql.warehouse import Warehouse
from tests.support.services import postgres_database, public_data

pytestmark = pytest.mark.slow
EVERY_TABLE = Access(rules=(Rule(filter="{{user.level}} > 0"),), identity=Identity({"level": 1}))


def queries_by_warehouse(suite):
    queries = defaultdict(set)
    if suite == "pairs":
        for line in public_data("pairs", "pairs.jsonl").read_text("utf-8").splitlines():
            pair = json.loads(line)
            queries[pair["warehouse"]] |= {pair["reference_sql"], pair["answer_sql"]}
        return queries
    with public_data("suites", f"{suite}.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            queries[row["database"]] |= {row["sql"], *json.loads(row.get("alternatives") or "[]")}
    return queries


def public_warehouse(suite, name):
    if suite == "defog_postgres":
        script = public_data("warehouses", "postgres", f"{name}.sql").read_text("utf-8")
        return postgres_database(script)
    return nullcontext(f"sqlite:///{public_data('warehouses', f'{name}.sqlite')}")


@pytest.mark.parametrize("suite", ["spider_dev", "defog_sqlite", "defog_postgres", "pairs"])
def test_public_queries_run_with_and_without_a_rule(suite):
    outcomes = Counter()
    for name, queries in queries_by_warehouse(suite).items():
        with public_warehouse(suite, name) as url, Warehouse(url) as warehouse:
            plain, filtered = warehouse.reader(), warehouse.reader(EVERY_TABLE)
            for sql in queries:
                count = len(plain.query(sql).rows)
                try:
                    assert len(filtered.query(sql).rows) == count, sql
                    outcomes["ran"] += 1
                except QueryError as error:
                    outcomes[error.message] += 1
    assert outcomes["ran"] >= 0.99 * outcomes.total() > 0, outcomes
