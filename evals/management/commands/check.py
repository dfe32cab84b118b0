from argparse import Namespace

from django.core.management.base import CommandParser
from django.core.management.commands import check

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, state
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from assay.core.verdicts import Outcome
from evals.runs.commits import check_commit
from workspaces.models import Workspace


class CommitCheck(WorkspaceCommand):
    help = "Exit with 0 only if the commit's latest unfiltered run did."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--commit", metavar="SHA", required=True, type=_given)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return check_commit(workspace, args.commit)

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.get("commits", args.commit)

    def show(self, document: Document) -> None:
        verdict = state("passed") if document["passed"] else "has not passed"
        say(f"Commit {document['commit']} ", verdict, f". {document['detail']}")

    def exit_status(self, document: Document) -> int:
        if document["outcome"] == Outcome.NEEDS_REVIEW:
            return 3
        return 0 if document["passed"] else 1


class Command(check.Command):
    """With a workspace it asks about a commit. Otherwise it is Django's own check."""

    def run_from_argv(self, argv: list[str]) -> None:
        is_ours = any(
            each.startswith(("--commit", "--json")) or each in ("-h", "--help") for each in argv
        )
        # A pipeline that forgot --commit must not be told that all is well.
        if is_ours or (argv[2:] and not argv[2].startswith("-")):
            CommitCheck().run_from_argv(argv)
        else:
            super().run_from_argv(argv)


def _given(commit: str) -> str:
    if not commit.strip():
        raise InvalidInput("--commit is empty.", code="usage")
    return commit.strip()
