import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from assay.sql.pool import Session
from evals.models import Attempt
from tests.support.agent_server import AgentServer
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import http_agent, on_model, reasons, run_shop
from tests.support.services import postgres_database
from tests.support.shop import ORDERS, REVENUE, SHOP, WRONG_REVENUE, make_shop, recorded

CASES = tomllib.loads(Path(__file__).with_name("answers.toml").read_text("utf-8"))["cases"]
ONE_MORE = "INSERT INTO orders SELECT MAX(id) + 1, 1, 'north', 'paid', 1 FROM orders"


@pytest.mark.parametrize("entry", CASES, ids=lambda entry: entry["name"])
def test_an_answer_gets_its_reason(entry, push_shop):
    case = {"question": ORDERS["question"], **entry.get("case", ORDERS)}
    push_shop(cases=[case], agent=recorded({"question": case["question"], **entry["answer"]}))
    assert reasons(run_shop()) == [entry["reason"]]


def test_text_cases_need_no_warehouse(push_shop):
    case = {"question": "Greet me", "kind": "text", "text": "Hello."}
    with ModelServer(["Hello."]) as model:
        keys = {"agent": {"kind": "builtin"}, "evaluator": {"kind": "execution"}}
        push_shop(warehouse=None, cases=[case], **on_model(model), **keys)
        assert reasons(run_shop()) == ["match"]


def test_a_query_past_its_time_limit_fails_and_spoils_no_other_case(push_shop):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n"
    push_shop(query_timeout=0.5, agent=recorded({**ORDERS, "sql": endless}, REVENUE))
    assert reasons(run_shop()) == ["answer_timeout", "match"]


def test_a_reference_that_no_longer_runs_is_an_error(shop, tmp_path):
    make_shop(tmp_path / "shop.sqlite", "ALTER TABLE orders DROP COLUMN status")
    ran = run_shop()
    assert (ran.status, reasons(ran)) == (3, ["match", "reference_error"])


def test_only_a_sample_of_a_whole_comparison_is_stored(push_shop):
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
    case, answer = ({**ORDERS, "sql": many.format(n) + "SELECT i FROM n"} for n in (2000, 1999))
    push_shop(cases=[case], agent=recorded(answer))
    assert reasons(run_shop()) == ["missing_rows"]
    evidence = Attempt.objects.get().evidence
    assert (evidence["expected"]["total"], len(evidence["expected"]["rows"])) == (2000, 50)
    assert evidence["missing"] == [[2000]]


@pytest.fixture(params=["sqlite", "postgresql"])
def live_warehouse(request, tmp_path):
    """Its URL, and a connection that can write to it."""
    if request.param == "sqlite":
        path = make_shop(tmp_path / "live.sqlite", f"PRAGMA journal_mode=WAL; {SHOP}")
        with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as db:
            yield f"sqlite:///{path}", db
    else:
        with postgres_database(SHOP) as url, psycopg.connect(url, autocommit=True) as db:
            yield url, db


def test_rows_that_arrive_between_any_two_queries_are_not_blamed_on_the_agent(
    live_warehouse, push_shop, monkeypatch
):
    url, writer = live_warehouse
    push_shop(warehouse=url, agent=recorded(ORDERS, WRONG_REVENUE), concurrency=1)
    execute = Session.execute

    def execute_and_write(*arguments):
        rows = execute(*arguments)
        writer.execute(ONE_MORE)
        return rows

    monkeypatch.setattr(Session, "execute", execute_and_write)
    assert reasons(run_shop()) == ["match", "different_values"]
    assert writer.execute(ORDERS["sql"]).fetchone()[0] >= 5 + 4


GOLDEN = [
    {**ORDERS, "golden": True},
    {"key": "twin", "question": "how many ORDERS", "sql": "SELECT 2 + 3", "golden": True},
    {"key": "paid", "question": "How many paid orders?", "sql": "SELECT 1 + 2", "golden": True},
    {"key": "open", "question": "How many open orders?", "sql": "SELECT 0 + 1", "example": True},
]


def test_an_http_agent_gets_the_golden_assets_but_never_its_own_case(push_shop):
    with AgentServer([{"sql": "SELECT 5"}]) as agent:
        push_shop(cases=GOLDEN, agent=http_agent(agent), concurrency=1)
        run_shop()
    shown = [[asset["key"] for asset in body["context"]["golden"]] for body in agent.requests]
    assert shown == [["paid"], ["paid"], ["orders", "twin"], ["orders", "twin", "paid"]]


def test_the_builtin_agent_gets_the_golden_assets_but_never_its_own_case(push_shop):
    with ModelServer(["```sql\nSELECT COUNT(id) FROM orders\n```"]) as model:
        keys = {"agent": {"kind": "builtin"}, "evaluator": {"kind": "execution"}}
        push_shop(cases=GOLDEN, **on_model(model), **keys)
        assert reasons(run_shop("--case", "orders")) == ["match"]
    prompt = prompt_of(model.requests[0])
    assert [case["key"] for case in GOLDEN if case["sql"] in prompt] == ["paid"]


@pytest.mark.parametrize("switch", ["golden", "example"])
def test_a_switch_never_changes_how_a_case_is_graded(switch, push_shop):
    cases = [{**case, switch: True} for case in (ORDERS, REVENUE)]
    push_shop(cases=cases, agent=recorded(ORDERS, WRONG_REVENUE))
    assert reasons(run_shop()) == ["match", "different_values"]


def test_a_case_with_no_recorded_answer_says_so(push_shop):
    push_shop(agent=recorded(ORDERS))
    result = run_shop().json["results"][1]
    assert (result["reason"], "No answer is recorded" in result["detail"]) == ("empty_answer", True)


@pytest.mark.parametrize(
    ("reference", "answer", "words"),
    [
        ("0.1 + 0.2", "1.1 + 2.2", "is 3.3 instead of 0.3."),
        ("1e14 + 0.5", "1e14 + 1.5", "is 100000000000001.5 instead of 100000000000000.5."),
    ],
)
def test_a_failure_quotes_floats_with_no_more_digits_than_it_needs(
    reference, answer, words, push_shop
):
    case, given = ({**ORDERS, "sql": f"SELECT {value} AS x"} for value in (reference, answer))
    push_shop(cases=[case], agent=recorded(given))
    assert run_shop().json["results"][0]["detail"].endswith(words)


@pytest.mark.parametrize(
    ("evaluator", "own", "reason"),
    [
        ({}, {}, "duplicates"),
        ({"allow": ["duplicates"]}, {}, "match"),
        ({"allow": ["duplicates"]}, {"forbid": ["duplicates"]}, "extra_rows"),
    ],
)
def test_a_run_applies_the_rules_on_forms(evaluator, own, reason, push_shop):
    case = {"question": "Which statuses are there?", "sql": "SELECT DISTINCT status FROM orders"}
    agent = recorded({**case, "sql": "SELECT status FROM orders"})
    push_shop(cases=[case | own], agent=agent, evaluator={"kind": "execution", **evaluator})
    assert reasons(run_shop()) == [reason]


@pytest.mark.parametrize(
    "privacy", [{"store_values": False}, {"masked_columns": ["orders.id"]}, {}]
)
def test_a_value_before_its_rounding_is_kept_only_where_values_are(privacy, push_shop):
    sql = "SELECT ROUND(MIN(id) / {}, 1) AS score FROM orders"
    case = {"question": "What is the score?", "sql": sql.format("7.0")}
    push_shop(cases=[case], agent=recorded({**case, "sql": sql.format("8.0")}), **privacy)
    ran = run_shop()
    assert reasons(ran) == ["different_values"]
    assert ("0.1428" in ran.out + str(Attempt.objects.get().evidence)) == (not privacy)
