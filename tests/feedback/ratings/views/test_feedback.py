import re

from feedback.models import Feedback
from tests.support.api import do_queued_work, grade
from tests.support.visitor import Visitor, refusal


def listed(user):
    return [trace.pk for trace in Visitor(user, "inbox", "shop").get().context["traces"]]


def test_a_viewer_rates_a_trace_and_a_step(trace, cast):
    vera = Visitor(cast.vera, "trace_feedback", "shop", trace)
    vera.post(rating="bad", note="<i>Wrong</i> person.")
    vera.post(step="plan", rating="good")
    given = Feedback.objects.order_by("pk").values_list("step", "is_good", "source")
    assert list(given) == [(Feedback.WHOLE_TRACE, False, "admin"), ("plan", True, "admin")]
    page = Visitor(cast.vera, "trace", "shop", trace).get().text
    assert "&lt;i&gt;Wrong&lt;/i&gt; person." in page


def test_each_person_has_their_own_thumb_and_only_clear_takes_it_back(trace, cast):
    olga, vera = (Visitor(each, "trace_feedback", "shop", trace) for each in (cast.olga, cast.vera))
    given = Feedback.objects.values_list("given_by", "is_good", "note")
    olga.post(rating="bad", note="It was Bo.")
    for _ in range(2):
        page = Visitor(cast.vera, "trace", "shop", trace).get().text
        assert "olga:</strong> It was Bo." in page
        assert 'value="It was Bo."' not in page
        vera.post(rating=re.search(r'id="bad-0" name="rating" value="(\w*)"', page)[1], note="")
    vera.post(note="Me too.")
    assert list(given.all()) == [("olga", False, "It was Bo."), ("vera", False, "Me too.")]
    vera.post(rating="", note="")
    assert list(given.all()) == [("olga", False, "It was Bo.")]


def test_the_inbox_holds_a_bad_rating_until_it_is_dismissed_and_again_after_another(trace, cast):
    rate, inbox = (
        Visitor(cast.ed, "trace_feedback", "shop", trace),
        Visitor(cast.ed, "inbox", "shop"),
    )
    assert listed(cast.ed) == []
    rate.post(rating="bad")
    assert f"cases/new/?trace={trace}" in inbox.get().text
    assert "<b>Who</b>" not in inbox.get().text
    inbox.post(action="dismiss", trace=trace)
    assert listed(cast.ed) == []
    rate.post(rating="bad", note="Still wrong.")
    assert listed(cast.ed) == [trace]


def test_the_inbox_takes_as_many_queries_for_many_traces_as_for_one(olga, trace, cast):
    inbox = Visitor(cast.ed, "inbox", "shop")
    Visitor(cast.ed, "trace_feedback", "shop", trace).post(rating="bad")
    for_one = inbox.count_queries()
    for each in olga("POST", "traces/", {"traces": [{"question": "Q"}] * 5})["task_ids"]:
        Visitor(cast.ed, "trace_feedback", "shop", each).post(rating="bad")
    assert inbox.count_queries() == for_one


def test_a_trace_graded_from_its_page_reaches_the_inbox_and_the_quality_page(
    trace, cast, model, django_capture_on_commit_callbacks
):
    grades = Visitor(cast.ed, "trace_grades", "shop", trace)
    assert "no grader" in refusal(grades.post())
    Visitor(cast.ed, "new_grader", "shop").post(name="Useful", rubric="Be useful.")
    model.script = [grade(False, "It names no amount.")]
    with django_capture_on_commit_callbacks(execute=True):
        grades.post()
    do_queued_work()
    assert "It names no amount." in Visitor(cast.vera, "trace", "shop", trace).get().text
    assert listed(cast.vera) == [trace]
    [today] = Visitor(cast.vera, "quality", "shop").get().context["by_day"]
    assert (today.traces, today.graded, today.pass_share) == (1, 1, 0)


def test_a_bad_answer_needs_attention_until_it_is_made_a_case(trace, cast):
    Visitor(cast.ed, "trace_feedback", "shop", trace).post(rating="bad", note="It was Bo.")
    overview, editor = Visitor(cast.ed, "overview", "shop"), Visitor(cast.ed, "new_case", "shop")
    assert "The inbox has 1 answer to look at." in overview.get().text
    editor.address += f"?trace={trace}"
    assert "It was Bo." in editor.get().text
    editor.post(question="Who buys?", kind="sql", sql="SELECT nobody")
    assert listed(cast.ed) == [trace]
    assert editor.post(question="Who buys?", kind="sql", sql="SELECT 'Bo'").status_code == 302
    assert listed(cast.ed) == []
    assert "The inbox has" not in overview.get().text


def test_a_steps_name_does_not_spoil_the_id_of_its_note(olga, cast):
    asked = {"question": "Hm?", "steps": [{"name": "write it/up"}, {"name": "write it.up"}]}
    [task] = olga("POST", "traces/", {"traces": [asked]})["task_ids"]
    page = Visitor(cast.ed, "trace", "shop", task).get().text
    assert len(set(re.findall(r'id="note-\w*"', page))) == 3
