import os
from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document, version_number
from assay.cli.driving import drive_here, send_webhooks
from assay.cli.output import warn
from assay.cli.reports import run_exit_status, show_run
from assay.errors import InvalidInput
from assay.files.documents import write_file
from evals.models import Run
from evals.runs.documents import junit, nothing_to_run_document, run_document
from evals.runs.ending import find_run, resume_run
from evals.runs.starting import Options, checked_keys, create_run, only_failed
from evals.runs.subject import Subject, draft_subject, file_subject, find_version, version_subject
from workspaces.file.loading import FILE_ENDINGS, LoadedFile, load_workspace_file
from workspaces.file.push import plan_to_test
from workspaces.models import Workspace
from workspaces.people.access import LOCAL, find_workspace


class Command(AssayCommand):
    help = "Run the cases of a workspace's draft, of one of its versions, or of a workspace file."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("target", metavar="TARGET", help="a workspace, or a workspace file")
        add("--against", metavar="N", type=version_number, help="test version N")
        add("--as", dest="users", metavar="USER", action="append", help="answer for this end user")
        add("--only", choices=["failed"], help="only cases that last failed or ended in an error")
        add("--case", dest="keys", metavar="KEY", action="append", help="only this case")
        add("--attempts", metavar="K", type=int, help="ask the agent K times afresh")
        add("--concurrency", metavar="N", type=int, help="cases at a time")
        add("--max-cost", metavar="USD", type=float, help="start no case once this is spent")
        add("--resume", metavar="RUN", type=int, help="continue a stopped or killed run")
        add("--junit", metavar="FILE", type=Path, help="also write a JUnit XML report")

    def perform(self, args: Namespace) -> Document:
        # Found out now, and not when the run has been paid for.
        if args.junit and (args.junit.is_dir() or not os.access(args.junit.parent, os.W_OK)):
            raise InvalidInput(f"Cannot write {args.junit}: name a file in a folder that exists.")
        workspace, run = _start(args) if args.resume is None else _resume(args)
        if run:
            run = drive_here(run)
            send_webhooks(workspace)
        if args.junit:
            write_file(args.junit, junit(workspace.name, run))
        return run_document(run) if run else nothing_to_run_document()

    def show(self, document: Document) -> None:
        show_run(document)

    def exit_status(self, document: Document) -> int:
        return run_exit_status(document)


def _file(target: str) -> LoadedFile | None:
    names_a_file = target.lower().endswith(FILE_ENDINGS) or os.sep in target
    if names_a_file or (Path(target).is_file() and not Workspace.objects.filter(name=target)):
        return load_workspace_file(Path(target), os.environ, for_testing=True)
    return None


def _subject(args: Namespace, options: Options) -> tuple[Workspace, Subject, str]:
    if file := _file(args.target):
        if args.against is not None:
            raise InvalidInput("--against tests a saved version, so name a workspace, not a file.")
        workspace, plan = plan_to_test(
            file, check=lambda plan: checked_keys(file_subject(plan), options), by=LOCAL
        )
        return workspace, file_subject(plan), Run.Trigger.FILE
    workspace = find_workspace(args.target, by=LOCAL)
    if args.against is None:
        return workspace, draft_subject(workspace), Run.Trigger.MANUAL
    return workspace, version_subject(find_version(workspace, args.against)), Run.Trigger.MANUAL


def _start(args: Namespace) -> tuple[Workspace, Run | None]:
    options = Options(
        keys=args.keys,
        as_users=args.users or (),
        attempts=1 if args.attempts is None else args.attempts,
        concurrency=args.concurrency,
        max_cost_usd=args.max_cost,
    )
    workspace, subject, trigger = _subject(args, options)
    chosen = only_failed(workspace, subject, options) if args.only else options
    if chosen is None:
        if not workspace.runs.exists():
            warn(f"'{workspace.name}' has never run here, so --only failed has nothing to go by.")
        return workspace, None
    return workspace, create_run(workspace, subject, chosen, trigger=trigger, by=LOCAL)


def _resume(args: Namespace) -> tuple[Workspace, Run]:
    pinned = (args.against, args.users, args.only, args.keys, args.attempts)
    if any(option is not None for option in pinned):
        raise InvalidInput(
            "--resume continues a run as it was started. Only --concurrency and --max-cost change."
        )
    file = _file(args.target)
    workspace = find_workspace(file.keys.workspace if file else args.target, by=LOCAL)
    run = find_run(workspace, args.resume)
    run = resume_run(run, concurrency=args.concurrency, max_cost_usd=args.max_cost, by=LOCAL)
    return workspace, run
