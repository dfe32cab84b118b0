"""Starts the runs that a screen, a command or the API asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from django.db import transaction

from assay.core import limits
from assay.core.errors import InvalidInput, Refused
from assay.schemas.runs import Contest, RunOptions
from evals.cases.queries import Suite
from evals.gate.rules import testers, testers_in
from evals.models import Run
from evals.runs.approval import hold_for_approval
from evals.runs.creation import NoCases, RunSettings, checked_keys, create_run, only_failed
from evals.runs.queries import askers
from evals.runs.target import (
    RunTarget,
    at_address,
    draft_target,
    file_target,
    find_version,
    on_model,
    version_target,
)
from evals.runs.tasks import enqueue
from evals.runs.waivers import find_baseline, serving_environments
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import Kind
from workspaces.drafts.services import read_item
from workspaces.file.loader import LoadedFile
from workspaces.file.plan import PushPlan
from workspaces.file.push import plan_to_test
from workspaces.models import Role, Version, Workspace
from workspaces.settings.store import read_settings


def request_run(workspace: Workspace, asked: RunOptions, *, by: Actor) -> Run | None:
    """None where only failed cases are wanted and there are none. The caller drives or queues."""
    if asked.against is None:
        target = draft_target(workspace)
    else:
        target = version_target(find_version(workspace, asked.against))
    target = _as_asked(workspace, target, asked, None, by)
    return _create(workspace, target, asked, Run.Trigger.MANUAL, by)


def request_file_run(
    file: LoadedFile, asked: RunOptions, *, by: Actor
) -> tuple[Workspace, Run | None]:
    if asked.against is not None:
        raise InvalidInput("--against tests a saved version, so name a workspace, not a file.")

    def target_of(plan: PushPlan) -> RunTarget:
        headers = file.keys.agent.get("headers")
        return _as_asked(plan.workspace, file_target(plan), asked, headers, by)

    def check(plan: PushPlan) -> None:
        target = target_of(plan)
        checked_keys(target, _options(plan.workspace, target, asked))

    workspace, plan = plan_to_test(file, check=check, by=by)
    return workspace, _create(workspace, target_of(plan), asked, Run.Trigger.FILE, by)


@transaction.atomic
def request_contest(workspace: Workspace, asked: Contest, *, by: Actor) -> list[Run]:
    """One run of the same suite for each model and each address. All of them start, or none."""
    contenders = [{"model": name} for name in asked.models]
    contenders += [{"agent_url": url} for url in asked.agent_urls]
    if not 2 <= len(contenders) <= limits.CONTENDERS:
        raise InvalidInput(f"Name from 2 to {limits.CONTENDERS} models or agent addresses.")
    shared = asked.model_dump(exclude={"models", "agent_urls"})
    runs = (request_run(workspace, RunOptions(**shared, **each), by=by) for each in contenders)
    return [run for run in runs if run]


def _as_asked(
    workspace: Workspace | None,
    target: RunTarget,
    asked: RunOptions,
    headers: Mapping[str, str] | None,
    by: Actor,
) -> RunTarget:
    if url := asked.agent_url:
        is_usual = url == target.context.agent.address
        if workspace and not (is_usual or target.connections.allows_preview(url)):
            require(by, Role.ADMIN, workspace, to="test an address that 'preview_agents' lacks")
        target = at_address(target, url, headers)
    return on_model(target, asked.model) if asked.model else target


def _options(workspace: Workspace | None, target: RunTarget, asked: RunOptions) -> RunSettings:
    if asked.baseline is not None and workspace is None:
        raise InvalidInput("A new workspace has no baseline to compare with.", code="no_baseline")
    wanted = str(asked.baseline) if asked.baseline is not None else ""
    baseline = find_baseline(workspace, wanted) if workspace and wanted else None
    return RunSettings(
        keys=_tagged(target, asked) if asked.tags else asked.keys,
        as_users=asked.users or _usual_askers(workspace, target, asked, baseline),
        attempts=asked.attempts,
        concurrency=asked.concurrency,
        max_cost_usd=asked.max_cost_usd,
        baseline=baseline,
        commit=(asked.commit or "").lower(),
        is_filtered=bool(asked.tags or asked.keys or asked.only)
        or bool(asked.commit and _asks_less_than_the_gate(workspace, target, asked)),
    )


def _asks_less_than_the_gate(
    workspace: Workspace | None, target: RunTarget, asked: RunOptions
) -> bool:
    """Whether it makes fewer attempts, or tries fewer end users for leaks, than an admin set."""
    needed = max((target.leniency.quorum(key)[0] for key in target.context.cases), default=1)
    left_out = set(_gate_testers(workspace, target)) - set(asked.users)
    skips_testers = target.context.agent_filters_rows and asked.users and left_out
    return bool(skips_testers) or (asked.attempts or needed) < needed


def _gate_testers(workspace: Workspace | None, target: RunTarget) -> list[str]:
    names = list(workspace.test_as) if workspace else []
    for environment in serving_environments(workspace) if workspace else ():
        names += testers_in(environment, target.context, target.profiles)
    known = [name for name in dict.fromkeys(names) if name in target.profiles]
    return testers(target.context, known, target.profiles)


def _usual_askers(
    workspace: Workspace | None, target: RunTarget, asked: RunOptions, baseline: Run | None
) -> list[str]:
    """A run that vouches for a branch must not skip the check for leaks for want of --as."""
    if not (target.context.agent_filters_rows and (asked.commit or baseline)):
        return []
    earlier = [name for name in askers(baseline) if name in target.profiles] if baseline else []
    if earlier and not asked.commit:
        return earlier
    return list(dict.fromkeys([*earlier, *_gate_testers(workspace, target)]))


def _tagged(target: RunTarget, asked: RunOptions) -> list[str]:
    cases = target.context.cases
    tags = {key: {tag.casefold() for tag in case.tags} for key, case in cases.items()}
    for tag in asked.tags:
        if not any(tag.casefold() in each for each in tags.values()):
            raise NoCases(f"No case has the tag '{tag}'.")
    wanted = {tag.casefold() for tag in asked.tags}
    return [key for key in asked.keys or cases if key not in cases or tags[key] & wanted]


@transaction.atomic
def _create(
    workspace: Workspace, target: RunTarget, asked: RunOptions, trigger: str, by: Actor
) -> Run | None:
    chosen = _options(workspace, target, asked)
    options = only_failed(workspace, target, chosen) if asked.only else chosen
    if options is None:
        return None
    run = create_run(workspace, target, options, trigger=trigger, by=by)
    hold_for_approval(run, target)
    return run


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
    target = version_target(version) if version else draft_target(workspace)
    options = RunSettings(
        keys=keys[: workspace.screen_run_limit],
        as_users=testers(target.context, workspace.test_as, target.profiles),
    )
    run = create_run(workspace, target, options, trigger=Run.Trigger.MANUAL, by=by)
    enqueue(run)
    return run
