from argparse import Namespace

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, state, table
from assay.cli.server import Server
from assay.core.formatting import minute
from evals.gate.history import present_status
from workspaces.models import Workspace

DEPLOYMENTS_SHOWN = 10


class Command(WorkspaceCommand):
    help = "List a workspace's versions, what is live, and the latest deployments."

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        return present_status(workspace).as_json()

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.get("status")

    def show(self, document: Document) -> None:
        for environment, number in document["live"].items():
            say(f"{environment}: ", f"v{number}" if number else "nothing is live")
            if number and (tests := document["live_tests"][environment])["state"] != "passed":
                say("  ", state(tests["state"]), f": {tests['detail']}")
        say()
        if not document["versions"]:
            say("There are no versions yet. `assay save` makes one.")
            return
        table(
            ["Version", "Checks", "Saved", "By", "Note"], map(_version, document["versions"][::-1])
        )
        if deployments := document["deployments"][:DEPLOYMENTS_SHOWN]:
            say()
            table(["Deployment", "Status", "Asked", "By", "Detail"], map(_deployment, deployments))


def _version(row: Document) -> list[object]:
    saved = minute(row["saved_at"])
    name = f"v{row['number']}" + " (emergency)" * row["emergency"]
    return [name, state(row["checks"]), saved, row["saved_by"], row["note"]]


def _deployment(row: Document) -> list[object]:
    name, asked = f"v{row['version']} to {row['environment']}", minute(row["requested_at"])
    return [name, state(row["status"]), asked, row["requested_by"], row["detail"]]
