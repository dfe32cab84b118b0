import json

import pytest

from assay.core import limits
from assay.core.charts import Chart
from assay.core.verdicts import Reason
from assay.sql.compare import Reference, compare_queries
from assay.sql.errors import QueryTimeout, ResultTooLarge, WarehouseUnavailable

NOBODY = "SELECT name FROM players WHERE id < 0"
TEAMS = "SELECT team, COUNT(*) AS n FROM players GROUP BY team"
RENAMED = "SELECT COUNT(*) AS size, team AS side, MAX(score) AS best FROM players GROUP BY team"
BARS = Chart(type="bar", x="team", y="n")


@pytest.fixture
def run(players):
    return players("sqlite").query


def compare(run, sql, answer, answer_chart=None, **reference):
    return compare_queries(run, "sqlite", Reference(sql=sql, **reference), answer, answer_chart)


@pytest.mark.parametrize(
    ("sql", "answer", "options", "reason"),
    [
        ("SELECT nothing FROM players", "SELECT 1", {}, "reference_error"),
        ("SELECT 1", "SELECT absent FROM players", {}, "answer_error"),
        ("SELECT 1", "DELETE FROM players", {}, "answer_refused"),
        ("SELECT 1", NOBODY, {}, "missing_rows"),
        (NOBODY, NOBODY, {}, "empty_reference"),
        (NOBODY, "SELECT 1", {}, "empty_reference"),
        (NOBODY, NOBODY, {"expects_empty": True}, "match"),
        (NOBODY, "SELECT 1", {"expects_empty": True}, "extra_rows"),
        (NOBODY, "SELECT 1", {"alternatives": ("SELECT 1",)}, "match"),
        ("SELECT 1", NOBODY, {"alternatives": (NOBODY,)}, "missing_rows"),
        ("SELECT 1", NOBODY, {"alternatives": (NOBODY,), "expects_empty": True}, "missing_rows"),
        ("SELECT 1", "SELECT 2", {"alternatives": ("SELECT absent", "SELECT 2")}, "match"),
        ("SELECT 1", "SELECT 2", {"alternatives": ("SELECT absent",)}, "reference_error"),
        ("SELECT random()", "SELECT 1", {}, "unstable_reference"),
    ],
)
def test_each_ending_has_its_reason(run, sql, answer, options, reason):
    assert compare(run, sql, answer, **options).reason == reason


def failing_on(run, sql, error):
    def failing(text):
        if text == sql:
            raise error
        return run(text)

    return failing


@pytest.mark.parametrize(
    ("sql", "error", "reason"),
    [
        ("SELECT 1", QueryTimeout, "reference_error"),
        ("SELECT 2", QueryTimeout, "answer_timeout"),
        ("SELECT 1", ResultTooLarge, "result_too_large"),
        ("SELECT 2", ResultTooLarge, "result_too_large"),
    ],
)
def test_an_errors_text_reaches_people_but_not_models(run, sql, error, reason):
    comparison = compare(failing_on(run, sql, error("row 'Ann'")), "SELECT 1", "SELECT 2")
    assert comparison.reason == reason
    assert "Ann" in comparison.detail
    assert "Ann" not in comparison.finding


def test_an_outage_is_not_a_verdict(run):
    with pytest.raises(WarehouseUnavailable):
        compare(failing_on(run, "SELECT 2", WarehouseUnavailable("gone")), "SELECT 1", "SELECT 2")


def test_data_that_changes_once_is_compared_afresh(run):
    values = iter([1, 2, 2, 2, 2])
    assert compare(lambda _: run(f"SELECT {next(values)}"), "SELECT n", "SELECT m").match


def test_a_plain_match_runs_nothing_but_the_two_queries(run):
    asked, sql = [], "SELECT name FROM players ORDER BY score LIMIT 2"
    assert compare(lambda text: asked.append(text) or run(text), sql, sql, ordered=True).match
    assert asked == [sql, sql]


def test_the_matched_alternative_is_named(run):
    comparison = compare(run, "SELECT 1", "SELECT 2.0", alternatives=("SELECT 2",))
    assert (comparison.reference_sql, comparison.expected.rows) == ("SELECT 2", [(2,)])


def test_a_failure_names_the_cell_and_keeps_the_rows(run):
    comparison = compare(
        run,
        "SELECT name, score FROM players",
        "SELECT id, score + (id = 2) AS points, name FROM players",
    )
    assert comparison.finding == "The values differ in 1 of 8 rows."
    assert comparison.detail.endswith(""": for ('Bob'), "score" is 8 instead of 7.""")
    assert (comparison.missing, comparison.extra) == ([("Bob", 7)], [(2, 8, "Bob")])
    assert comparison.column_map == {0: 2, 1: 1}


def test_swapped_labels_are_named(run):
    comparison = compare(run, "SELECT 1 AS low, 2 AS high", "SELECT 2 AS low, 1 AS high")
    assert comparison.detail == 'The values of "low", "high" are under the wrong labels.'


def test_the_stored_form_is_bounded_and_marks_differing_rows(run):
    sql = "SELECT a.id * 10 + b.id + {} FROM players a, players b ORDER BY 1"
    stored = json.loads(json.dumps(compare(run, sql.format(0), sql.format(1)).as_json()))
    assert stored["expected"]["differing"] == [0, 8, 16, 24, 32, 40, 48]
    assert stored["actual"]["differing"] == [7, 15, 23, 31, 39, 47]
    stored = compare(run, sql.format(0), sql.format(100)).as_json()
    assert (len(stored["missing"]), stored["missing_total"]) == (limits.SAMPLE_ROWS, 64)


@pytest.mark.parametrize(
    ("chart", "reason"),
    [
        (Chart(type="bar", x="side", y="SIZE"), "match"),
        (None, "wrong_chart"),
        (Chart(type="line", x="side", y="size"), "wrong_chart"),
        (Chart(type="bar", x="size", y="side"), "wrong_chart"),
        (Chart(type="bar", x="side", y="best"), "wrong_chart"),
        (Chart(type="bar", x="team", y="n"), "wrong_chart"),
        (Chart(type="bar", x="side", y="size", series="best"), "wrong_chart"),
    ],
)
def test_a_chart_is_compared_through_the_columns(run, chart, reason):
    assert compare(run, TEAMS, RENAMED, chart, chart=BARS).reason == reason


def test_a_chart_carries_over_to_an_alternative(run):
    drawn = Chart(type="bar", x="side", y="size")
    main = "SELECT 'x' AS label, 0 AS amount"
    chart = Chart(type="bar", x="label", y="amount")
    assert compare(run, main, RENAMED, drawn, chart=chart, alternatives=(TEAMS,)).match


def test_a_chart_of_a_column_that_the_reference_lacks_is_the_cases_fault(run):
    assert compare(run, RENAMED, RENAMED, BARS, chart=BARS).reason is Reason.REFERENCE_ERROR
