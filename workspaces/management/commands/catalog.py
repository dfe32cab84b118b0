from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, table, text
from assay.cli.server import Server
from workspaces.accounts.access import LOCAL
from workspaces.catalog.services import catalog_document
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "List the tables and columns that the agent sees, with descriptions and scanned values."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--as", dest="user", metavar="USER", help="scan only this end user's rows"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return catalog_document(workspace, as_user=args.user, by=LOCAL)

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.get("catalog", user=args.user)

    def show(self, document: Document) -> None:
        for entry in document["tables"]:
            say(text(entry["name"], "bold"), " (view)" * entry["view"], f"  {entry['description']}")
            rows = (
                [c["name"], c["type"], c["key"], c["description"], ", ".join(map(str, c["values"]))]
                for c in entry["columns"]
            )
            table(["Column", "Type", "Key", "Description", "Values"], rows)
            say()
        if document["hidden"]:
            say(f"Hidden: {', '.join(document['hidden'])}.")
