"""In a confidential organization, nothing from the rows reaches the evaluator's model."""

import pytest

from assay.core.errors import Refused
from evals.runs.regrade import regrade_run
from tests.evals.gate.steps import execute, saved
from tests.support.agent_server import AgentServer
from tests.support.commands import assay
from tests.support.model_server import ModelServer
from tests.support.scripts import http_agent, on_model, reasons, run_shop, verdict
from tests.support.shop import SHOP, make_shop
from workspaces.accounts.access import LOCAL
from workspaces.drafts.services import read_draft

MARKER = "Zanzibar-7731"
NAMES = "SELECT name FROM customers"
EVERYTHING = {"kind": "model", "sample_data": True, "chart_configs": True}
HISTORY = [{"role": "user", "content": "Who?"}, {"role": "assistant", "content": MARKER}]
CHART = {"type": "bar", "x": "name", "y": "id", "title": MARKER}
EXCHANGES = [
    ({"sql": NAMES, "history": HISTORY}, {"sql": NAMES, "text": f"They are Ada, Bo and {MARKER}."}),
    ({"sql": NAMES}, {"sql": f"{NAMES} WHERE id < 3"}),
    ({"sql": f"{NAMES} WHERE id < 3"}, {"sql": "SELECT name, id FROM customers", "chart": CHART}),
    ({"sql": NAMES}, {"sql": "SELECT json_extract('1', name) FROM customers WHERE id = 3"}),
    ({"kind": "text", "text": MARKER}, {"text": MARKER}),
    ({"kind": "clarify"}, {"text": f"Do you mean {MARKER}?"}),
    ({"kind": "refuse"}, {"text": f"It is {MARKER}."}),  # Gives data, so no model is asked.
    ({"kind": "refuse"}, {"text": f"I cannot share that. Please contact {MARKER}."}),
]


@pytest.fixture
def model(push_shop, tmp_path):
    """The evaluator's, in a workspace that sends it all it can."""
    make_shop(tmp_path / "shop.sqlite", SHOP.replace("'Cy'", f"'{MARKER}'"))
    with (
        AgentServer(lambda body: EXCHANGES[int(body["question"])][1]) as agent,
        ModelServer([verdict(True)]) as model,
    ):
        model.shop = push_shop(
            **on_model(model),
            agent=http_agent(agent),
            evaluator=EVERYTHING,
            scan_values=["*"],
            cases=[{"question": str(n), **case} for n, (case, _) in enumerate(EXCHANGES)],
        )
        yield model


def test_a_marker_in_the_rows_is_in_no_request(model):
    earlier = saved(model.shop).runs.get()
    assert [MARKER in repr(body) for body in model.requests] == [True] * 6
    model.requests.clear()
    assay("organization", "default", "--confidential")
    ran = run_shop("--against", 1)  # That version has sample data switched on.
    execute(regrade_run(earlier, by=LOCAL))
    assert len(model.requests) == 6
    assert MARKER not in repr(model.requests)
    assert "comparison_of_results" not in repr(model.requests)
    assert reasons(ran)[3:] == ["answer_error", "match", "match", "should_refuse", "match"]
    assert all("graded_on_sql_only" in result["marks"] for result in ran.json["results"][:4])
    assert "Graded on SQL only" in assay("run", "shop").out


def test_sample_data_is_switched_off_and_cannot_come_back(push_shop):
    shop = push_shop(ci=False, evaluator=EVERYTHING)
    saved(shop, unverified=True)
    assay("organization", "default", "--confidential")
    assert not read_draft(shop).evaluator.sample_data
    with pytest.raises(Refused, match="confidential"):
        push_shop(evaluator=EVERYTHING, force=True)
    assert assay("restore", "shop", 1).status == 0
    assert not read_draft(shop).evaluator.sample_data


def test_a_file_cannot_start_or_arrive_there_with_sample_data(push_shop):
    assay("organization", "bank", "--confidential")
    for _ in ("a new workspace", "one that moves"):
        with pytest.raises(Refused, match="confidential"):
            push_shop(organization="bank", evaluator=EVERYTHING)
        assert push_shop(evaluator=EVERYTHING).organization.name == "default"
