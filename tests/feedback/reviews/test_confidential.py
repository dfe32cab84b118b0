import json

import pytest

from tests.support.api import go_live
from tests.support.builder import run_suite
from tests.support.commands import assay
from tests.support.proposals import suggestion
from tests.support.reviews import NORTH, OVERREACH, ask, is_agent, review

# The rows of an answer and of a reference, a written answer, and a note that quotes a row.
SECRETS = ["510.5", "440.5", "what the ledger shows", "It should be 40.5"]


@pytest.mark.parametrize("confidential", [True, False])
def test_no_row_or_written_answer_reaches_a_review_s_model(confidential, model, olga):
    model.text, model.edit = "Here is what the ledger shows.", suggestion(add_to_prompt=OVERREACH)
    if confidential:
        assert assay("organization", "default", "--confidential").status == 0
    go_live(olga)
    for _ in range(2):
        ask(olga, NORTH["question"], "bad", "It should be 40.5")
    run_suite(olga)
    model.requests.clear()
    review(olga)
    own = [body for body in model.requests if not is_agent(body)]
    tasks = {" ".join(body["messages"][0]["content"].split()[:4]) for body in own}
    assert len(tasks) == 5  # An edit, rephrasings, a case, a rubric and its grades.
    sent = [secret for secret in SECRETS if secret in json.dumps(own)]
    assert sent == ([] if confidential else SECRETS)
