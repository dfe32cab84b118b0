import re

import pytest

from evals.runs.creation import RunSettings, create_run
from evals.runs.target import draft_target
from evals.runs.views.sides import highlight_differences
from tests.evals.runs.views.pages import EMPTY_REFERENCE, ran, words
from tests.support.model_server import ModelServer
from tests.support.scripts import numbered_cases, on_model, verdict
from tests.support.shop import ORDERS, REGIONS, REVENUE, WRONG_REVENUE, recorded

BY_REGION = "SELECT region, COUNT(*) AS n, SUM(total) AS revenue FROM orders {} GROUP BY 1"
COUNTING = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < {}) "


def marked(markup):
    return [re.sub(r"<[^>]*>", "", mark) for mark in re.findall("<mark>(.*?)</mark>", markup)]


def marks_in_rows(page):
    return [marked(table) for table in re.findall("<table>.*?</table>", page.text, re.DOTALL)]


@pytest.fixture
def page_of(push_shop, vera):
    def page_of(case, answer, **keys):
        push_shop(
            cases=[{"question": "Q?", **case}], agent=recorded({"question": "Q?", **answer}), **keys
        )
        return vera.get("result", ran().results.get().pk)

    return page_of


def test_it_shows_expected_beside_actual(page_of):
    chart = {"type": "bar", "x": "region", "y": "revenue"}
    page = page_of(
        {"sql": BY_REGION.format("WHERE status = 'paid'"), "chart": chart},
        {"sql": BY_REGION.format(""), "chart": {**chart, "type": "pie"}, "text": "South leads."},
    )
    expected, actual = words(page).split("Expected", 1)[1].split("Actual", 1)
    assert "south 1 400" in expected
    assert "south 2 450" in actual
    assert "What the agent said South leads." in actual
    assert re.findall(r'aria-label="A (\w+) chart', page.text) == ["bar", "pie"]
    assert page.text.count("highest&quot;: 450.0") == 2
    assert marked(page.text)[0] == "WHERE status = &#x27;paid&#x27;"


def test_only_the_cells_that_differ_are_marked_whatever_the_order_of_columns(page_of):
    page = page_of(
        {"sql": "SELECT id, status, total FROM orders"},
        {"sql": "SELECT IIF(id = 3, 31, total) total, id, status FROM orders ORDER BY id DESC"},
    )
    assert marks_in_rows(page) == [["30"], ["31"]]
    assert page.text.count('class="differs"') == 2


@pytest.mark.parametrize("question", ["List the orders.", "Give each order's id and status."])
def test_a_missing_column_is_marked(page_of, question):
    case = {"question": question, "sql": "SELECT id, status FROM orders"}
    page = page_of(case, {"question": question, "sql": "SELECT id FROM orders"})
    assert marks_in_rows(page) == [["status"], []]


def test_differing_rows_beyond_the_sample_are_shown(page_of):
    reference, answer = (COUNTING.format(last) + "SELECT n FROM t" for last in (78, 77))
    assert "1 row missing from the answer n 78" in words(
        page_of({"sql": reference}, {"sql": answer})
    )


def test_values_and_words_stay_text_and_integers_keep_their_digits(page_of):
    answer = {"sql": "SELECT '<b>cell</b>' AS \"<b>name\", 9007199254740993", "text": "<b>said"}
    page = page_of({"sql": "SELECT 'x', 9007199254740992"}, answer)
    assert "<b>" not in page.text
    assert "<b>cell</b> 9007199254740993" in words(page)


@pytest.mark.parametrize(
    ("case", "answer", "shown"),
    [
        ({"sql": "SELECT 1"}, {"sql": "SELECT nope FROM orders"}, "nope"),
        ({"sql": "SELECT 1"}, {"text": "No idea."}, "The agent gave no query."),
        ({"sql": EMPTY_REFERENCE["sql"]}, {"sql": "SELECT 1"}, "never counts as a pass"),
        ({"kind": "clarify"}, {"sql": "SELECT 1"}, "should ask back"),
        ({"kind": "text", "text": "Paris"}, {"text": "Rome"}, "Model output Paris"),
    ],
)
def test_every_kind_of_ending_has_a_page(page_of, case, answer, shown):
    assert shown in words(page_of(case, answer))


def test_a_models_report_is_shown_by_criterion_with_its_marks(page_of):
    with ModelServer([verdict(True)]) as model:
        keys = {"evaluator": {"kind": "model"}, **on_model(model)}
        text = words(page_of({"sql": REVENUE["sql"]}, {"sql": WRONG_REVENUE["sql"]}, **keys))
    assert "Met Complete So." in text
    assert "Graded by scripted" in text
    assert "Model and execution disagree" in text


def test_keys_step_through_the_failures_and_skip_the_passes(push_shop, vera):
    cases = numbered_cases(5)
    answers = [{**case, "sql": "SELECT 2"} for case in cases]
    push_shop(cases=cases, agent=recorded(*answers))
    ids = list(ran().results.values_list("pk", flat=True))
    page = vera.get("result", ids[1])
    links = dict(re.findall(r'results/(\d+)/"[^>]*aria-keyshortcuts="(\w)"', page.text))
    assert links == {str(ids[0]): "k", str(ids[3]): "j"}
    assert "Failure 2 of 4" in words(page)


def test_a_failure_points_to_its_last_pass_for_the_same_end_user(push_shop, vera):
    push_shop(**REGIONS)
    passing = ran("--as", "nora")
    ran("--as", "sol")
    push_shop(**REGIONS, agent=recorded(ORDERS, WRONG_REVENUE))
    failure = ran("--as", "nora", "--as", "sol").results.get(case_key="revenue", end_user="nora")
    assert f"Last passed in run {passing.pk} " in vera.read("result", failure.pk)


def test_each_attempt_can_be_read_and_the_failing_one_comes_first(push_shop, vera):
    push_shop(cases=[REVENUE], agent=recorded(REVENUE, WRONG_REVENUE))
    result = ran("--attempts", 2).results.get()
    assert "1 of 2 attempts passed" in vera.read("result", result.pk)
    assert "510.5" in vera.read("result", result.pk)
    assert "510.5" not in vera.read("result", result.pk, attempt=1)


def test_a_pending_result_waits_and_takes_no_label(shop, cast, vera):
    run = create_run(shop, draft_target(shop), RunSettings(), trigger="manual", by=cast.ed)
    text = vera.read("result", run.results.first().pk)
    assert "waiting for its verdict" in text
    assert "Is this verdict right?" not in text


def test_letter_case_spacing_and_optional_words_are_no_difference_except_in_quotes():
    one, other = highlight_differences(
        "select a from t u where b='x';", "SELECT A\nFROM t AS u WHERE b = 'X'"
    )
    assert (marked(one), marked(other)) == (["&#x27;x&#x27;"], ["&#x27;X&#x27;"])
