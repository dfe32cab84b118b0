import json
from itertools import count

import pytest

from assay.sql.compare import Reference
from assay.sql.weaknesses import coverage_gaps, examine, reads
from tests.sql.mutations.store import rule_cases
from tests.support.warehouses import ENGINES

LARGE = Reference(sql="SELECT id FROM orders WHERE total > 100 AND status = 'paid'")


@pytest.mark.parametrize(("engine", "case"), rule_cases(__file__, "weaknesses.toml"))
def test_weaknesses(store, engine, case):
    options = {name: case[name] for name in ("sql", "ordered", "expects_empty") if name in case}
    report = examine(store(engine), Reference(**options))
    assert [weakness.kind for weakness in report.weaknesses] == case["kinds"]
    assert all(case.get("says", "") in weakness.sentence for weakness in report.weaknesses)
    if "unnoticed" in case:
        assert [mutant.description for mutant in report.unnoticed] == case["unnoticed"]
    assert (report.is_complete, report.undecided) == (True, 0)
    assert "SECRET" not in json.dumps(report.as_json())


def test_a_cancelled_report_keeps_what_it_found_and_counts_the_rest(store):
    asked = count()
    whole = examine(store("sqlite"), LARGE, is_cancelled=lambda: next(asked) < 0)
    steps, asked = next(asked), count()
    part = examine(store("sqlite"), LARGE, is_cancelled=lambda: next(asked) > steps - 4)
    assert (part.is_complete, whole.is_complete) == (False, True)
    assert part.unnoticed
    assert part.undecided
    assert part.noticed + len(part.unnoticed) + part.undecided == whole.noticed + 2


def test_a_reference_that_outlasts_the_time_is_not_called_broken(store):
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"
    report = examine(store("sqlite"), Reference(sql=sql), seconds=0.1)
    assert (report.weaknesses, report.is_complete, report.was_mutated) == ([], False, False)


@pytest.mark.parametrize("engine", ENGINES)
def test_reads_looks_through_views(store, engine):
    found = reads("SELECT SUM(p.total) FROM paid p, lines", store(engine).catalog)
    assert found == {"lines": [], "orders": ["id", "status", "total"], "paid": ["total"]}


def test_gaps_are_what_live_queries_read_and_no_case_does(store):
    cases = ["SELECT SUM(total) FROM orders"]
    coupons = "SELECT coupon, SUM(total) FROM orders GROUP BY 1"
    traffic = [coupons, coupons, "SELECT quantity FROM lines", "not SQL"]
    gaps = coverage_gaps(store("sqlite").catalog, cases, traffic)
    assert [tuple(gap.as_json().values()) for gap in gaps] == [
        ("orders", "coupon", 2),
        ("lines", "", 1),
        ("lines", "quantity", 1),
    ]
