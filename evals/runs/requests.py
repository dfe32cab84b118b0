"""Turns what a command or the API was asked for into runs."""

from collections.abc import Mapping

from django.db import transaction

from assay import limits
from assay.client.models.runs import Contest, RunOptions
from assay.errors import InvalidInput
from evals.gate.rules import testers, testers_in
from evals.models import Run
from evals.runs.allowances import find_baseline, serving_environments
from evals.runs.approval import hold_for_approval
from evals.runs.browsing import askers
from evals.runs.starting import NoCases, Options, checked_keys, create_run, only_failed
from evals.runs.subject import (
    Subject,
    at_address,
    draft_subject,
    file_subject,
    find_version,
    on_model,
    version_subject,
)
from workspaces.file.loading import LoadedFile
from workspaces.file.plan import Plan
from workspaces.file.push import plan_to_test
from workspaces.models import Role, Workspace
from workspaces.people.access import Actor, require


def request_run(workspace: Workspace, asked: RunOptions, *, by: Actor) -> Run | None:
    """None where only failed cases are wanted and there are none. The caller drives or queues."""
    if asked.against is None:
        subject = draft_subject(workspace)
    else:
        subject = version_subject(find_version(workspace, asked.against))
    subject = _as_asked(workspace, subject, asked, None, by)
    return _create(workspace, subject, asked, Run.Trigger.MANUAL, by)


def request_file_run(
    file: LoadedFile, asked: RunOptions, *, by: Actor
) -> tuple[Workspace, Run | None]:
    if asked.against is not None:
        raise InvalidInput("--against tests a saved version, so name a workspace, not a file.")

    def subject_of(plan: Plan) -> Subject:
        headers = file.keys.agent.get("headers")
        return _as_asked(plan.workspace, file_subject(plan), asked, headers, by)

    def check(plan: Plan) -> None:
        subject = subject_of(plan)
        checked_keys(subject, _options(plan.workspace, subject, asked))

    workspace, plan = plan_to_test(file, check=check, by=by)
    return workspace, _create(workspace, subject_of(plan), asked, Run.Trigger.FILE, by)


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
    subject: Subject,
    asked: RunOptions,
    headers: Mapping[str, str] | None,
    by: Actor,
) -> Subject:
    if url := asked.agent_url:
        is_usual = url == getattr(subject.context.agent, "url", None)
        if workspace and not (is_usual or subject.connections.allows_preview(url)):
            require(by, Role.ADMIN, workspace, to="test an address that 'preview_agents' lacks")
        subject = at_address(subject, url, headers)
    return on_model(subject, asked.model) if asked.model else subject


def _options(workspace: Workspace | None, subject: Subject, asked: RunOptions) -> Options:
    if asked.baseline is not None and workspace is None:
        raise InvalidInput("A new workspace has no baseline to compare with.", code="no_baseline")
    wanted = str(asked.baseline) if asked.baseline is not None else ""
    baseline = find_baseline(workspace, wanted) if workspace and wanted else None
    return Options(
        keys=_tagged(subject, asked) if asked.tags else asked.keys,
        as_users=asked.users or _usual_askers(workspace, subject, asked, baseline),
        attempts=asked.attempts,
        concurrency=asked.concurrency,
        max_cost_usd=asked.max_cost_usd,
        baseline=baseline,
        commit=(asked.commit or "").lower(),
        is_filtered=bool(asked.tags or asked.keys or asked.only)
        or bool(asked.commit and _asks_less_than_the_gate(workspace, subject, asked)),
    )


def _asks_less_than_the_gate(
    workspace: Workspace | None, subject: Subject, asked: RunOptions
) -> bool:
    """Whether it makes fewer attempts, or tries fewer end users for leaks, than an admin set."""
    needed = max((subject.leniency.quorum(key)[0] for key in subject.context.cases), default=1)
    left_out = set(_gate_testers(workspace, subject)) - set(asked.users)
    skips_testers = subject.context.agent_filters_rows and asked.users and left_out
    return bool(skips_testers) or (asked.attempts or needed) < needed


def _gate_testers(workspace: Workspace | None, subject: Subject) -> list[str]:
    names = list(workspace.test_as) if workspace else []
    for environment in serving_environments(workspace) if workspace else ():
        names += testers_in(environment, subject.context, subject.profiles)
    known = [name for name in dict.fromkeys(names) if name in subject.profiles]
    return testers(subject.context, known, subject.profiles)


def _usual_askers(
    workspace: Workspace | None, subject: Subject, asked: RunOptions, baseline: Run | None
) -> list[str]:
    """A run that vouches for a branch must not skip the check for leaks for want of --as."""
    if not (subject.context.agent_filters_rows and (asked.commit or baseline)):
        return []
    earlier = [name for name in askers(baseline) if name in subject.profiles] if baseline else []
    if earlier and not asked.commit:
        return earlier
    return list(dict.fromkeys([*earlier, *_gate_testers(workspace, subject)]))


def _tagged(subject: Subject, asked: RunOptions) -> list[str]:
    cases = subject.context.cases
    tags = {key: {tag.casefold() for tag in case.tags} for key, case in cases.items()}
    for tag in asked.tags:
        if not any(tag.casefold() in each for each in tags.values()):
            raise NoCases(f"No case has the tag '{tag}'.")
    wanted = {tag.casefold() for tag in asked.tags}
    return [key for key in asked.keys or cases if key not in cases or tags[key] & wanted]


@transaction.atomic
def _create(
    workspace: Workspace, subject: Subject, asked: RunOptions, trigger: str, by: Actor
) -> Run | None:
    chosen = _options(workspace, subject, asked)
    options = only_failed(workspace, subject, chosen) if asked.only else chosen
    if options is None:
        return None
    run = create_run(workspace, subject, options, trigger=trigger, by=by)
    hold_for_approval(run, subject)
    return run
