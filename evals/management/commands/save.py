from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.deployments import EXIT_STATUS, finish_checks, show_checks
from assay.cli.server import Server
from evals.gate.versions import save_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Save the draft as the next version and, with checks on, run them."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--unverified", action="store_true", help="with checks off: ship it untested"
        )
        parser.add_argument("--note", default="", help="what this version is for")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        saved = save_version(workspace, unverified=args.unverified, note=args.note, by=LOCAL)
        return finish_checks(*saved)

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.finish_checks(
            server.post("versions", unverified=args.unverified, note=args.note)
        )

    def show(self, document: Document) -> None:
        show_checks(document)

    def exit_status(self, document: Document) -> int:
        return EXIT_STATUS.get(document["checks"], 0)
