import os
from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say, state, warn
from assay.cli.reports import show_changes
from assay.cli.runs import execute_here, send_webhooks
from assay.cli.server import Server
from assay.core.formatting import counted
from evals.gate.decision import tally
from evals.gate.retests import running_retests
from workspaces.accounts.access import LOCAL
from workspaces.file.loader import as_json, load_workspace_file
from workspaces.file.push import push
from workspaces.models import Workspace


class Command(AssayCommand):
    help = "Merge a workspace file into the draft, and list what changed and what was kept."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)
        parser.add_argument(
            "--overwrite",
            metavar="ITEM",
            action="append",
            default=[],
            help="let the file win in this item, such as case:revenue; may be repeated",
        )
        parser.add_argument(
            "--force", action="store_true", help="undo every edit that the file does not hold"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="say what would happen, and change nothing"
        )

    def perform(self, args: Namespace) -> Document:
        pushed = push(load_workspace_file(args.file, os.environ), **_options(args), by=LOCAL)
        if not args.dry_run:
            _finish_retests(pushed.workspace)
        return {**pushed.as_json(), "dry_run": args.dry_run}

    def perform_on(self, server: Server, args: Namespace) -> Document:
        file = load_workspace_file(args.file, os.environ)
        body = {"file": as_json(file), "name": file.name, **_options(args)}
        return {**server.client.request("POST", "push/", body), "dry_run": args.dry_run}

    def show(self, document: Document) -> None:
        for warning in document["warnings"]:
            warn(warning)
        name, changes, kept = document["workspace"], document["changes"], document["kept"]
        made, keep = ("Would make", "Would keep") if document["dry_run"] else ("Made", "Kept")
        if document["created"]:
            say(f"{made} the workspace '{name}'.")
        elif changes:
            say(f"{made} {counted(len(changes), 'change')} to '{name}'.")
        elif kept:
            say(f"Nothing changed: the file has nothing new for '{name}'.")
        else:
            say(f"Nothing changed: '{name}' already equals the file.")
        show_changes(changes)
        if kept:
            say(f"{keep} {counted(len(kept), 'edit')} made elsewhere, which the file lacks:")
            show_changes(kept)


def _options(args: Namespace) -> Document:
    return {"force": args.force, "overwrite": args.overwrite, "dry_run": args.dry_run}


def _finish_retests(workspace: Workspace) -> None:
    """Here, since there may be no worker."""
    for run in map(execute_here, running_retests(workspace)):
        say(f"{run.trigger_label}: ", state(run.outcome), f". {tally(run)}", stderr=True)
        send_webhooks(workspace)
