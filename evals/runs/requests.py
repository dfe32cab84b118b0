"""Turns what a command or the API was asked for into a run."""

from assay.client.models.runs import RunOptions
from assay.errors import InvalidInput
from evals.models import Run
from evals.runs.starting import Options, checked_keys, create_run, only_failed
from evals.runs.subject import Subject, draft_subject, file_subject, find_version, version_subject
from workspaces.file.loading import LoadedFile
from workspaces.file.push import plan_to_test
from workspaces.models import Workspace
from workspaces.people.access import Actor


def request_run(workspace: Workspace, asked: RunOptions, *, by: Actor) -> Run | None:
    """None where only failed cases are wanted and there are none. The caller drives or queues."""
    if asked.against is None:
        subject = draft_subject(workspace)
    else:
        subject = version_subject(find_version(workspace, asked.against))
    return _create(workspace, subject, asked, Run.Trigger.MANUAL, by)


def request_file_run(
    file: LoadedFile, asked: RunOptions, *, by: Actor
) -> tuple[Workspace, Run | None]:
    if asked.against is not None:
        raise InvalidInput("--against tests a saved version, so name a workspace, not a file.")
    workspace, plan = plan_to_test(
        file, check=lambda plan: checked_keys(file_subject(plan), _options(asked)), by=by
    )
    return workspace, _create(workspace, file_subject(plan), asked, Run.Trigger.FILE, by)


def _options(asked: RunOptions) -> Options:
    return Options(
        keys=asked.keys,
        as_users=asked.users,
        attempts=1 if asked.attempts is None else asked.attempts,
        concurrency=asked.concurrency,
        max_cost_usd=asked.max_cost_usd,
    )


def _create(
    workspace: Workspace, subject: Subject, asked: RunOptions, trigger: str, by: Actor
) -> Run | None:
    options = only_failed(workspace, subject, _options(asked)) if asked.only else _options(asked)
    return create_run(workspace, subject, options, trigger=trigger, by=by) if options else None
