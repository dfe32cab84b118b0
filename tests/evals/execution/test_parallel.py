from dataclasses import dataclass
from decimal import Decimal
from threading import Barrier, Event, current_thread

import pytest

from assay.core.errors import Cancelled
from assay.llm.usage import Usage
from evals.execution.budget import BudgetExceeded, CostBudget
from evals.execution.parallel import Confidentiality, run_parallel
from workspaces.models import Organization

DIME, UNPRICED = Usage(cost=Decimal("0.1")), Usage(cost=None)


@dataclass
class Reply:
    usage: Usage


@pytest.fixture
def confidentiality(shop):
    return Confidentiality(shop.pk)


@pytest.fixture
def run(confidentiality):
    def run(tasks, **options):
        usual = {"concurrency": 1, "cancel": Event(), "confidentiality": confidentiality}
        return run_parallel(enumerate(tasks), **usual | options)

    return run


def test_tasks_run_together_and_are_drawn_and_reported_on_the_calling_thread(run):
    together, threads, drawn_ahead, done = Barrier(3, timeout=30), set(), [], []

    def tasks():
        for number in range(6):
            threads.add(current_thread())
            drawn_ahead.append(number - len(done))
            yield together.wait

    def on_result(key, result):
        threads.add(current_thread())
        done.append(key)

    assert sorted(run(tasks(), concurrency=3, on_result=on_result).values()) == [0, 0, 1, 1, 2, 2]
    assert (threads, max(drawn_ahead)) == ({current_thread()}, 2)


def test_stop_does_not_wait_for_a_task_that_hangs(run):
    cancel, hang, ended = Event(), Event(), []

    def task():
        cancel.set()
        ended.append(hang.wait(30))

    with pytest.raises(Cancelled):
        run([task], cancel=cancel)
    assert ended == []
    hang.set()


def test_an_error_is_raised_and_nothing_more_starts(run):
    started = []
    with pytest.raises(ZeroDivisionError):
        run([lambda: 1 / 0, lambda: started.append(True)])
    assert started == []


def test_a_task_sees_confidentiality_that_was_switched_on_after_the_start(run, confidentiality):
    def switch_on(key, result):
        Organization.objects.update(confidential=True)

    assert confidentiality.is_on()  # Until it is known not to be.
    assert run([confidentiality.is_on] * 2, on_result=switch_on) == {0: False, 1: True}


@pytest.mark.parametrize(
    ("usage", "limits", "kept", "reason"),
    [
        (DIME, {}, 10, r"cost cap of \$1\."),
        (UNPRICED, {}, 1, "unknown"),
        (UNPRICED, {"max_unpriced_calls": 3}, 3, "unknown"),
    ],
)
def test_the_budget_ends_the_work_and_what_was_paid_for_is_kept(usage, limits, kept, reason, run):
    results, budget = {}, CostBudget(1, **limits)
    with pytest.raises(BudgetExceeded, match=reason):
        run([lambda: Reply(usage)] * 12, budget=budget, on_result=results.__setitem__)
    assert len(results) == kept


def test_work_that_ends_just_at_its_cap_is_whole(run):
    budget = CostBudget(0.2)
    assert len(run([lambda: Reply(DIME)] * 2, budget=budget)) == 2
    assert budget.cost_usd == 0.2
