from argparse import Namespace
from functools import partial
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.files.documents import write_file
from workspaces.file.pull import pull
from workspaces.models import Workspace
from workspaces.people.access import LOCAL


class Command(WorkspaceCommand):
    help = "Write the draft out as a workspace file. It holds no secret."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        pull(workspace, partial(write_file, args.file), folder=args.file.resolve().parent, by=LOCAL)
        return {"workspace": workspace.name, "file": str(args.file)}

    def show(self, document: Document) -> None:
        say(f"Wrote '{document['workspace']}' to {document['file']}.")
