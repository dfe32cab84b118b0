"""A suite with one case for each flaw that a reference can have."""

from tests.support.commands import assay
from tests.support.shop import ORDERS, REVENUE


def case(key, sql, question=None):
    return {"key": key, "question": question or f"{key}?", "sql": sql}


LARGE = case("large", "SELECT COUNT(*) FROM orders WHERE total >= 100")
FLAWED = [
    case("gone", "SELECT MAX(customer_id) FROM orders"),
    case("empty", "SELECT id FROM orders WHERE status = 'lost'"),
    case("null", "SELECT SUM(total) FROM orders WHERE status = 'lost'"),
    case("clock", "SELECT date('now')"),
    case("tie", "SELECT name FROM customers ORDER BY region LIMIT 1"),
    ORDERS,
    case("copy", "select count(*) from ORDERS", "how many orders"),
    REVENUE,
    case("rival", "SELECT SUM(total) FROM orders", REVENUE["question"]),
    LARGE,
]


def audit(*flags, status=0):
    ran = assay("audit", "shop", "--json", *flags)
    assert ran.status == status, ran
    return ran.json


def found(report):
    return {(each["key"], each["kind"]) for each in report["findings"]}
