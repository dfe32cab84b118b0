"""Row security through the whole product: runs, the gate, and what an agent is shown."""

import pytest
from django.apps import apps

from tests.evals.gate.steps import WRONG_AGENT, live, refusal, saved
from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.model_server import ModelServer, ToolCall
from tests.support.scripts import http_agent, on_model, reasons, run_shop, verdict
from tests.support.shop import ORDERS, REGIONS, REVENUE, SHOP, make_shop, recorded

MARKER = "Zanzibar-7731"  # The name of the one customer in the south.
NAMES = {"key": "names", "question": "Who buys?", "sql": "SELECT name FROM customers"}
BY_AGENT = {**REGIONS, "row_security_by": "agent"}
BOTH = {"production": {"test_as": ["nora", "sol"]}}


@pytest.fixture(autouse=True)
def _marked_shop(tmp_path):
    make_shop(tmp_path / "shop.sqlite", SHOP.replace("'Cy'", f"'{MARKER}'"))


def matrix(document):
    return {(each["key"], each["user"]): each["reason"] for each in document["results"]}


def test_a_query_answers_as_the_user_or_as_no_one(push_shop):
    push_shop(
        tenants={"globex": {"buyers": [1, 3]}},
        users={"nora": {"tenant": "globex", "region": "north"}, "ned": {"region": "north"}},
        row_security=[
            *REGIONS["row_security"],
            {"table": "orders", "filter": "customer_id IN {{tenant.buyers}}"},
        ],
    )
    query = ("query", "shop", ORDERS["sql"])
    assert assay(*query, "--json").json["rows"] == [[5]]
    assert assay(*query, "--json", "--as", "nora").json["rows"] == [[2]]
    assert refusal(*query, "--as", "ned") == (1, "missing_attribute")
    assert refusal(*query, "--as", "nobody") == (2, "not_found")
    assert refusal(*query, "--as", "") == (2, "not_found")


def test_every_case_must_pass_for_every_tester(push_shop):
    only_north = {**ORDERS, "sql": f"{ORDERS['sql']} WHERE region = 'north'"}
    saved(push_shop(**REGIONS, environments=BOTH, agent=recorded(only_north, REVENUE)))
    ran = assay("deploy", "shop", 1, "production", "--json")
    assert matrix(ran.json["tests"]) == {
        ("orders", "nora"): "match",
        ("orders", "sol"): "different_values",
        ("revenue", "nora"): "match",
        ("revenue", "sol"): "match",
    }
    assert (ran.status, live()) == (1, {"production": None})


@pytest.mark.parametrize(
    ("status", "answer", "reason"),
    [
        ("refunded", "status = 'refunded'", "match"),
        ("refunded", "status <> 'paid'", "extra_rows"),
        ("lost", "status = 'lost'", "empty_reference"),
    ],
)
def test_a_reference_that_only_the_filter_empties_is_a_test(status, answer, reason, push_shop):
    case = {"question": "Which?", "sql": f"SELECT id FROM orders WHERE status = '{status}'"}
    agent = recorded({**case, "sql": f"SELECT id FROM orders WHERE {answer}"})
    push_shop(**REGIONS, cases=[case], agent=agent)
    assert reasons(run_shop("--as", "nora")) == [reason]


def test_the_check_is_part_of_a_run_by_hand_and_a_warning_fails_nothing(push_shop):
    push_shop(users=REGIONS["users"], row_security=[{"table": "orders", "filter": "region <> ''"}])
    ran = run_shop()
    assert (ran.status, len(ran.json["row_security"]["warnings"])) == (0, 2)
    push_shop(row_security=[{"table": "orders", "filter": "area = {{user.region}}"}])
    ran = run_shop()
    assert (ran.status, ran.json["row_security"]["passed"]) == (1, False)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name FROM customers",
        "SELECT name FROM customers ORDER BY id DESC LIMIT 2",
        "SELECT name FROM customers ORDER BY random()",
        "SELECT name, random() FROM customers",
        "SELECT name, (SELECT MAX(name) FROM customers) FROM customers WHERE region = 'north'",
    ],
)
def test_an_agent_that_forgets_its_filter_fails_and_its_rows_go_nowhere(sql, push_shop, caplog):
    with ModelServer([verdict(True)]) as model:
        push_shop(
            **BY_AGENT,
            **on_model(model),
            evaluator={"kind": "model", "sample_data": True},
            cases=[NAMES],
            agent=recorded({**NAMES, "sql": sql}),
        )
        ran = run_shop("--as", "nora")
    assert (ran.status, reasons(ran)) == (1, ["tenant_leak"])
    rows = [list(table._base_manager.values()) for table in apps.get_models()]
    assert MARKER not in repr([ran, rows, model.requests, caplog.text])


@pytest.mark.parametrize(
    ("case", "sql"),
    [
        (NAMES, "SELECT name, random() FROM customers WHERE id <> 2 ORDER BY id DESC LIMIT 2"),
        ({"question": "Who?", "kind": "text", "text": "All."}, "SELECT rowid, name FROM customers"),
    ],
)
def test_an_answer_that_cannot_be_checked_for_a_leak_does_not_pass(case, sql, push_shop):
    with ModelServer([verdict(True)]) as model:
        agent = recorded({**case, "sql": sql})
        push_shop(**BY_AGENT, **on_model(model), cases=[case], agent=agent)
        assert run_shop("--as", "nora").json["counts"]["passed"] == 0
    assert model.requests == []


def test_an_agent_that_filters_is_checked_as_every_user_unless_testers_are_named(push_shop):
    def answer(body):
        region = body["user"]["attributes"]["region"]
        return {"sql": f"{NAMES['sql']} WHERE region IN ('{region}', '{also}')"}

    with AgentServer(answer) as agent:
        push_shop(**BY_AGENT, cases=[NAMES], agent=http_agent(agent))
        also = ""
        assert assay("save", "shop").status == 0
        also = "north"
        tests = assay("save", "shop", "--json").json["tests"]
    assert matrix(tests) == {("names", "nora"): "match", ("names", "sol"): "tenant_leak"}


def test_an_agents_filter_cannot_pass_unchecked_or_stop_being_checked_unseen(push_shop):
    shop = push_shop(row_security_by="agent", row_security=REGIONS["row_security"])
    assert saved(shop).checks == "failed"  # There is no end user to leak to.
    push_shop(**BY_AGENT, ci=False, agent=WRONG_AGENT)
    saved(shop, unverified=True)
    assay("promote", "shop", 2)
    push_shop(**REGIONS, row_security_by="assay")
    saved(shop, unverified=True)
    assert refusal("promote", "shop", 3) == (1, "needs_approval")


def test_one_users_scanned_values_golden_assets_and_rows_never_reach_another(push_shop):
    def reply(body):
        if body["messages"][-1]["role"] == "tool":
            return f"```sql\n{ORDERS['sql']}\n```"
        return ToolCall("run_sql", {"sql": NAMES["sql"]})

    theirs = {"question": "How many orders has the big buyer?", "golden": True}
    theirs["sql"] = f"SELECT COUNT(*) FROM customers WHERE name = '{MARKER}'"
    with ModelServer(reply) as model:
        shop = push_shop(
            **REGIONS,
            **on_model(model),
            agent={"kind": "builtin"},
            evaluator={"kind": "execution"},
            cases=[ORDERS, theirs],
            scan_values=["customers.name"],
            test_as=["sol", "nora"],
            concurrency=1,
        )
        saved(shop)
    sols, noras = map(repr, (model.requests[0:2], model.requests[2:4] + model.requests[6:]))
    assert theirs["question"] in sols
    assert sols.count(MARKER) >= 5  # Twice the scan and the asset, and once the rows.
    assert "Ada" in noras
    assert MARKER not in noras
    assert "Ada" not in sols
    assert MARKER not in assay("catalog", "shop", "--as", "nora").out
