import pytest

from workspaces.cases.services import case_from_trace
from workspaces.models import Trace

CHART = {"type": "bar", "x": "a", "y": "b"}


def step(sql, error="", name="run_sql"):
    return {"name": name, "input": sql, "error": error}


@pytest.mark.parametrize(
    ("answer", "steps", "proposed"),
    [
        ("A", [], "A"),
        ("A", [step("A"), step("peek")], "A"),
        ("B", [step("A"), step("B", "no such column")], "A"),
        ("B", [step("B"), step("B", "timed out", name="fetch_rows")], ""),
        ("B", [step("B", "timed out"), step("B")], "B"),
        ("", [step("A"), step("B"), step("C", "refused"), step("D", name="model")], "B"),
    ],
)
def test_the_last_query_that_succeeded_is_proposed_with_its_own_chart(
    shop, answer, steps, proposed
):
    fields = case_from_trace(Trace(workspace=shop, sql=answer, steps=steps, chart=CHART))
    assert fields["sql"] == proposed
    assert fields["chart"] == (CHART if proposed == answer else None)


@pytest.mark.parametrize("action", ["clarify", "refuse"])
def test_asking_back_and_declining_become_cases_of_those_kinds(shop, action):
    fields = case_from_trace(Trace(workspace=shop, action=action, text="Which year?"))
    assert (fields["kind"], fields["text"]) == (action, "Which year?")


def test_without_a_warehouse_the_reply_becomes_a_text_case(push_shop):
    workspace = push_shop(warehouse=None, cases=[])
    assert case_from_trace(Trace(workspace=workspace, text="Hello."))["kind"] == "text"
