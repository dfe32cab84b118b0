from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, state
from assay.cli.server import Server
from evals.runs.approval import approve_run
from evals.runs.completion import find_run
from evals.runs.reports import present_summary
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Approve a branch's changes to who sees what, so that they no longer fail its run."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN", type=int)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return present_summary(approve_run(find_run(workspace, args.run), by=LOCAL)).as_json()

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.post("runs", args.run, "approval")

    def show(self, document: Document) -> None:
        for change in document["access_changes"]:
            say(f"Approved: {change}")
        say(f"Run {document['id']}: ", state(document["outcome"] or document["status"]), ".")
