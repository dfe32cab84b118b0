import tomllib
from pathlib import Path

import pytest

from assay.agents.builtin.plain import read_plain

CASES = tomllib.loads(Path(__file__).with_name("plain_replies.toml").read_text("utf-8"))["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_query_in_a_plain_reply_is_found(case):
    assert read_plain(case["reply"]).sql == case["sql"]
