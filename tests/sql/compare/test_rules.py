import tomllib
from pathlib import Path

import pytest

from assay.sql.compare import Reference, compare_queries, order_required


def load(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


def on_each_engine(name):
    return [
        pytest.param(engine, case, id=f"{case['name']} on {engine}")
        for case in load(name)["cases"]
        for engine in case.get("engines", ["sqlite", "postgres", "duckdb"])
    ]


@pytest.mark.parametrize(("engine", "case"), on_each_engine("values.toml"))
def test_values_are_judged_alike_in_both_directions(players, engine, case):
    run = players(engine).query
    comparison = compare_queries(run, engine, Reference(sql=case["reference"]), case["answer"])
    assert comparison.reason == case["reason"], comparison.detail
    if len(comparison.expected.columns) == len(comparison.actual.columns):
        reverse = compare_queries(run, engine, Reference(sql=case["answer"]), case["reference"])
        assert reverse.match is comparison.match


@pytest.mark.parametrize(("engine", "case"), on_each_engine("ties.toml"))
def test_only_ties_are_free(players, engine, case):
    reference = Reference(sql=case["reference"], ordered=case.get("ordered", True))
    wanted = dict.fromkeys(case.get("passes", []), "passed") | dict.fromkeys(
        case["fails"], "failed"
    )
    with players(engine).snapshot() as run:
        found = {sql: compare_queries(run, engine, reference, sql).reason.outcome for sql in wanted}
    assert found == wanted


@pytest.mark.parametrize("verdict", ["required", "free"])
def test_the_question_decides_whether_a_sort_matters(verdict):
    questions = load("order.toml")[verdict]
    sql = "SELECT a FROM t ORDER BY b"
    required = [question for question in questions if order_required(question, sql, "sqlite")]
    assert required == (questions if verdict == "required" else [])


@pytest.mark.parametrize("verdict", ["sorted", "unsorted"])
def test_only_an_outer_sort_can_be_required(verdict):
    queries = load("order.toml")[verdict]
    required = [sql for sql in queries if order_required("Sort them.", sql, "postgres")]
    assert required == (queries if verdict == "sorted" else [])
