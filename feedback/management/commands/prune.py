from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.core import limits
from assay.core.errors import InvalidInput
from assay.core.formatting import counted
from feedback.retention import prune
from workspaces.accounts import audit_log
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Delete old traces and samples of rows now. By default, as the workspace's settings say."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--traces", metavar="DAYS", type=int, help="keep traces this long")
        parser.add_argument("--rows", metavar="DAYS", type=int, help="keep samples this long")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        days = [args.traces, args.rows]
        if days == [None, None]:
            days = [workspace.keep_traces_days, workspace.keep_rows_days]
        if days == [None, None]:
            raise InvalidInput("The workspace keeps everything. Give --traces or --rows.")
        if any(not 0 <= each <= limits.RETENTION_DAYS for each in days if each is not None):
            raise InvalidInput(f"Give a number of days from 0 to {limits.RETENTION_DAYS:,}.")
        counts = prune(workspace, trace_days=days[0], row_days=days[1])
        audit_log.record(workspace, LOCAL.username, "traces.pruned", _in_words(counts))
        return counts

    def show(self, document: Document) -> None:
        say(_in_words(document), ".")


def _in_words(counts: Document) -> str:
    return (
        f"Deleted {counted(counts['traces'], 'trace')} and {counted(counts['samples'], 'sample')}"
    )
