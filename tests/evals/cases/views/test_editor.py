import pytest

from tests.evals.runs.views.pages import Visitor, ran, words
from tests.support.shop import ORDERS, REGIONS
from workspaces.accounts.access import LOCAL
from workspaces.cases.services import delete_cases, find_case
from workspaces.drafts.services import read_draft

BY_REGION = "SELECT region, COUNT(*) AS n\nFROM orders GROUP BY 1"
CHART = {"chart_type": "bar", "chart_x": "region", "chart_y": "n"}
FULL = {
    "key": "a/b ü?",
    "question": "And by region?",
    "sql": BY_REGION,
    "alternatives": ["SELECT region,\n1 FROM orders"],
    "history": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}],
    "instructions": "Be brief.",
    "text": "North has more.",
    "chart": {"type": "bar", "x": "region", "y": "n", "series": "region"},
    "order": True,
    "expects_empty": True,
    "allow": ["zero_rows", "rounding"],
    "forbid": ["percent"],
    "tolerance": "0.5%",
    "example": True,
    "golden": True,
    "tags": ["one, two", "three"],
}
GRADED = {
    "key": "greeting",
    "kind": "text",
    "question": "Hello",
    "text": "Hi.",
    "about": {"graded_quality": "high", "quality_reason": "Short.", "input_type": "email"},
}


@pytest.fixture
def ed(shop, cast):
    return Visitor(cast.ed, shop)


def submit(visitor, page, **typed):
    """Sends the page's form as a browser would, with these fields changed."""
    form = page.context["form"]
    shown = {field.name: field.value() for field in form}
    shown |= {
        "alternative": [sql.replace("\n", "\r\n") for sql in form.alternatives],
        "turn_role": [turn["role"] for turn in form.history],
        "turn": [turn["content"] for turn in form.history],
    }
    sent = {name: value for name, value in (shown | typed).items() if value not in (None, False)}
    return visitor.post(page.wsgi_request.get_full_path(), "submit", **sent)


def newest(workspace):
    return list(read_draft(workspace).cases.values())[-1]


def test_forms_and_a_tolerance_are_offered_and_saved(ed, shop):
    page = ed.get("new_case")
    assert all(f'name="{name}"' in page.text for name in ("allow", "forbid", "tolerance"))
    submit(ed, page, question="By region?", sql=BY_REGION, allow="zero_rows", tolerance="0.5")
    assert (newest(shop).allow, newest(shop).tolerance) == (("zero_rows",), 0.5)


def test_a_case_is_written_with_its_chart(ed, shop):
    typed = {"question": "By region?", "sql": BY_REGION.replace("\n", "\r\n"), "tags": "a, b,,a"}
    saved = submit(ed, ed.get("new_case"), **typed, **CHART, golden="on", order="yes")
    case = newest(shop)
    assert saved.url == ed.url("case", case.key)
    assert (case.sql, case.tags, case.chart.y) == (BY_REGION, ("a", "b"), "n")
    assert (case.golden, case.example, case.order) == (True, False, True)


@pytest.mark.parametrize("kind", ["clarify", "refuse", "text"])
def test_other_kinds_leave_the_hidden_query_behind(ed, shop, kind):
    submit(ed, ed.get("edit_case", "revenue"), kind=kind, text="Which year?", **CHART)
    case = newest(shop)
    assert (case.kind, case.text, case.sql, case.chart) == (kind, "Which year?", "", None)


@pytest.mark.parametrize("stored", [FULL, GRADED, ORDERS], ids=lambda case: case["key"])
def test_saving_untouched_changes_nothing(ed, shop, push_shop, stored):
    push_shop(cases=[stored])
    before = read_draft(shop)
    saved = submit(ed, ed.get("edit_case", stored["key"]))
    assert stored["question"] in words(ed.client.get(saved.url))
    assert read_draft(shop) == before


def test_an_order_that_assay_chose_follows_the_question(ed, shop):
    sql = "SELECT id FROM orders ORDER BY total"
    submit(ed, ed.get("edit_case", "revenue"), question="Orders sorted by total", sql=sql)
    assert (newest(shop).key, newest(shop).order) == ("revenue", True)


def test_a_query_that_does_not_run_loses_nothing(ed, shop):
    typed = {"question": "<b>Q</b>", "sql": "SELECT nope", "alternative": ["SELECT 77"]}
    page = submit(ed, ed.get("new_case"), **typed, **CHART, turn_role=["user"], turn=["Before"])
    kept = ("no such column: nope", "<b>Q</b>", "SELECT nope", "SELECT 77", "Before")
    assert all(text in words(page) for text in kept)
    assert '<option value="region" selected>' in page.text
    assert "<b>Q" not in page.text
    assert len(read_draft(shop).cases) == 2


def test_another_edit_is_shown_before_it_can_be_replaced(ed, shop, cast):
    mine, olga = ed.get("edit_case", "revenue"), Visitor(cast.olga, shop)
    submit(olga, olga.get("edit_case", "revenue"), question="Hers?")
    refused = submit(ed, mine, question="Mine?")
    assert all(text in words(refused) for text in ("olga changed", "Hers?", "Mine?"))
    assert newest(shop).question == "Hers?"
    submit(ed, refused)
    assert newest(shop).question == "Mine?"


def test_an_edit_outlives_a_deletion(ed, shop):
    mine = ed.get("edit_case", "revenue")
    delete_cases(shop, {"revenue": find_case(shop, "revenue")[1]}, by=LOCAL)
    refused = submit(ed, mine, question="Mine?")
    assert "Someone removed" in words(refused)
    submit(ed, refused)
    assert (newest(shop).key, newest(shop).question) == ("revenue", "Mine?")


def test_a_preview_is_filtered_for_the_end_user_and_drawn(ed, push_shop):
    push_shop(**REGIONS)
    typed = {"sql": BY_REGION, "as_user": "sol", "chart_type": "pie"}
    preview = ed.post(ed.url("new_case"), "preview", htmx=True, **typed)
    assert preview.context["sample"]["rows"] == [["south", 2]]
    assert "A pie chart of n by region" in preview.text
    assert "required" not in words(preview)


def test_warehouse_values_stay_text_with_every_digit(ed):
    sql = "SELECT '<img src=x>' AS \"<i>\", 9007199254740993"
    preview = ed.post(ed.url("new_case"), "preview", htmx=True, sql=sql)
    assert "<img src=x> 9007199254740993" in words(preview)
    assert not any(tag in preview.text for tag in ("<img", "<i>"))


def test_the_editor_completes_names(ed):
    assert {"orders", "customer_id"} < set(ed.get("completion_names").json()["names"])


def test_a_cases_page_gets_data_runs_and_deletes(ed, shop, push_shop):
    push_shop(**REGIONS)
    run, address = ran(), ed.url("case", "orders")
    page = ed.get("case", "orders")
    assert ed.url("result", run.results.get(case_key="orders").pk) in page.text
    assert words(ed.post(address, "data", htmx=True, as_user="nora")) == "COUNT(*) 3 1 row"
    ed.post(address, "run")
    assert "Running" in ed.read("case", "orders")
    ed.post(address, "delete", seen=page.context["seen"])
    assert ed.get("case", "orders").status_code == 404
