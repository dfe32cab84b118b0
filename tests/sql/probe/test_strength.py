import tomllib
from pathlib import Path

import pytest

from assay.sql.errors import QueryTimeout
from assay.sql.probe import ProbeOutcome, Prober
from assay.sql.probe.equivalence import is_same_query
from assay.sql.warehouse import Reader
from tests.sql.probe.test_prober import on_sqlite
from tests.support.warehouses import open_warehouse

CASES = tomllib.loads(Path(__file__).with_name("strengths.toml").read_text("utf-8"))
PAYMENTS = """
CREATE TABLE payments (id INTEGER PRIMARY KEY, status TEXT NOT NULL);
INSERT INTO payments WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1100)
    SELECT i, CASE WHEN i > {last} THEN 'refunded' WHEN i % 2 THEN 'paid' ELSE 'open' END FROM n;
"""
PAID = (
    "SELECT id FROM payments WHERE status = 'paid'",
    "SELECT id FROM payments WHERE status <> 'open'",
)


ON_ENGINES = [
    pytest.param(engine, case, id=f"{engine}-{case['name']}")
    for engine in ("sqlite", "postgres", "duckdb")
    for case in CASES["pairs"]
    if engine == "sqlite" or case.get("on_every_engine")
]


@pytest.mark.parametrize(("store", "case"), ON_ENGINES, indirect=["store"])
def test_a_counterexample_is_strong_unless_it_needs_something_unusual(
    store, prober, case, monkeypatch
):
    if "needs" in case:  # Then the search runs to its end, which is slow on a server.
        effort = 100 if store.dialect == "sqlite" else 25
        monkeypatch.setattr("assay.sql.probe.search.EFFORT_WITH_HABITS", effort)
    probe = prober.probe(case["reference"], case["answer"], seconds=60)
    assert probe.found, probe.summary
    assert (probe.strength, probe.weakness) == (
        ("weak", case["needs"]) if "needs" in case else ("strong", "")
    ), probe.tables


@on_sqlite
def test_one_row_of_null_against_no_rows_is_no_counterexample(store, prober, short_search):
    paid = "FROM orders WHERE status = 'paid'"
    probe = prober.probe(
        f"SELECT MAX(price) {paid}", f"SELECT price {paid} ORDER BY 1 DESC LIMIT 1"
    )
    assert probe.outcome is ProbeOutcome.NONE_FOUND


@on_sqlite
@pytest.mark.parametrize("case", CASES["spellings"], ids=lambda case: case["name"])
def test_only_the_same_query_is_proved_the_same(store, case):
    names = store.reader().lineage.names
    assert is_same_query(case["one"], case["other"], names) is case["same"]


def test_the_same_query_needs_no_search(store, prober):
    probe = prober.probe("SELECT COUNT(price) FROM orders", "select count(o.price) n from orders o")
    assert (probe.outcome, probe.databases_tried) == (ProbeOutcome.NONE_FOUND, 0)


@pytest.mark.parametrize(
    ("last", "check_takes", "strength"),
    [(1090, 1, "strong"), (1090, 1000, "strong"), (1100, 1000, "strong"), (1100, 1, None)],
    ids=["refuted at length", "false and never checked", "true and never checked", "verified"],
)
def test_only_what_was_verified_is_assumed(monkeypatch, last, check_takes, strength):
    query = Reader.query

    def on_a_huge_table(reader, sql, *, seconds):
        if "AS broken" in sql and seconds < check_takes:
            raise QueryTimeout("It ran past the time limit.")
        return query(reader, sql, seconds=seconds)

    monkeypatch.setattr(Reader, "query", on_a_huge_table)
    with open_warehouse("sqlite", PAYMENTS.format(last=last)) as warehouse:
        probe = Prober(warehouse.reader()).probe(*PAID, seconds=60)
    assert probe.strength == strength
    assert any("IN ('open', 'paid')" in each for each in probe.assumed) is (strength is None)
