from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.cli.server import Server
from evals.execution.services import stop_run
from evals.runs.completion import find_run
from evals.runs.reports import present_summary
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Stop a run, wherever it is being executed, and keep what is done."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("run", metavar="RUN", type=int)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return present_summary(stop_run(find_run(workspace, args.run), by=LOCAL)).as_json()

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.post("runs", args.run, "stop")

    def show(self, document: Document) -> None:
        say(f"Run {document['id']} is {document['status']}.")
