"""A table that no rule covers is closed to end users: in queries, prompts, runs and the gate."""

from importlib import import_module

import pytest
from django.apps import apps

from tests.support.api import Api
from tests.support.commands import assay
from tests.support.model_server import ModelServer, prompt_of
from tests.support.scripts import on_model
from tests.support.shop import ORDERS, REGIONS, SHOP, make_shop, recorded

LINES = {"key": "lines", "question": "How many lines?", "sql": "SELECT COUNT(*) FROM lines"}
CUSTOMERS = {"question": "How many customers?", "sql": "SELECT COUNT(*) FROM customers"}
RENAME = "ALTER TABLE orders RENAME COLUMN region TO area"
MORE = """
CREATE TABLE lines (order_id INTEGER REFERENCES orders (id), gadget TEXT);
INSERT INTO lines VALUES (1, 'tea'), (4, 'SOUTH-SECRET');
CREATE TABLE products (name TEXT);
INSERT INTO products VALUES ('jam');
"""


@pytest.fixture(autouse=True)
def warehouse(tmp_path):
    return make_shop(tmp_path / "shop.sqlite", SHOP + MORE)


def as_nora(sql):
    return assay("query", "shop", sql, "--as", "nora", "--json")


def suite(*cases):
    return {"agent": recorded(*cases), "cases": list(cases)}


def ask(cast, case):
    return Api(cast.ed)("POST", "ask/", {"question": case["question"], "user": "nora"})


def test_a_child_table_is_closed_and_the_check_offers_its_rule(push_shop, cast):
    push_shop(**REGIONS)
    assert as_nora("SELECT * FROM lines").status == 1
    catalog = assay("catalog", "shop", "--as", "nora", "--json").json
    assert [table["name"] for table in catalog["tables"]] == ["customers", "orders"]
    check = Api(cast.ed)("POST", "row-security-check/")
    assert check["passed"]
    assert "public_tables: [products]" in check["warnings"][1]
    lines, products = check["closed"]
    assert (products["table"], products["filter"]) == ("products", "")
    rules = [*REGIONS["row_security"], {"table": lines["table"], "filter": lines["filter"]}]
    push_shop(row_security=rules, public_tables="prod*")
    assert as_nora("SELECT gadget, name FROM lines, products").json["rows"] == [["tea", "jam"]]
    assert Api(cast.ed)("POST", "pull/")["public_tables"] == ["prod*"]


def test_a_view_that_is_open_over_a_closed_table_is_graded_and_probed(push_shop, warehouse):
    make_shop(warehouse, "CREATE VIEW names AS SELECT name FROM products")
    case = {"question": "How many?", "sql": "SELECT COUNT(*) FROM names"}
    agent = recorded(case | {"sql": "SELECT COUNT(1) FROM names AS n WHERE 2 > 1"})
    keys = {"agent": agent, "cases": [case], "evaluator": {"probe": "fail"}}
    push_shop(**REGIONS, **keys, public_tables="names")
    run = assay("run", "shop", "--as", "nora", "--json").json
    assert [result["reason"] for result in run["results"]] == ["match"]


def test_only_an_admin_makes_a_table_public(push_shop, cast):
    push_shop(**REGIONS)
    ed, wanted = Api(cast.ed), {"patterns": ["products"]}
    assert ed.refusal("PUT", "settings/public-tables/", wanted)[0] == 403
    file = {"workspace": "shop", "public_tables": ["*"]}
    assert ed.refusal("POST", "/push/", {"file": file, "force": True})[0] == 403
    assert as_nora("SELECT * FROM products").status == 1
    assert Api(cast.olga)("PUT", "settings/public-tables/", wanted) == wanted
    assert as_nora("SELECT * FROM products").json["rows"] == [["jam"]]


@pytest.mark.parametrize(
    "rule",
    [
        {"filter": "gadget <> ''"},
        {"table": "lines", "filter": "order_id IN (SELECT id FROM orders)"},
    ],
)
def test_a_rule_that_tells_no_users_apart_opens_nothing(rule, push_shop):
    push_shop(users=REGIONS["users"], row_security=[*REGIONS["row_security"], rule])
    refused = as_nora("SELECT * FROM lines")
    assert "none of its rules names an attribute" in refused.json["error"]["message"]


def test_a_renamed_column_closes_its_table_and_fails_the_save(push_shop, warehouse):
    push_shop(**REGIONS)
    make_shop(warehouse, RENAME)
    assert as_nora(ORDERS["sql"]).status == 1
    saved = assay("save", "shop", "--json")
    assert (saved.status, saved.json["checks"]) == (1, "failed")
    assert "'orders' is closed" in saved.json["tests"]["row_security"]["problems"][0]
    assert assay("promote", "shop", 1).status != 0


@pytest.mark.parametrize("checks", [True, False])
def test_a_version_saved_before_the_rename_is_not_promoted(checks, push_shop, warehouse):
    push_shop(**REGIONS, ci=checks)
    assert assay("save", "shop", *([] if checks else ["--unverified"])).status == 0
    make_shop(warehouse, RENAME)
    refused = assay("promote", "shop", 1)
    assert (refused.status, "'orders' is closed" in refused.err) == (1, True)


@pytest.mark.parametrize(
    "opening",
    [
        {"public_tables": "*"},
        {"row_security": [*REGIONS["row_security"], {"filter": "status <> {{user.name}}"}]},
    ],
)
def test_nothing_else_keeps_open_a_table_that_lost_its_rule(opening, push_shop, warehouse, cast):
    keys = REGIONS | suite(CUSTOMERS) | {"agent": recorded(CUSTOMERS, ORDERS)} | opening
    push_shop(**keys)
    assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
    make_shop(warehouse, RENAME)
    answer = ask(cast, ORDERS)
    assert (answer["data"], "lost the column region" in answer["data_error"]) == (None, True)
    (problem,) = assay("save", "shop", "--json").json["tests"]["row_security"]["problems"]
    assert "covered 'orders', which no longer has the column region" in problem
    mended = [*keys["row_security"], {"table": "orders", "filter": "area = {{user.region}}"}]
    push_shop(**keys | {"row_security": mended})
    assert assay("save", "shop").status == 0
    assert assay("promote", "shop", 3, "--approve-row-security").status == 0
    assert ask(cast, ORDERS)["data"]["rows"] == [[3]]


@pytest.mark.parametrize(
    "opening",
    [
        {"public_tables": "*"},
        {"row_security": [*REGIONS["row_security"], {"filter": "status <> {{user.name}}"}]},
    ],
)
def test_a_released_version_has_no_record_and_keeps_no_such_table_open(
    opening, push_shop, warehouse, cast
):
    shop = push_shop(
        **REGIONS | suite(CUSTOMERS) | {"agent": recorded(CUSTOMERS, ORDERS)} | opening
    )
    assert assay("save", "shop").status == assay("promote", "shop", 1).status == 0
    shop.versions.update(coverage={})
    import_module("workspaces.migrations.0004_version_coverage").mark_unrecorded(apps, None)
    make_shop(warehouse, RENAME)
    assert "may have lost the column region" in ask(cast, ORDERS)["data_error"]
    problems = assay("save", "shop", "--json").json["tests"]["row_security"]["problems"]
    assert any("may have covered 'orders'" in problem for problem in problems)
    make_shop(warehouse, "ALTER TABLE orders RENAME COLUMN area TO region")
    Api(cast.olga)("PUT", "settings/public-tables/", {"patterns": ["customers"]})
    assert ask(cast, CUSTOMERS)["data"]["rows"] == [[2]]
    assert assay("save", "shop").status == 0
    assert shop.versions.first().coverage["region = {{user.region}}"] == ["customers", "orders"]


def test_an_unverified_version_remembers_what_its_rules_covered(push_shop, warehouse, cast):
    push_shop(**REGIONS, ci=False, public_tables="*")
    assert assay("save", "shop", "--unverified").status == assay("promote", "shop", 1).status == 0
    make_shop(warehouse, RENAME)
    assert ask(cast, ORDERS)["data"] is None


def test_a_reference_that_reads_a_closed_table_is_not_the_agents_failure(push_shop):
    push_shop(**REGIONS, **suite(LINES))
    run = assay("run", "shop", "--as", "nora", "--json").json
    assert [(r["outcome"], r["reason"]) for r in run["results"]] == [("error", "reference_error")]


@pytest.mark.parametrize("by", ["assay", "agent"])
@pytest.mark.parametrize("case", [ORDERS, {"question": "Hello?", "kind": "text", "text": "Hello."}])
def test_an_answer_that_reads_a_closed_table_fails_and_is_not_told(by, case, push_shop, cast):
    agent = recorded(case | {"sql": "SELECT 3 FROM lines LIMIT 1", "text": "Hello."})
    push_shop(**REGIONS, row_security_by=by, agent=agent, cases=[case])
    (result,) = assay("run", "shop", "--as", "nora", "--json").json["results"]
    assert result["outcome"] == "failed"
    answer = Api(cast.ed)("POST", "playground/", {"question": case["question"], "user": "nora"})
    assert (answer["text"], answer["data"]) == ("", None)


@pytest.mark.parametrize(("action", "is_told"), [("answer", False), ("clarify", True)])
def test_an_unfiltered_agents_answer_without_a_query_is_withheld(action, is_told, push_shop, cast):
    push_shop(**REGIONS, agent=recorded({"question": "Who?", "text": "Bo", "action": action}))
    answer = Api(cast.ed)("POST", "playground/", {"question": "Who?", "user": "nora"})
    assert (answer["text"] == "Bo") is is_told


def test_the_built_in_agent_is_told_nothing_of_a_closed_table(push_shop, cast):
    golden = {"question": "Gadgets?", "sql": "SELECT gadget FROM lines", "golden": True}
    notes = {"lines": "Of gadgets.", "lines.gadget": "The gadget."}
    prompts = []
    with ModelServer(lambda request: prompts.append(prompt_of(request)) or "Hm.") as server:
        push_shop(
            **REGIONS,
            **on_model(server),
            agent={"kind": "builtin"},
            cases=[golden],
            descriptions=notes,
            scan_values="*",
        )
        for user in ("nora", None):
            Api(cast.ed)("POST", "playground/", {"question": "What sells?", "user": user})
    assert "gadget" not in prompts[0].lower()
    assert ("SOUTH-SECRET" in prompts[0], "SOUTH-SECRET" in prompts[-1]) == (False, True)
