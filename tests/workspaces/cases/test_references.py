"""A reference that is not what was typed is refused at each way in, and never passes an answer."""

import pytest

from assay.core.cases import Case
from assay.core.errors import InvalidInput
from tests.support.commands import assay
from tests.support.model_server import ModelServer
from tests.support.scripts import on_model, reasons, run_shop, verdict
from tests.support.shop import ORDERS, REGIONS, recorded, write_workspace_file
from workspaces.accounts.access import LOCAL
from workspaces.cases.services import NO_ROWS, add_case
from workspaces.drafts.context import case_items
from workspaces.drafts.services import edit_draft, read_draft
from workspaces.models import Item

MISREAD = {
    "SELECT COUNT(*) FROM orders -- only paid WHERE status = 'paid'": "inside a comment",
    """SELECT COUNT(*) FROM orders WHERE "stauts" <> 'open'""": 'Write "status"',
}
NOTHING = "SELECT SUM(total) FROM orders WHERE status = 'lost'"


def compare(folder, reference, answer):
    url = f"sqlite:///{folder / 'shop.sqlite'}"
    return assay("compare", "--warehouse", url, reference, answer, "--json")


@pytest.mark.parametrize(("sql", "says"), MISREAD.items())
def test_a_misread_query_is_refused_and_a_stored_one_is_an_error(sql, says, push_shop, tmp_path):
    shop = push_shop(cases=[ORDERS])
    with pytest.raises(InvalidInput, match=f"the reference .*{says}"):
        push_shop(cases=[{**ORDERS, "sql": sql}])
    with pytest.raises(InvalidInput, match=f"alternative 1 .*{says}"):
        add_case(shop, Case(question="Paid?", sql="SELECT 3", alternatives=[sql]), by=LOCAL)
    compared = compare(tmp_path, sql, ORDERS["sql"])
    assert (compared.status, compared.json["reason"]) == (3, "reference_error")
    assert says in compared.json["detail"]

    case = Case(**ORDERS)
    stored = [case.replace(sql=sql), case.replace(key="other", sql="SELECT 3", alternatives=[sql])]
    edit_draft(shop, case_items(stored), seen=read_draft(shop).digests, by=LOCAL)
    assert reasons(run_shop()) == ["reference_error"] * 2


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"sql": NOTHING}, "empty_reference"),
        ({"sql": NOTHING, "expects_empty": True}, "match"),
        ({"alternatives": [NOTHING]}, "different_values"),
    ],
)
def test_only_null_passes_only_where_it_is_expected(fields, reason, push_shop):
    push_shop(
        cases=[ORDERS | fields],
        agent=recorded({**ORDERS, "sql": "SELECT NULL"}),
        evaluator={"kind": "execution", "probe": "off"},  # Which would find that NULL is luck.
    )
    assert reasons(run_shop()) == [reason]


def test_only_null_is_treated_as_no_rows_are(shop, tmp_path):
    assert add_case(shop, Case(question="Paid?", sql=NOTHING), by=LOCAL).warning == NO_ROWS
    assert compare(tmp_path, NOTHING, "SELECT NULL").json["reason"] == "empty_reference"
    assert compare(tmp_path, "SELECT NULL, 0", "SELECT NULL, 0").json["reason"] == "match"


def test_null_that_an_end_users_filter_causes_is_a_real_test(push_shop):
    case = {**ORDERS, "sql": "SELECT SUM(total) FROM orders WHERE status = 'refunded'"}
    push_shop(cases=[case], agent=recorded(case), **REGIONS)
    assert reasons(run_shop("--as", "nora")) == ["match"]


@pytest.mark.parametrize(
    "keys",
    [
        "row_security:\n- filter: >\n    region = {{user.region}} -- theirs\n    AND id > 1",
        "evaluator:\n  constraints:\n  - orders: total > 0 -- paid\n      AND id > 1",
    ],
)
@pytest.mark.parametrize("command", ["push", "run"])
def test_folding_is_refused_outside_cases_too(keys, command, db, tmp_path):
    file = write_workspace_file(tmp_path)
    file.write_text(file.read_text() + keys)
    ran = assay(command, file)
    assert (ran.status, "YAML joins the next line" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "keys",
    [
        {"evaluator": {"kind": "model", "rubric": "It answers {{questoin}}."}},
        {"validators": {"polite": {"rubric": "It answers {{questoin}}."}}},
    ],
)
def test_an_unknown_placeholder_in_a_rubric_is_refused(keys, shop, tmp_path):
    for command in ("push", "run"):
        ran = assay(command, write_workspace_file(tmp_path, **keys))
        assert (ran.status, "has {{questoin}}, which Assay cannot fill" in ran.err) == (2, True)


def test_a_stored_rubric_with_an_unknown_placeholder_reaches_no_model(push_shop):
    with ModelServer([verdict(True)]) as model:
        evaluator = {"kind": "model", "rubric": "Right."}
        push_shop(cases=[ORDERS], evaluator=evaluator, **on_model(model))
        stored = Item.objects.filter(content__rubric="Right.")
        assert stored.update(content=evaluator | {"rubric": "{{questoin}}"})
        assert (reasons(run_shop()), model.requests) == (["reference_error"], [])
