from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.cli.server import Server
from assay.errors import InvalidInput
from assay.files.documents import check_writable, dump_json, dump_yaml, write_file
from workspaces.file.loading import FILE_ENDINGS
from workspaces.file.pull import pull
from workspaces.models import Workspace
from workspaces.people.access import LOCAL


class Command(WorkspaceCommand):
    help = "Write the draft out as a workspace file. It holds no secret."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        write, folder = partial(write_file, args.file), args.file.resolve().parent
        pull(workspace, write, folder=folder, dump=_writer_for(args.file), by=LOCAL)
        return {"workspace": workspace.name, "file": str(args.file)}

    def perform_on(self, server: Server, args: Namespace) -> Document:
        dump = _writer_for(args.file)
        # The server counts the draft as pulled once it has answered.
        check_writable(args.file)
        document = server.post("pull", folder=str(args.file.resolve().parent))
        write_file(args.file, dump(document))
        return {"workspace": document["workspace"], "file": str(args.file)}

    def show(self, document: Document) -> None:
        say(f"Wrote '{document['workspace']}' to {document['file']}.")


def _writer_for(file: Path) -> Callable[[Document], bytes]:
    ending = file.suffix.lower()
    if ending and ending not in FILE_ENDINGS and file.exists():
        raise InvalidInput(f"{file} is not a workspace file, so it is not overwritten.")
    return dump_json if ending == ".json" else dump_yaml
