from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, state
from assay.cli.server import Server
from assay.core.verdicts import Outcome, not_passed_in_words
from evals.runs.queries import find_result
from evals.settlement.reports import present_settlement
from evals.settlement.services import settle_result
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Settle a result that needs review, or accept one that failed. The case keeps it."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("result", metavar="RESULT", type=int, help="the result's id")
        decisions = parser.add_mutually_exclusive_group(required=True)
        for decision, meaning in [("accept", "right"), ("reject", "wrong")]:
            decisions.add_argument(
                f"--{decision}",
                dest="decision",
                action="store_const",
                const=decision,
                help=f"the answer is {meaning}",
            )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        result, accept = find_result(workspace, args.result), args.decision == "accept"
        return present_settlement(settle_result(result, accept=accept, by=LOCAL)).as_json()

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.post("results", args.result, "settlement", decision=args.decision)

    def show(self, document: Document) -> None:
        key, run = document["key"], document["run"]
        if document["outcome"]:
            say(f"The answer to '{key}': ", state(document["outcome"]), f" ({document['reason']}).")
        if document["lines"]:
            saved = "The draft's case has this now. " * document["in_draft"]
            say(f"{saved}For a suite kept in git, put it in the case '{key}':\n")
            say(f"{document['lines']}\n")
        for note in document["notes"]:
            say(note)
        counts = run["counts"]
        say(f"Run {run['id']}: {counts[Outcome.PASSED]:,} passed, {not_passed_in_words(counts)}.")
