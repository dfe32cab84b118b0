"""Runs started from a screen: which cases they take, as whom, and at about what cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from django.db import transaction

from assay.errors import Refused
from evals.cases.suite import Suite
from evals.gate.rules import testers
from evals.models import Run
from evals.runs.starting import NoCases, Options, create_run
from evals.runs.subject import draft_subject, version_subject
from evals.runs.tasks import enqueue
from workspaces.context.context import Kind
from workspaces.context.lookup import read_item
from workspaces.models import Role, Version, Workspace
from workspaces.people.access import Actor, require
from workspaces.settings.store import read_settings


@dataclass(frozen=True, kw_only=True)
class Forecast:
    wanted: int
    taken: int  # Fewer than were wanted, where the workspace's cap cuts in.
    as_users: list[str]
    cost_usd: float | None


def forecast_run(suite: Suite, keys: Sequence[str]) -> Forecast:
    workspace = suite.workspace
    taken = keys[: workspace.screen_run_limit]
    context = read_item(workspace, Kind.ROW_SECURITY_BY, suite.version)
    users = testers(context, workspace.test_as, read_settings(workspace).profiles)
    cost = estimate_cost(taken, suite.latest.costs_usd)
    return Forecast(
        wanted=len(keys),
        taken=len(taken),
        as_users=users,
        cost_usd=cost and cost * (len(users) or 1),
    )


def estimate_cost(keys: Sequence[str], costs: Mapping[str, float | None]) -> float | None:
    """What each case cost when it last ran; for a new one, the mean of the others."""
    known = [cost for cost in costs.values() if cost is not None]
    typical = fmean(known) if known else None
    expected = [costs.get(key, typical) for key in keys]
    return None if None in expected else sum(filter(None, expected))


def run_in_progress(workspace: Workspace, version: Version | None = None) -> Run | None:
    """The gate's runs are not among these: they are stopped where they are shown."""
    running = workspace.runs.filter(status=Run.Status.RUNNING)
    return running.filter(trigger=Run.Trigger.MANUAL, version=version).first()


@transaction.atomic
def start_screen_run(
    workspace: Workspace, version: Version | None, keys: Sequence[str], *, by: Actor
) -> Run:
    """Queues the first of these cases, up to the cap, as the users that a save would test as."""
    workspace = workspace.locked()
    require(by, Role.EDITOR, workspace, to="start a run")
    if other := run_in_progress(workspace, version):
        raise Refused(f"{other} is still running. Wait for it, or stop it.", code="already_running")
    if not keys:
        raise NoCases("No case matches, so there is nothing to run.")
    subject = version_subject(version) if version else draft_subject(workspace)
    options = Options(
        keys=keys[: workspace.screen_run_limit],
        as_users=testers(subject.context, workspace.test_as, subject.profiles),
    )
    run = create_run(workspace, subject, options, trigger=Run.Trigger.MANUAL, by=by)
    enqueue(run)
    return run
