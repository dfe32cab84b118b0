from argparse import Namespace
from functools import partial
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.errors import InvalidInput
from assay.files.documents import dump_json, dump_yaml, write_file
from workspaces.file.loading import FILE_ENDINGS
from workspaces.file.pull import pull
from workspaces.models import Workspace
from workspaces.people.access import LOCAL


class Command(WorkspaceCommand):
    help = "Write the draft out as a workspace file. It holds no secret."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        ending = args.file.suffix.lower()
        if ending and ending not in FILE_ENDINGS and args.file.exists():
            raise InvalidInput(f"{args.file} is not a workspace file, so it is not overwritten.")
        write, folder = partial(write_file, args.file), args.file.resolve().parent
        dump = dump_json if ending == ".json" else dump_yaml
        pull(workspace, write, folder=folder, dump=dump, by=LOCAL)
        return {"workspace": workspace.name, "file": str(args.file)}

    def show(self, document: Document) -> None:
        say(f"Wrote '{document['workspace']}' to {document['file']}.")
