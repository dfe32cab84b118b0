import tomllib
from pathlib import Path

import pytest

from assay.agents.protocol import read_answer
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
