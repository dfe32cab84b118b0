from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from assay.files.documents import check_writable, dump_json, dump_yaml, write_keeping_copy
from workspaces.accounts.access import LOCAL
from workspaces.file.loader import FILE_ENDINGS
from workspaces.file.pull import pull
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Write the draft out as a workspace file. It holds no secret."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return _write(args.file, lambda folder: pull(workspace, folder=folder, by=LOCAL))

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return _write(args.file, lambda folder: server.post("pull", folder=str(folder)))

    def show(self, document: Document) -> None:
        say(f"Wrote '{document['workspace']}' to {document['file']}.")
        if document["copy"]:
            say(f"What the file held before is in {document['copy']}.")


def _write(file: Path, pulled: Callable[[Path], Document]) -> Document:
    ending = file.suffix.lower()
    if ending and ending not in FILE_ENDINGS and file.exists():
        raise InvalidInput(f"{file} is not a workspace file, so it is not overwritten.")
    check_writable(file)
    document = pulled(file.resolve().parent)
    data = dump_json(document) if ending == ".json" else dump_yaml(document)
    copy = write_keeping_copy(file, data)
    return {"workspace": document["workspace"], "file": str(file), "copy": copy}
