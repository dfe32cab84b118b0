import pytest

from tests.feedback.graders.conftest import model, olga, push_graded

__all__ = ["model", "olga", "push_graded"]


@pytest.fixture
def trace(olga):
    """The id of a live trace with one step."""
    asked = {"question": "<b>Who</b> buys?", "text": "Ada.", "steps": [{"name": "plan"}]}
    return olga("POST", "traces/", {"traces": [asked]})["task_ids"][0]
