import json

import pytest

from tests.evals.runs.views.pages import Visitor, ran, words
from tests.support.commands import assay
from tests.support.shop import ORDERS, REGIONS, REVENUE, recorded


@pytest.fixture
def ed(shop, cast):
    return Visitor(cast.ed, shop)


def live(workspace, question, **fields):
    return workspace.traces.create(source="live", question=question, **fields)


def test_steps_are_streamed_and_a_follow_up_keeps_its_end_user(ed, shop, push_shop):
    push_shop(**REGIONS)
    reply = ed.post(ed.url("playground"), "stream", question=ORDERS["question"], as_user="sol")
    *steps, ending = map(json.loads, reply.streaming_content)
    assert [step["step"] for step in steps] == ["recorded", "fetch_rows"]
    ed.post(ending["address"], "submit", question=REVENUE["question"], as_user="nora")
    page = words(ed.client.get(ending["address"]))
    assert all(text in page for text in ("COUNT(*) 2 1 row", "400 1 row", "Asking as sol"))
    assert shop.traces.last().history[0]["content"] == ORDERS["question"]


def test_example_questions_are_buttons_that_ask_the_picked_version(ed, shop, push_shop):
    follow_up = {**REVENUE, "example": True, "history": [{"role": "user", "content": "Hi"}]}
    push_shop(cases=[{**ORDERS, "example": True}, follow_up])
    assay("save", "shop")
    push_shop(agent=recorded({**ORDERS, "sql": "SELECT 0"}))
    assert ed.get("playground", v=1).context["examples"] == [ORDERS["question"]]
    asked = ed.post(ed.url("playground", v=1), "submit", example=ORDERS["question"])
    assert "COUNT(*) 5 1 row" in words(ed.client.get(asked.url))


def test_a_refusal_is_shown_and_the_question_kept(ed, shop, push_shop):
    push_shop(agent={"kind": "builtin"})
    address = ed.url("playground")
    assert "needs a model" in ed.post(address, "stream", question="Why?").json()["refusal"]
    page = words(ed.post(address, "submit", question="Why?"))
    assert all(text in page for text in ("needs a model", "Why?"))
    assert not shop.traces.exists()


def test_history_holds_playground_and_live_traces_but_no_tests(ed, shop):
    ran()
    ed.post(ed.url("playground"), "submit", question=REVENUE["question"])
    sample = live(shop, "Made up?", text="100% so", end_user="nora", is_sample=True)

    def found(**query):
        return [trace.question for trace in ed.get("chat_history", **query).context["traces"]]

    assert found() == ["Made up?", REVENUE["question"]]
    assert found(q="NORA %") == found(source="live") == ["Made up?"]
    assert found(q="sum(total)") == [REVENUE["question"]]
    assert ed.read("chat_history").count("Sample data") == 1
    assert "Sample data" in ed.read("trace", sample.pk)


def test_queries_do_not_grow_with_the_history(ed, shop):
    first = live(shop, "First")
    few = ed.queries("chat_history"), ed.queries("trace", first.pk)
    for _ in range(50):
        live(shop, "More", conversation=first.conversation)
    assert (ed.queries("chat_history"), ed.queries("trace", first.pk)) == few


def test_all_that_a_trace_holds_stays_text(ed, shop):
    tag = "<script>x</script>"
    step = {"name": tag, "input": tag, "output": tag, "error": tag, "seconds": 0}
    history = [{"role": "user", "content": tag}]
    trace = live(shop, tag, text=tag, sql=tag, error=tag, steps=[step], history=history)
    for page in (
        ed.get("trace", trace.pk),
        ed.get("chat_history"),
        ed.get("new_case", trace=trace.pk),
    ):
        assert tag in words(page)
        assert tag not in page.text


def test_a_tests_trace_leads_back_to_its_result(ed):
    result = ran().results.first()
    assert ed.url("result", result.pk) in ed.get("trace", result.attempts.get().trace_id).text


def test_roles_and_workspaces_are_kept_apart(ed, shop, cast, push_shop):
    vera, sam = Visitor(cast.vera, shop), Visitor(cast.sam, shop)
    own = live(shop, "Ours")
    foreign = live(push_shop(workspace="other", organization="elsewhere"), "Theirs")
    assert "Save as test case" in ed.read("trace", own.pk)
    assert "Save as test case" not in vera.read("trace", own.pk)
    assert "Theirs" not in ed.read("chat_history")
    assert vera.get("playground").status_code == 403
    for missing in (
        ed.get("trace", foreign.pk),
        ed.get("new_case", trace=foreign.pk),
        ed.get("conversation", own.conversation),
        sam.get("trace", own.pk),
        sam.get("chat_history"),
    ):
        assert missing.status_code == 404
