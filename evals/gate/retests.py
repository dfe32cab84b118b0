"""Tests a live version again when its environment is connected to something else."""

import logging

from django.db import transaction
from django.db.models import QuerySet

from assay.core.errors import InvalidInput, Refused
from evals.gate.decision import conclude
from evals.gate.live_tests import LiveTests, live_tests
from evals.gate.services import start_tests
from evals.models import Run
from evals.runs.completion import lock_run, record_end
from evals.runs.queue import enqueue
from workspaces.accounts import audit_log
from workspaces.accounts.access import LOCAL, Actor
from workspaces.drafts.context import Kind
from workspaces.drafts.snapshots import read_snapshot
from workspaces.models import Environment, Workspace

logger = logging.getLogger(__name__)


@transaction.atomic
def start_retests(workspace: Workspace, *, after_errors: bool = False, by: Actor) -> None:
    """`after_errors` is for a change, such as a mended password, that may be their cure."""
    environments = workspace.locked().environments.all()
    for tests in live_tests(environments).values():
        for run in tests.outdated:
            if run.trigger == Run.Trigger.RETEST and (run := lock_run(run)).is_running:
                record_end(run, Run.Status.STOPPED, "Its connections were changed again.")
                conclude(run)
        is_due = tests.run is None or (after_errors and tests.state == "error")
        if is_due and _wants_tests(tests):
            _start(tests.environment, by)


def start_missed_retests() -> None:
    """For a change whose retest could not start then, or that an earlier release took."""
    for workspace in Workspace.objects.filter(environments__live__isnull=False).distinct():
        start_retests(workspace, by=LOCAL)


def running_retests(workspace: Workspace) -> QuerySet[Run]:
    return workspace.runs.filter(trigger=Run.Trigger.RETEST, status=Run.Status.RUNNING)


def _wants_tests(tests: LiveTests) -> bool:
    """Not where a version was let through untested, as the settings still allow."""
    place = tests.environment
    is_required = place.state == Environment.State.DECLARED and place.tests_on_deploy
    return bool(is_required or tests.outdated or tests.run)


def _start(environment: Environment, by: Actor) -> None:
    assert environment.live
    target = f"{environment.live} in {environment}"
    try:
        run = start_tests(environment.live, environment, Run.Trigger.RETEST, by)
    except (InvalidInput, Refused) as refusal:  # It goes on reading as untested.
        logger.warning("%s cannot be tested again: %s", target, refusal.message)
        return
    summary = f"Testing {target} again, in run {run.pk}"
    audit_log.record(run.workspace, by.username, "retest.started", summary)
    if not read_snapshot(run.snapshot, leaving_out=[Kind.CASE, Kind.ANSWER]).agent.is_local_only:
        enqueue(run)  # No worker runs a Python agent: the command that made the change does.
