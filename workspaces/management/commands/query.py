from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, table, text
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from assay.core.formatting import counted
from assay.sql.rows import json_cell
from workspaces.accounts.access import LOCAL
from workspaces.catalog.services import run_query
from workspaces.models import Workspace

ROWS_SHOWN = 200


class Command(WorkspaceCommand):
    help = "Run one query through the guard, with the draft's hidden tables and rules."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("sql", metavar="SQL")
        parser.add_argument(
            "--as", dest="user", metavar="USER", help="see only this end user's rows"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        result = run_query(workspace, args.sql, as_user=args.user, by=LOCAL)
        rows = [[json_cell(cell) for cell in row] for row in result.rows]
        return {"columns": list(result.columns), "rows": rows}

    def perform_on(self, server: Server, args: Namespace) -> Document:
        result = server.post("query", sql=args.sql, user=args.user)
        if result["total"] > len(result["rows"]):
            raise InvalidInput(
                f"A server returns up to {len(result['rows']):,} rows, and this query has "
                f"{result['total']:,}. Add a LIMIT."
            )
        return {"columns": result["columns"], "rows": result["rows"]}

    def show(self, document: Document) -> None:
        rows, null = document["rows"], text("NULL", "dim")
        shown = ([null if cell is None else cell for cell in row] for row in rows[:ROWS_SHOWN])
        table(document["columns"], shown)
        cut = f", of which {ROWS_SHOWN} are shown; --json prints all" * (len(rows) > ROWS_SHOWN)
        say(f"{counted(len(rows), 'row')}{cut}.")
