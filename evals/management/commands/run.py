import os
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from django.core.management.base import CommandParser

from assay.agents.kinds import AGENT_KINDS
from assay.agents.local import look_in
from assay.cli.command import AssayCommand, Document, version_number
from assay.cli.markdown import markdown
from assay.cli.reports import run_exit_status, show_run
from assay.cli.runs import execute_here, send_webhooks
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from assay.core.values import validated
from assay.files.documents import check_writable, write_file
from assay.schemas.runs import Resumption, RunOptions
from evals.execution.services import resume_run
from evals.models import Run
from evals.runs.completion import find_run
from evals.runs.reports import junit, present_run
from evals.runs.services import start_file_run, start_run
from workspaces.accounts.access import LOCAL, find_workspace
from workspaces.file.loader import FILE_ENDINGS, LoadedFile, as_json, load_workspace_file
from workspaces.models import Workspace


class Command(AssayCommand):
    help = "Run the cases of a workspace's draft, of one of its versions, or of a workspace file."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("target", metavar="TARGET", help="a workspace, or a workspace file")
        add("--against", metavar="N", type=version_number, help="test version N")
        add("--as", dest="users", metavar="USER", action="append", help="answer for this end user")
        add("--only", choices=["failed"], help="only cases that did not pass when they last ran")
        add("--case", dest="keys", metavar="KEY", action="append", help="only this case")
        add("--attempts", metavar="K", type=int, help="ask the agent K times afresh")
        add("--concurrency", metavar="N", type=int, help="cases at a time")
        add("--max-cost", metavar="USD", type=float, help="start no case once this is spent")
        add("--resume", metavar="RUN", type=int, help="continue a stopped or killed run")
        add("--probe", action="store_true", help="wait for every probe and explanation")
        add("--junit", metavar="FILE", type=Path, help="also write a JUnit XML report")
        add(
            "--tag",
            dest="tags",
            metavar="T",
            action="append",
            default=[],
            help="only cases with this tag",
        )
        add("--baseline", metavar="live|RUN", help="fail only on regressions from it, and errors")
        add("--commit", metavar="SHA", help="record the commit, for `assay check`")
        add("--agent-url", metavar="URL", help="ask the agent at this address")
        add("--model", metavar="NAME", help="put the built-in agent on this model")
        add("--markdown", metavar="FILE", type=Path, help="also write a summary for a pull request")

    def perform(self, args: Namespace) -> Document:
        file = _checked(
            args, is_workspace=lambda name: Workspace.objects.filter(name=name).exists()
        )
        workspace, run = _start(file, args) if args.resume is None else _resume(file, args)
        if run:
            run = execute_here(run, probe=args.probe)
            send_webhooks(workspace)
        if args.junit:
            write_file(args.junit, junit(workspace.name, run))
        return _summarised(present_run(run).as_json(), args)

    def perform_on(self, server: Server, args: Namespace) -> Document:
        runs, workspaces = server.client.runs, server.client.workspaces
        file = _checked(args, is_workspace=lambda name: name in [w.name for w in workspaces.list()])
        name = server.workspace = file.keys.workspace if file else args.target
        asked = _options(args).model_dump(exclude_defaults=True)
        if args.resume is not None:
            run_id = runs.resume(name, args.resume, **asked).id
        elif file:
            run_id = runs.start_file(as_json(file), name=file.name, **asked).id
        else:
            run_id = runs.start(name, **asked).id
        nothing = present_run(None).as_json()
        document = server.follow(run_id, probe=args.probe) if run_id else nothing
        if args.junit:
            write_file(args.junit, runs.junit(name, run_id) if run_id else junit(name, None))
        return _summarised(document, args)

    def show(self, document: Document) -> None:
        show_run(document)

    def exit_status(self, document: Document) -> int:
        return run_exit_status(document)


def _summarised(document: Document, args: Namespace) -> Document:
    if args.markdown:
        write_file(args.markdown, markdown(document).encode())
    return document


def _checked(args: Namespace, *, is_workspace: Callable[[str], bool]) -> LoadedFile | None:
    """Refuses flags that cannot work, and reads the target if it is a file."""
    for report in filter(None, [args.junit, args.markdown]):
        check_writable(report)
    for flag in ("baseline", "commit", "agent_url", "model"):
        if getattr(args, flag) == "":  # Most often a variable that the pipeline did not set.
            raise InvalidInput(f"--{flag.replace('_', '-')} is empty.", code="usage")
    pinned = (
        _options(args).model_dump(exclude_defaults=True).keys() - Resumption.model_fields.keys()
    )
    if pinned and args.resume is not None:
        raise InvalidInput(
            "--resume continues a run as it was started. Only --concurrency and --max-cost change."
        )
    target = args.target
    names_a_file = target.lower().endswith(FILE_ENDINGS) or os.sep in target
    if names_a_file or (Path(target).is_file() and not is_workspace(target)):
        file = load_workspace_file(Path(target), os.environ, for_testing=True)
        kind = AGENT_KINDS.get(str(file.keys.agent.get("kind")))
        if kind and kind.is_local_only:
            look_in(Path(target).resolve().parent)
        return file
    return None


def _options(args: Namespace) -> RunOptions:
    given = {name: value for name, value in vars(args).items() if name in RunOptions.model_fields}
    given |= {"users": args.users or [], "max_cost_usd": args.max_cost}
    return validated(RunOptions, given, what="The run's options")


def _start(file: LoadedFile | None, args: Namespace) -> tuple[Workspace, Run | None]:
    if file:
        return start_file_run(file, _options(args), by=LOCAL)
    workspace = find_workspace(args.target, by=LOCAL)
    return workspace, start_run(workspace, _options(args), by=LOCAL)


def _resume(file: LoadedFile | None, args: Namespace) -> tuple[Workspace, Run]:
    workspace = find_workspace(file.keys.workspace if file else args.target, by=LOCAL)
    run = find_run(workspace, args.resume)
    run = resume_run(run, concurrency=args.concurrency, max_cost_usd=args.max_cost, by=LOCAL)
    return workspace, run
