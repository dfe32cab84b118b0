import pytest

from tests.support.api import Api

GOOD, BAD = {"rating": "good"}, {"rating": "bad"}


@pytest.fixture
def ed(cast):
    return Api(cast.ed)


@pytest.fixture
def rate(ed):
    [task] = ed("POST", "traces/", {"traces": [{"question": "Hm?"}]})["task_ids"]
    return lambda source, **body: ed("PATCH", f"/traces/{task}/feedback/{source}/", body)


def test_a_note_keeps_the_thumb_before_it_and_an_empty_opinion_removes_both(ed, rate):
    rate("user", overall=BAD)
    noted = rate("user", overall={"feedback": "Too high."})
    assert noted["data"]["overall"] == {"rating": "bad", "feedback": "Too high."}
    assert len(ed("GET", "inbox/")["results"]) == 1
    assert rate("user", overall={"feedback": ""})["data"]["overall"] is None


@pytest.mark.parametrize(
    ("user", "admin", "rated_badly"),
    [
        ({"overall": BAD}, {"overall": GOOD}, 0),
        ({"overall": GOOD}, {"feedback": {"plan": GOOD, "write": BAD}}, 1),
        ({}, {"feedback": {"plan": BAD}, "overall": GOOD}, 0),
        ({"overall": BAD}, {"overall": {"rating": "medium"}}, 1),
    ],
)
def test_in_quality_staff_outrank_the_user_and_the_whole_its_steps(
    ed, rate, user, admin, rated_badly
):
    rate("user", **user)
    rate("admin", **admin)
    [day] = ed("GET", "quality/")
    assert (day["rated"], day["rated_badly"]) == (1, rated_badly)
