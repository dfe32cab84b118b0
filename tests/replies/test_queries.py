import tomllib
from pathlib import Path

import pytest

from assay.agents.protocol import NotTheProtocol, read_answer
from assay.replies.queries import read_plain

DATA = tomllib.loads(Path(__file__).with_name("queries.toml").read_text("utf-8"))


@pytest.mark.parametrize("case", DATA["cases"], ids=lambda case: case["name"])
def test_the_query_in_a_text_is_found(case):
    assert read_plain(case["reply"]).sql == case["sql"]
    assert read_answer({"text": case["reply"]}, str).sql == case["sql"]


@pytest.mark.parametrize("case", DATA["wrapped"], ids=lambda case: case["name"])
@pytest.mark.parametrize("key", ["sql", "text", "queries"])
def test_a_wrapped_query_is_found_under_any_key(case, key):
    reply = {key: [case["reply"]] if key == "queries" else case["reply"]}
    assert read_answer(reply, str).sql.removesuffix(";") == case["sql"]


@pytest.mark.parametrize("sql", DATA["untouched"])
def test_what_is_only_sql_is_left_as_it_is(sql):
    assert read_answer({"sql": sql}, str).sql == sql


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ({"queries": "SELECT 1"}, "'queries' must be a list of strings"),
        ({"queries": ["SELECT 1"] * 201}, "at most 200 queries"),
        ({"rows": "many"}, "must be lists"),
        ({"rows": [1, 2]}, "must be a list, or each an object"),
        ({"columns": ["a"], "rows": [[1, 2]]}, "one value for each"),
        ({"rows": [[1, 2]] * 50_001}, "at most 100,000 values"),
    ],
)
def test_queries_and_rows_that_cannot_be_read_are_refused(reply, fault):
    with pytest.raises(NotTheProtocol, match=fault):
        read_answer(reply, str)
