from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand, version_number
from assay.cli.output import say
from assay.cli.reports import show_changes
from assay.cli.server import Server
from assay.core.formatting import counted
from evals.gate.versions import restore_version
from evals.runs.target import find_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Make the draft equal to version N. What is live does not change."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", metavar="N", type=version_number)
        parser.add_argument(
            "--force", action="store_true", help="discard edits that no version holds"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        changes = restore_version(find_version(workspace, args.number), force=args.force, by=LOCAL)
        return {"version": args.number, "changes": [change.as_json() for change in changes]}

    def perform_on(self, server: Server, args: Namespace) -> Document:
        restored = server.post("versions", args.number, "restore", force=args.force)
        return {"version": args.number, **restored}

    def show(self, document: Document) -> None:
        changes = counted(len(document["changes"]), "change")
        say(f"Restored v{document['version']} into the draft: {changes}.")
        show_changes(document["changes"])
