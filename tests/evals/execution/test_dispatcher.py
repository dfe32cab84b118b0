"""A fast run claims cases ahead, and keeps every limit while it does."""

from functools import partial

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evals.execution import dispatcher as module
from evals.execution.dispatcher import Dispatcher
from evals.execution.executor import RunExecutor
from evals.models import Attempt, Run
from evals.runs.creation import RunSettings, create_run
from evals.runs.target import draft_target
from tests.support.shop import recorded
from workspaces.accounts.access import LOCAL
from workspaces.models import Trace

CASES = [{"key": f"c{n}", "question": str(n), "sql": f"SELECT {n}"} for n in range(40)]


def waiting(count, slots, may_go_on=lambda: True):
    dispatcher, started = Dispatcher(may_go_on), []
    dispatcher.dispatch({n: partial(started.append, n) for n in range(count)}, slots)
    return dispatcher, started


def test_a_slot_passes_to_the_next_case_unless_it_was_taken_away():
    dispatcher, started = waiting(5, slots=2)
    dispatcher.leave_slot()
    assert (started, dispatcher.in_use, dispatcher.has_idle_slot) == ([0, 1, 2], 2, False)
    dispatcher.dispatch({}, 1)
    dispatcher.leave_slot()
    assert (started, dispatcher.withdraw()) == ([0, 1, 2], [3, 4])


@pytest.mark.parametrize("why", ["stopped", "stalled"])
def test_no_case_starts_without_an_executor_that_wants_it(why, monkeypatch):
    dispatcher, started = waiting(3, slots=1, may_go_on=lambda: why != "stopped")
    if why == "stalled":
        monkeypatch.setattr(module, "AHEAD_SECONDS", 0)
    dispatcher.leave_slot()
    assert (started, dispatcher.has_idle_slot) == ([0], True)


@pytest.fixture
def start(push_shop, monkeypatch):
    monkeypatch.setattr(module, "AHEAD_SECONDS", 600)  # On a busy machine too, it is a fast run.
    shop = push_shop(cases=CASES, agent=recorded(*CASES), concurrency=1)
    return lambda **options: create_run(
        shop, draft_target(shop), RunSettings(**options), trigger="manual", by=LOCAL
    )


def test_results_are_stored_together_and_once_each(start):
    run = start(attempts=2)
    with CaptureQueriesContext(connection) as statements:
        run = RunExecutor(run).execute()
    assert (run.passed, Trace.objects.count(), run.leases.count()) == (40, 80, 0)
    assert Attempt.objects.filter(outcome="passed", trace__isnull=False).count() == 80
    assert sum('INTO "evals_attempt"' in each["sql"] for each in statements) < 40


def test_stop_gives_back_the_cases_that_were_claimed_ahead(start):
    def stop_once_ahead(run):
        if run.leases.count() > 1:
            Run.objects.update(status=Run.Status.STOPPED)

    run = RunExecutor(start(), on_progress=stop_once_ahead).execute()
    assert (run.status, run.leases.count()) == ("stopped", 0)
    assert run.results.filter(outcome="pending", lost_claims=0).count() == run.pending > 20


@pytest.mark.parametrize("why", ["capped", "shared", "a worker died"])
def test_nothing_is_claimed_ahead(why, start):
    keys = [case["key"] for case in CASES[: 4 * module.FEWEST_AHEAD]]
    run, held = start(keys=keys, max_cost_usd=5 if why == "capped" else None), []
    run.results.update(lost_claims=int(why == "a worker died"))
    Run.objects.update(drivers={"far:1:a": 1e11} if why == "shared" else {})
    run = RunExecutor(run, on_progress=lambda run: held.append(run.leases.count())).execute()
    assert (run.passed, max(held)) == (len(keys), 1)
