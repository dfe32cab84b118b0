from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, warn
from assay.cli.server import Server
from assay.core.formatting import counted
from feedback.retention import erase
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Erase one end user's or one tenant's traces and feedback, for good."

    def add_own_arguments(self, parser: CommandParser) -> None:
        whose = parser.add_mutually_exclusive_group(required=True)
        whose.add_argument("--user", metavar="NAME", default="")
        whose.add_argument("--tenant", metavar="NAME", default="")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return erase(workspace, user=args.user, tenant=args.tenant, by=LOCAL)

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.post("erasures", user=args.user, tenant=args.tenant)

    def show(self, document: Document) -> None:
        traces, feedback = (
            counted(document["traces"], "trace"),
            counted(document["feedback"], "piece"),
        )
        say(f"Erased {traces} and {feedback} of feedback.")
        if not document["traces"]:
            warn("No trace has that name. Letter case counts.")
