"""A doubt of each kind on the shop: the answer that raises it, a rewording, and a wrong twin."""

from dataclasses import dataclass

from tests.support.commands import assay
from tests.support.scripts import run_shop
from tests.support.shop import REVENUE, recorded

REVIEWING = {"evaluator": {"kind": "execution", "probe": "review"}}


@dataclass(frozen=True)
class Doubt:
    reason: str
    question: str
    reference: str
    answer: str
    reworded: str
    wrong: str
    accepting: str  # How the line starts.
    rejecting: str

    @property
    def case(self):
        return {"key": "doubt", "question": self.question, "sql": self.reference}

    def agent(self, sql=None):
        return recorded({**self.case, "sql": sql or self.answer})

    @property
    def keys(self):
        return {"cases": [self.case], "agent": self.agent(), **REVIEWING}


def _form(name, question, reference, answer, reworded, wrong):
    lines = f"allow: [{name}]", f"forbid: [{name}]"
    return Doubt(name, question, reference, answer, reworded, wrong, *lines)


_OPEN = "SELECT c.name, COUNT(o.id) AS n FROM customers c {} orders o ON {} GROUP BY c.name"
_SPENT = "SELECT {} FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id {}"
DOUBTS = {
    "zero_rows": _form(
        "zero_rows",
        "How many open orders per customer?",
        _OPEN.format("JOIN", "o.customer_id = c.id AND o.status = 'open'"),
        _OPEN.format("LEFT JOIN", "o.customer_id = c.id AND o.status = 'open'"),
        _OPEN.format("LEFT OUTER JOIN", "o.status IN ('open') AND c.id = o.customer_id"),
        _OPEN.format("LEFT JOIN", "o.customer_id = c.id AND o.status = 'refunded'"),
    ),
    "duplicates": _form(
        "duplicates",
        "List the regions of our customers.",
        "SELECT DISTINCT region FROM customers",
        "SELECT region FROM customers",
        "SELECT c.region FROM customers AS c",
        "SELECT region FROM customers WHERE id < 3",
    ),
    "fewer_columns": _form(
        "fewer_columns",
        "Which customers are in the north?",
        "SELECT name, region FROM customers WHERE region = 'north'",
        "SELECT name FROM customers WHERE region = 'north'",
        "SELECT c.name FROM customers c WHERE c.region IN ('north')",
        "SELECT name FROM customers",
    ),
    "id_for_name": _form(
        "id_for_name",
        "How much has each customer spent?",
        _SPENT.format("c.name, SUM(o.total) AS spent", ""),
        _SPENT.format("c.id, SUM(o.total) AS spent", ""),
        _SPENT.format("c.id AS customer_id, SUM(total) AS spent", "ORDER BY 1"),
        _SPENT.format("c.id, MAX(o.total) AS spent", ""),
    ),
    "full_ranking": _form(
        "full_ranking",
        "Which customer has spent the most?",
        _SPENT.format("c.name", "ORDER BY SUM(o.total) DESC LIMIT 1"),
        _SPENT.format("c.name", "ORDER BY SUM(o.total) DESC"),
        _SPENT.format("c.name, SUM(total) AS spent", "ORDER BY spent DESC"),
        _SPENT.format("c.name", "ORDER BY SUM(o.total)"),
    ),
    "the answer mends the reference": Doubt(
        "suspect_reference",
        "How many paid orders?",
        "SELECT COUNT(*) FROM orders WHERE status = 'Paid'",
        "SELECT COUNT(*) FROM orders WHERE status = 'paid'",
        "SELECT COUNT(o.id) FROM orders o WHERE o.status IN ('paid')",
        "SELECT COUNT(*) FROM orders WHERE status = 'open'",
        "sql: SELECT COUNT(*) FROM orders WHERE status =",
        "rejected_queries:",
    ),
    "the answer shares the flaw": Doubt(
        "suspect_reference",
        "How many paid orders?",
        "SELECT COUNT(*) FROM orders WHERE status = 'Paid'",
        "SELECT COUNT(id) FROM orders WHERE status = 'Paid'",
        "SELECT COUNT(o.id) FROM orders o WHERE o.status IN ('Paid')",
        "SELECT COUNT(*) FROM orders WHERE status = 'open'",
        "ignore_flaws: [misspelt_value]",
        "sql: SELECT COUNT(*) FROM orders WHERE status =",
    ),
    "the reference finds nothing": Doubt(
        "suspect_reference",
        "Who is in the south?",
        "SELECT name FROM customers WHERE region = 'South'",
        "SELECT name FROM customers WHERE region = 'south'",
        "SELECT c.name FROM customers c WHERE c.region IN ('south')",
        "SELECT name FROM customers WHERE id > 9",
        "sql: SELECT name FROM customers WHERE region =",
        "rejected_queries:",
    ),
    "luck": Doubt(
        "right_by_luck",
        "How many orders are large?",
        "SELECT COUNT(*) FROM orders WHERE total > 100",
        "SELECT COUNT(*) FROM orders WHERE total > 300",
        "SELECT COUNT(o.id) FROM orders AS o WHERE NOT o.total <= 300",
        "SELECT COUNT(*) FROM orders WHERE status = 'open'",
        "alternatives:",
        "rejected_queries:",
    ),
}
DUPLICATES, LUCK = DOUBTS["duplicates"], DOUBTS["luck"]
HEDGED = {**REVENUE, "sql": "", "text": "It is either 440.5 or 510.5, I am not sure."}


def only_result(*flags):
    [result] = run_shop(*flags).json["results"]
    return result


def verdict_of(result):
    return result["outcome"], result["reason"]


def settle(result, decision):
    return assay("settle", "shop", result["id"], f"--{decision}", "--json")
