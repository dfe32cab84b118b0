from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, table
from assay.cli.server import Server
from assay.core.formatting import counted
from evals.coverage.gaps import DAYS, read_coverage
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "List the tables and columns that live traffic reads and no case does."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--days", metavar="N", type=int, default=DAYS, help=f"of traffic (default {DAYS})"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return read_coverage(workspace, days=args.days, by=LOCAL).model_dump()

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.get("coverage", days=args.days)

    def show(self, document: Document) -> None:
        period, gaps = f"in the last {counted(document['days'], 'day')}", document["gaps"]
        if not document["traces"]:
            say(f"No live trace {period} has a query.")
            return
        if gaps:
            rows = (
                (gap["table"], gap["column"] or "(whole table)", gap["traces"], gap["latest_trace"])
                for gap in gaps
            )
            table(["Table", "Column", "Traces", "Latest trace"], rows)
        newest = "the newest " if document["is_cut_short"] else ""
        traces, cases = (
            counted(document["traces"], "live trace"),
            counted(document["cases"], "case"),
        )
        say(f"{counted(len(gaps), 'gap')} between {cases} and {newest}{traces} {period}.")
