import os
from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say, warn
from assay.cli.reports import show_changes
from assay.cli.server import Server
from assay.wording import counted
from workspaces.file.inline import as_json
from workspaces.file.loading import load_workspace_file
from workspaces.file.push import push
from workspaces.people.access import LOCAL


class Command(AssayCommand):
    help = "Make the draft equal to a workspace file, and list what changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument(
            "--force", action="store_true", help="undo edits made since the last push or pull"
        )

    def perform(self, args: Namespace) -> Document:
        pushed = push(load_workspace_file(args.file, os.environ), force=args.force, by=LOCAL)
        return {
            "workspace": pushed.workspace.name,
            "created": pushed.created,
            "changes": [{"name": change.name, "change": change.verb} for change in pushed.changes],
            "warnings": pushed.warnings,
        }

    def perform_on(self, server: Server, args: Namespace) -> Document:
        file = load_workspace_file(args.file, os.environ)
        body = {"file": as_json(file), "name": file.name, "force": args.force}
        return server.client.request("POST", "push/", body)

    def show(self, document: Document) -> None:
        for warning in document["warnings"]:
            warn(warning)
        name, changes = document["workspace"], document["changes"]
        if document["created"]:
            say(f"Made the workspace '{name}'.")
        elif not changes:
            say(f"Nothing changed: '{name}' already equals the file.")
        else:
            say(f"Made {counted(len(changes), 'change')} to '{name}'.")
        show_changes(changes)
