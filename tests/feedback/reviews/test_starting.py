"""When reviews run, what they may spend, and whom they tell."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.agent_server import AgentServer
from tests.support.api import Api, do_queued_work, go_live
from tests.support.builder import run_suite
from tests.support.commands import assay
from tests.support.model_server import Hang
from tests.support.reviews import ask, is_agent, proposals, review
from tests.support.shop import REVENUE
from workspaces.jobs.runner import perform_job
from workspaces.jobs.schedules import start_clock


def test_a_week_of_downtime_makes_one_review_and_none_overlaps_it(shop, olga):
    def miss_a_week():
        shop.schedules.update(due_at=timezone.now() - timedelta(days=7))
        start_clock()

    olga("PUT", "schedules/review/", {"cron": "@hourly"})
    miss_a_week()
    do_queued_work()
    assert [job.status for job in shop.jobs.filter(kind="review")] == ["finished"]
    under_way = shop.jobs.create(kind="review", status="running")
    miss_a_week()
    assert olga("POST", "reviews/")["id"] == under_way.pk
    do_queued_work()
    assert shop.jobs.filter(kind="review").count() == 2


def test_bad_feedback_that_piles_up_starts_one_review_early(model, olga):
    olga("PATCH", "reviews/settings/", {"early_after": 2, "max_cost_usd": 0})
    go_live(olga)
    started = []
    for rating in ("bad", "good", "bad", "bad", "bad"):
        ask(olga, REVENUE["question"], rating)
        do_queued_work()
        started.append(len(olga("GET", "reviews/")["results"]))
    assert started == [0, 0, 1, 1, 1]
    assert model.briefs == []


@pytest.mark.parametrize(
    ("settings_", "keys"),
    [({"max_cost_usd": 0.004}, {}), ({"max_unpriced_calls": 4}, {"prices": {}})],
)
def test_a_review_stops_at_its_cap_and_recommends_nothing_half_tried(settings_, keys, model, olga):
    model.push(concurrency=1, **keys)
    olga("PATCH", "reviews/settings/", settings_)
    run_suite(olga)
    model.requests.clear()
    report = review(olga)
    assert len(model.requests) == 4
    assert [each["recommended"] for each in proposals(olga, report)] == [False]
    assert "reached its" in report["notes"][0]


def test_a_review_whose_worker_died_goes_on_with_what_is_left_of_its_cap(model, olga, shop):
    model.push(concurrency=1)
    run_suite(olga)
    review(olga, max_cost_usd=0.004)
    model.requests.clear()
    shop.jobs.filter(kind="review").update(status="queued", result=None)
    assert assay("review", "shop", "--json").json["cost_usd"] == pytest.approx(0.004)
    assert model.requests == []


def test_an_interrupted_review_does_not_wait_for_the_calls_in_hand(model, olga, shop):
    def interrupt(progress):
        if any(map(is_agent, model.requests)):
            raise KeyboardInterrupt

    run_suite(olga)
    answer = model.script
    model.script = lambda body: Hang if is_agent(body) else answer(body)
    model.requests.clear()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        perform_job(olga("POST", "reviews/")["id"], interrupt)
    assert time.monotonic() - started < 30
    assert shop.jobs.get(kind="review").status == "stopped"


def test_only_an_admin_can_let_it_spend_or_accept_more(model, cast):
    ed = Api(cast.ed)
    assert Api(cast.vera).refusal("POST", "reviews/")[0] == 403
    assert ed.refusal("POST", "reviews/", {"max_cost_usd": 50})[0] == 403
    assert ed.refusal("PATCH", "reviews/settings/", {"accept_automatically": True})[0] == 403
    model.push(prices={})
    assert assay("review", "shop", "--max-cost", 1).status == 2


def test_it_tells_the_webhook_and_people_only_when_it_has_news(model, olga, settings, mailoutbox):
    settings.ASSAY_SENDS_EMAIL = True
    settings.ASSAY_PUBLIC_URL = "https://assay.example.com"
    olga("PATCH", "reviews/settings/", {"notify_webhook": True, "emails": ["olga@example.com"]})
    with AgentServer([{}]) as hook:
        model.push(webhook={"url": hook.url, "secret": "a secret for tests"})
        run_suite(olga)
        assert assay("review", "shop").status == assay("review", "shop").status == 0
    [message], [mail] = hook.requests, mailoutbox
    assert (message["event"], message["proposals"][0]["recommended"]) == ("review", True)
    assert (mail.to, "Define revenue" in mail.body) == (["olga@example.com"], True)
    assert mail.body.endswith(
        f"https://assay.example.com/admin/w/shop/reviews/{message['review']}/"
    )
