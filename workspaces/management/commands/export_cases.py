from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.cli.server import Server
from assay.core.formatting import counted
from assay.files.documents import write_keeping_copy
from workspaces.accounts.access import LOCAL
from workspaces.cases.files import write_cases
from workspaces.cases.services import export_cases
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Write the draft's cases out, in the format that the file's name ends with."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        data, count = export_cases(workspace, args.file.name, by=LOCAL)
        copy = write_keeping_copy(args.file, data)
        return {"file": str(args.file), "cases": count, "copy": copy}

    def perform_on(self, server: Server, args: Namespace) -> Document:
        cases = server.client.cases.list(args.workspace)
        copy = write_keeping_copy(
            args.file, write_cases(args.file.name, [each.case for each in cases])
        )
        return {"file": str(args.file), "cases": len(cases), "copy": copy}

    def show(self, document: Document) -> None:
        say(f"Wrote {counted(document['cases'], 'case')} to {document['file']}.")
        if document["copy"]:
            say(f"What the file held before is in {document['copy']}.")
