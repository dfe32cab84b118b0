"""A shop whose agent gets one case right by luck, one in other words, and two wrong alike."""

from tests.support.shop import ORDERS, REVENUE, WRONG_REVENUE, recorded

LARGE = {
    "key": "large",
    "question": "How many orders of 100 or more?",
    "sql": "SELECT COUNT(*) FROM orders WHERE total >= 100",
}
LUCKY_LARGE = {**LARGE, "sql": "SELECT COUNT(*) FROM orders WHERE total > 100"}
PAID = {
    "key": "paid",
    "question": "How many paid orders?",
    "sql": "SELECT COUNT(*) FROM orders WHERE status = 'paid'",
}
NO_BOUNDARY = "orders: total <> 100"

LUCKY = {"cases": [LARGE], "agent": recorded(LUCKY_LARGE)}
MIXED = {
    "cases": [LARGE, ORDERS, REVENUE, PAID],
    "agent": recorded(
        LUCKY_LARGE,
        {**ORDERS, "sql": "SELECT COUNT(id) FROM orders"},
        WRONG_REVENUE,
        {**PAID, "sql": "SELECT COUNT(*) FROM orders AS o"},
    ),
}


def probing(mode, **more):
    return {"evaluator": {"kind": "execution", "probe": mode, **more}}


def by_key(run):
    return {result["key"]: result for result in run["results"]}
