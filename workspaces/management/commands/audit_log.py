from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from assay.core.errors import InvalidInput
from assay.core.formatting import minute
from assay.files.documents import check_writable, write_file
from workspaces.accounts.access import LOCAL
from workspaces.accounts.audit_log import entries_of, export_audit_log
from workspaces.models import Workspace

DETAILS_SHOWN = 10


class Command(WorkspaceCommand):
    help = "List who changed what in a workspace and its organization, newest first."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--limit", metavar="N", type=int, default=100)
        parser.add_argument(
            "--export", metavar="FILE", type=Path, help="also write all of it as CSV"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        if not 0 < args.limit < 2**31:
            raise InvalidInput("--limit is a number of entries, from 1 up.")
        if args.export:
            check_writable(args.export)
            write_file(args.export, export_audit_log(workspace, by=LOCAL))
        entries = entries_of(workspace) | entries_of(workspace.organization).filter(workspace=None)
        return [
            {
                "at": entry.at.isoformat(),
                "actor": entry.actor,
                "action": entry.action,
                "summary": entry.summary,
                "details": entry.details,
            }
            for entry in entries[: args.limit]
        ]

    def show(self, document: Document) -> None:
        for entry in document:
            say(f"{minute(entry['at'])}  {entry['actor']}  {entry['summary']}")
            details = [detail for detail in entry["details"] if detail not in entry["summary"]]
            for detail in details[:DETAILS_SHOWN]:
                say(f"    {detail}")
            if len(details) > DETAILS_SHOWN:
                say(f"    and {len(details) - DETAILS_SHOWN:,} more")
