from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, warn
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from assay.files.documents import read_file
from workspaces.accounts.access import LOCAL
from workspaces.cases.services import import_cases
from workspaces.drafts.diff import item_names
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Add or update cases from CSV, XLSX, JSON, JSON Lines or YAML: all of them, or none."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument(
            "--where",
            metavar="COLUMN=VALUE",
            action="append",
            default=[],
            help="take only the rows with this value; repeat it for more columns",
        )
        parser.add_argument(
            "--overwrite", action="store_true", help="let the file win over edits made elsewhere"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        data = read_file(args.file)
        return asdict(
            import_cases(
                workspace,
                str(args.file),
                data,
                where=_where(args),
                overwrite=args.overwrite,
                by=LOCAL,
            )
        )

    def perform_on(self, server: Server, args: Namespace) -> Document:
        imported = server.client.cases.import_file(
            args.workspace, args.file, where=_where(args), overwrite=args.overwrite
        )
        return imported.model_dump()

    def show(self, document: Document) -> None:
        for warning in document["warnings"]:
            warn(warning)
        say(
            "Cases: {added:,} added, {updated:,} updated, {unchanged:,} unchanged.".format(
                **document
            )
        )
        if kept := document["kept"]:
            say(f"Kept later edits of {item_names(kept)}. Use --overwrite to undo them.")
        if document["ignored_columns"]:
            say(f"Ignored columns: {', '.join(document['ignored_columns'])}.")


def _where(args: Namespace) -> dict[str, str]:
    where = {}
    for condition in args.where:
        column, equals, value = condition.partition("=")
        if not (column and equals) or column in where:
            raise InvalidInput(f"--where takes COLUMN=VALUE, once a column; not '{condition}'.")
        where[column] = value
    return where
