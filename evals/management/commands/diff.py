from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand, version_number
from assay.cli.output import say, state, text
from assay.cli.server import Server
from evals.runs.target import draft_target, find_version
from workspaces.drafts.diff import Change, diff
from workspaces.drafts.snapshots import read_snapshot
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Show what differs, item by item, from version N to version M or the draft."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("before", metavar="N", type=version_number)
        parser.add_argument("after", metavar="M", type=version_number, nargs="?")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        before, after = (
            draft_target(workspace).context
            if number is None
            else read_snapshot(find_version(workspace, number).snapshot)
            for number in (args.before, args.after)
        )
        return {"changes": [change.as_json() for change in diff(before.items, after.items)]}

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.get("diff", before=args.before, after=args.after)

    def show(self, document: Document) -> None:
        if not document["changes"]:
            say("They are the same.")
        for entry in document["changes"]:
            say(state(entry["change"]), " ", text(entry["name"], "bold"))
            for line in Change(entry["name"], entry["before"], entry["after"]).lines():
                say("  ", text(line, {"+": "green", "-": "red"}.get(line[:1], "dim")))
