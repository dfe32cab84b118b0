import tomllib
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from assay.core.verdicts import Form, FormRules, Outcome
from assay.sql.compare import Reference, compare_queries, order_required
from assay.sql.warehouse import Warehouse
from tests.support.warehouses import warehouse_url

RULES = tomllib.loads(Path(__file__).with_name("forms.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def shop():
    readers = {}
    with ExitStack() as stack:

        def reader(engine):
            if engine not in readers:
                url = stack.enter_context(warehouse_url(engine, RULES["schema"]))
                readers[engine] = stack.enter_context(closing(Warehouse(url))).reader()
            return readers[engine]

        yield reader


def reference_of(case, dialect):
    rules = FormRules(
        allow=frozenset(map(Form, case.get("allow", []))),
        forbid=frozenset(map(Form, case.get("forbid", []))),
        tolerance=case.get("tolerance"),
    )
    sql, question = case["reference"], case["question"]
    ordered = order_required(question, sql, dialect)
    return Reference(sql=sql, question=question, ordered=ordered, rules=rules)


def summary(comparison):
    if comparison.reason.outcome is Outcome.FAILED and comparison.actual:
        return "wrong"
    return " ".join(comparison.forms) if comparison.match else comparison.reason.value


@pytest.mark.parametrize(
    ("engine", "case"),
    [
        pytest.param(engine, case, id=f"{case['name']} on {engine}")
        for case in RULES["cases"]
        for engine in case.get("engines", ["sqlite", "postgres", "duckdb"])
    ],
)
def test_another_form_passes_and_its_wrong_twin_does_not(shop, engine, case):
    wanted = {sql: verdict for verdict, sql in case.get("same", []) + case.get("review", [])}
    wanted |= dict.fromkeys(case.get("wrong", []), "wrong")
    reference = reference_of(case, engine)
    with shop(engine).snapshot() as run:
        found = {sql: compare_queries(run, engine, reference, sql) for sql in wanted}
    surprises = [
        (sql, wanted[sql], comparison.detail)
        for sql, comparison in found.items()
        if summary(comparison) != wanted[sql]
    ]
    assert not surprises, "\n".join(map(str, surprises))
