"""A flawed reference is pointed out when it is saved, audited, and when it decides a result."""

import json
from threading import Event

import pytest

from assay.agents.base import Answer
from assay.core.cases import Case
from assay.sql.errors import QueryTimeout
from assay.sql.mutations.runner import VariantRunner
from assay.sql.reference_flaws import search
from evals.evaluator.evaluator import Evaluator
from evals.evaluator.redaction import without_rows
from evals.runs.target import draft_target
from tests.evals.audit.scenes import audit
from tests.support.api import Api
from tests.support.commands import assay
from tests.support.scripts import run_shop
from tests.support.shop import REGIONS, REVENUE, make_shop, recorded, write_workspace_file
from tests.support.visitor import Visitor
from workspaces.runtime.agent import AgentRuntime

RIGHT = REVENUE["sql"]
FLAWED = RIGHT.replace("'paid'", "'Paid'")
COUNT = "SELECT COUNT(*) FROM orders WHERE status = '{}'"
JOINED = "SELECT SUM(o.total) FROM orders o JOIN customers c ON c.region = o.region"


def grade(shop, sql, answer, user="", **fields):
    target = draft_target(shop)
    with AgentRuntime(target.context, target.connections) as runtime:
        evaluator = Evaluator(runtime, target.context.evaluator.replace(probe="off"), lambda: False)
        case = Case(question="How much?", sql=sql, **fields)
        return evaluator.grade(case, Answer(sql=answer), target.end_users.get(user), Event())


@pytest.mark.parametrize(
    ("sql", "answer", "reason"),
    [
        (FLAWED, RIGHT, "suspect_reference"),
        (FLAWED, "SELECT 1", "suspect_reference"),  # The flaw leaves nothing to compare with.
        (COUNT.format("Paid"), COUNT.format("paid"), "suspect_reference"),
        (COUNT.format("Paid"), COUNT.format("open"), "different_values"),
        (COUNT.format("Paid"), COUNT.format("PAID"), "suspect_reference"),
        (COUNT.format("Paid"), "SELECT nothing FROM orders", "answer_error"),
        (COUNT.format("lost"), COUNT.format("lost"), "match"),
        (JOINED, "SELECT SUM(total) FROM orders", "suspect_reference"),
        (JOINED, RIGHT, "different_values"),
        (JOINED, JOINED, "match"),  # Such repeats can be meant.
    ],
)
def test_only_a_flaw_that_accounts_for_the_result_holds_it(shop, sql, answer, reason):
    verdict = grade(shop, sql, answer)
    assert verdict.reason == reason
    if reason == "suspect_reference":
        assert verdict.outcome == "needs_review"
        mended = verdict.evidence["reference_flaw"]["mended_sql"]
        meant = "SELECT SUM(total) FROM orders" if sql == JOINED else sql.replace("Paid", "paid")
        assert grade(shop, mended, meant).reason == "match"


def test_an_alternative_confirms_the_result_of_a_flawed_reference(shop):
    sql = COUNT.format("Paid")
    assert grade(shop, sql, sql, alternatives=["SELECT 0"]).reason == "match"


def test_no_value_comes_from_another_end_users_rows(push_shop):
    shop, sql = push_shop(**REGIONS), COUNT.format("Refunded")
    assert grade(shop, sql, sql, "sol").reason == "suspect_reference"
    assert grade(shop, sql, sql, "nora").reason == "match"


def test_a_value_that_only_other_end_users_have_is_not_misspelt(push_shop, tmp_path):
    shop, sql = push_shop(**REGIONS), COUNT.format("refunded")
    make_shop(tmp_path / "shop.sqlite", "UPDATE orders SET status = 'refunder' WHERE id = 1")
    assert grade(shop, sql, COUNT.format("refunder"), "nora").reason == "different_values"


@pytest.mark.parametrize(
    "privacy", [{"store_values": False}, {"masked_columns": ["orders.status"]}, {}]
)
def test_a_value_that_may_not_be_kept_is_in_no_verdict_or_audit(privacy, push_shop):
    sql = COUNT.format("refundet")
    shop = push_shop(cases=[{**REVENUE, "sql": sql}], **privacy)
    verdict = grade(shop, sql, "SELECT 1")
    assert verdict.reason == "suspect_reference"
    for kept in ([verdict.detail, verdict.evidence], audit()["findings"]):
        assert ("refunded" in json.dumps(kept)) == (not privacy)
    assert "refunded" not in json.dumps(without_rows(verdict.evidence))


def test_each_way_of_saving_warns_and_gives_the_mend(cast, shop, tmp_path):
    case = {"question": "Paid?", "sql": COUNT.format("Paid")}
    mend = f"Mended: {COUNT.format('paid')}"
    assert mend in Api(cast.ed)("POST", "cases/", case)["warnings"][0]
    meant = {**case, "question": "Meant?", "ignore_flaws": ["misspelt_value"]}
    assert Api(cast.ed)("POST", "cases/", meant)["warnings"] == []
    (tmp_path / "more.jsonl").write_text(json.dumps({**case, "question": "Settled?"}))
    imported = assay("import_cases", "shop", tmp_path / "more.jsonl", "--json")
    assert mend in imported.json["warnings"][0]
    pushed = assay("push", write_workspace_file(tmp_path, workspace="b", cases=[case]), "--json")
    assert mend in " ".join(pushed.json["warnings"])


def test_references_that_there_was_no_time_for_are_counted(db, tmp_path, monkeypatch):
    monkeypatch.setattr("workspaces.cases.references.FLAW_SECONDS", 0)
    pushed = assay("push", write_workspace_file(tmp_path), "--json")
    assert "no time to check 2 references" in " ".join(pushed.json["warnings"])


def test_the_audit_leads_with_it(cast, push_shop):
    empty = {"key": "a", "question": "Lost?", "sql": "SELECT id FROM orders WHERE id > 99"}
    push_shop(cases=[empty, {**REVENUE, "sql": FLAWED}])
    first = audit()["findings"][0]
    assert (first["key"], first["kind"], first["sql"]) == ("revenue", "suspect_reference", RIGHT)
    assert f"Mended: {RIGHT}" in assay("audit", "shop").out
    assert "The mended reference" in Visitor(cast.vera, "audit", "shop").get().text


def test_a_run_holds_the_result_and_its_page_offers_the_mend(cast, push_shop):
    push_shop(cases=[{**REVENUE, "sql": FLAWED}], agent=recorded(REVENUE))
    ran = run_shop()
    [result] = ran.json["results"]
    assert (ran.status, result["outcome"]) == (3, "needs_review")
    assert "The mended reference" in Visitor(cast.vera, "result", "shop", result["id"]).get().text


def test_the_audit_leaves_out_a_flaw_that_is_meant(push_shop):
    push_shop(cases=[{**REVENUE, "sql": JOINED}])
    assert audit()["cases_to_act_on"] == 1
    push_shop(cases=[{**REVENUE, "sql": JOINED, "ignore_flaws": ["repeated_rows"]}])
    assert audit()["cases_to_act_on"] == 0


@pytest.mark.parametrize("limit", ["the checks'", "the warehouse's"])
def test_a_pass_says_that_its_reference_could_not_be_checked(limit, push_shop, monkeypatch):
    def time_out(*_):
        raise QueryTimeout("It took too long.")

    case = {**REVENUE, "sql": COUNT.format("Paid")}
    push_shop(cases=[case], agent=recorded(case))
    assert run_shop().json["warnings"] == []
    if limit == "the checks'":
        monkeypatch.setattr(search, "SECONDS", 0)
    else:
        monkeypatch.setattr(VariantRunner, "_within", time_out)
    run = run_shop().json
    assert (run["outcome"], run["results"][0]["marks"]) == ("passed", ["reference_not_checked"])
    [warning] = run["warnings"]
    assert warning.endswith("ran out of time, so they may have flaws: revenue.")


def test_the_screens_set_a_flaws_names_as_code(push_shop, cast):
    push_shop(cases=[{**REVENUE, "sql": FLAWED}])
    run = run_shop().json
    for screen in (
        ["run", "shop", run["id"]],
        ["result", "shop", run["results"][0]["id"]],
        ["overview", "shop"],
        ["cases", "shop"],
    ):
        assert "which <code>status</code> holds" in Visitor(cast.vera, *screen).get().text
