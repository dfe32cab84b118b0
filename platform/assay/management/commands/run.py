import os
from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document, version_number
from assay.cli.driving import drive_here, send_webhooks
from assay.cli.output import warn
from assay.cli.reports import run_exit_status, show_run
from assay.client.models.runs import RunOptions
from assay.errors import InvalidInput
from assay.files.documents import write_file
from assay.values import validated
from evals.models import Run
from evals.runs.documents import junit, nothing_to_run_document, run_document
from evals.runs.ending import find_run, resume_run
from evals.runs.requests import request_file_run, request_run
from workspaces.file.loading import FILE_ENDINGS, LoadedFile, load_workspace_file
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


def _start(args: Namespace) -> tuple[Workspace, Run | None]:
    given = {name: value for name, value in vars(args).items() if name in RunOptions.model_fields}
    given |= {"users": args.users or [], "max_cost_usd": args.max_cost}
    asked = validated(RunOptions, given, what="The run's options")
    if file := _file(args.target):
        workspace, run = request_file_run(file, asked, by=LOCAL)
    else:
        workspace = find_workspace(args.target, by=LOCAL)
        run = request_run(workspace, asked, by=LOCAL)
    if run is None and not workspace.runs.exists():
        warn(f"'{workspace.name}' has never run here, so --only failed has nothing to go by.")
    return workspace, run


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
