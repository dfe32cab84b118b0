import json
import time

import pytest

from assay.sql.compare import Reference, compare_queries
from assay.sql.explain import Outcome, explain, shared_causes
from assay.sql.mutations import mutants, rewrites
from assay.sql.row_security.access import Access
from tests.sql.mutations.store import STORE, rule_cases
from tests.support.warehouses import open_warehouse

REVENUE = Reference(sql="SELECT SUM(total) FROM orders WHERE status = 'paid'")
ALL_TOTALS = "SELECT SUM(total) FROM orders"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"


@pytest.mark.parametrize(("engine", "case"), rule_cases(__file__, "explanations.toml"))
def test_explanation(store, engine, case):
    reader = store(engine)
    reference = Reference(
        sql=case["reference"],
        alternatives=tuple(case.get("alternatives", ())),
        ordered=case.get("ordered", False),
    )
    found = explain(reader, reference, case["answer"])
    assert found.cause == case["cause"], found.sentence
    assert found.outcome is (Outcome.EXPLAINED if case["cause"] else Outcome.NOT_FOUND)
    assert case.get("says", "") in found.sentence
    if case["cause"]:
        assert compare_queries(reader.query, engine, reference, found.repaired_sql).match


def test_each_restyled_mutant_is_traced_to_its_clause(store):
    reader = store("sqlite")
    reference = Reference(
        sql="SELECT c.region, SUM(o.cents) / 100.0 AS euros, COUNT(DISTINCT c.id) FROM orders o "
        "JOIN customers c ON c.id = o.customer_id WHERE o.status = 'paid' AND o.total > 11 "
        "GROUP BY c.region ORDER BY euros LIMIT 1"
    )
    blamed = set()
    for mutant in mutants(reference.sql, reader.catalog):
        found = explain(reader, reference, rewrites(mutant.sql, reader.catalog)[-1])
        if found.outcome is not Outcome.MATCHES:
            assert [change.clause for change in found.changes] == [mutant.clause], found.sentence
            blamed.add(mutant.clause)
    assert len(blamed) >= 7


def test_failures_of_different_cases_share_a_cause(store):
    by_region = "SELECT region FROM customers c JOIN orders o ON c.id = o.customer_id"
    failures = {
        "revenue": (REVENUE, ALL_TOTALS),
        "regions": (Reference(sql=f"{by_region} AND o.status = 'paid'"), f"{by_region} LIMIT 1"),
        "right": (REVENUE, REVENUE.sql),
    }
    stored = {key: explain(store("sqlite"), *pair).as_json() for key, pair in failures.items()}
    groups = shared_causes(json.loads(json.dumps(stored)))
    assert [(group.title, group.members) for group in groups] == [
        ("Missing filter orders.status = 'paid'", ["revenue", "regions"]),
        ("Extra LIMIT", ["regions"]),
    ]


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_an_error_that_quotes_a_row_is_not_repeated(store, engine):
    leaky = "SELECT SUM(CAST(coupon AS INTEGER)) FROM orders"
    assert "SECRET" in compare_queries(store(engine).query, engine, REVENUE, leaky).detail
    for reference, answer in [(REVENUE, leaky), (Reference(sql=leaky), ALL_TOTALS)]:
        assert "SECRET" not in json.dumps(explain(store(engine), reference, answer).as_json())


def test_a_repair_cannot_read_a_hidden_table():
    with open_warehouse("sqlite", STORE) as warehouse:
        reader = warehouse.reader(Access(hidden=frozenset(["orders"])))
        found = explain(reader, REVENUE, "SELECT SUM(total) FROM old_orders")
    assert (found.outcome, found.repaired_sql) == (Outcome.CANNOT_TRY, "")


@pytest.mark.parametrize(
    ("reference", "answer"),
    [
        (REVENUE.sql, "SELECT FROM WHERE"),
        (REVENUE.sql, ""),
        (REVENUE.sql, f"{ALL_TOTALS} WHERE id IN ({'1, ' * 5000} 1)"),
        (REVENUE.sql, f"{ALL_TOTALS} WHERE id > 0{' AND id > 0' * 60}"),
        ("SELECT id FROM orders WHERE id < 0", "SELECT id FROM orders"),
        ("SELECT gone FROM orders", ALL_TOTALS),
    ],
    ids=["syntax", "blank", "long", "conditions", "empty reference", "broken reference"],
)
def test_says_when_it_cannot_try(store, reference, answer):
    assert explain(store("sqlite"), Reference(sql=reference), answer).outcome is Outcome.CANNOT_TRY


def test_stops_a_query_in_flight_when_the_time_is_up(store):
    start = time.monotonic()
    found = explain(store("sqlite"), REVENUE, ENDLESS, seconds=0.1)
    assert found.outcome is Outcome.OUT_OF_TIME
    assert time.monotonic() - start < 5


def test_can_be_cancelled_at_any_step(store):
    outcomes = []
    while Outcome.EXPLAINED not in outcomes:
        answers = iter([False] * len(outcomes))
        found = explain(
            store("sqlite"), REVENUE, ALL_TOTALS, is_cancelled=lambda a=answers: next(a, True)
        )
        outcomes.append(found.outcome)
    assert len(outcomes) > 3
    assert set(outcomes[:-1]) == {Outcome.CANCELLED}
