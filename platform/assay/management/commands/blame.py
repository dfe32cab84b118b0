import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand, version_number
from assay.cli.output import say, text, warn
from assay.errors import AssayError
from assay.values import validated
from assay.wording import counted, money
from evals.blame.blaming import estimate_blame, start_blame
from evals.blame.values import BlameEstimate, BlameOptions, Culprit
from workspaces.jobs.performing import perform_job
from workspaces.models import Workspace
from workspaces.people.access import LOCAL

SECONDS_BETWEEN_LINES = 5


class Command(WorkspaceCommand):
    help = "Find the edit since a version that is behind each regression in the draft."

    def add_own_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--since", metavar="N", type=version_number, required=True, help="where they passed")
        add("--case", dest="keys", metavar="KEY", action="append", help="only this case")
        add("--as", dest="users", metavar="USER", action="append", help="answer for this end user")
        add("--attempts", metavar="K", type=int, help="a trial passes only if K answers all do")
        add("--max-cost", dest="max_cost_usd", metavar="USD", type=float, help="stop at this cost")
        add("--estimate", action="store_true", help="say what it would cost, and ask nothing")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        given = {n: v for n in BlameOptions.model_fields if (v := getattr(args, n)) is not None}
        options = validated(BlameOptions, given, what="The options")
        estimate = estimate_blame(workspace, options, by=LOCAL)
        say(_in_words(estimate, options.since), stderr=args.json or not args.estimate)
        if args.estimate:
            return {"since": options.since, "estimate": estimate.model_dump()}
        job = start_blame(workspace, options, by=LOCAL)
        perform_job(job.pk, _progress_lines())
        job.refresh_from_db()
        if job.result is None:
            raise AssayError(job.problem or f"{job} was stopped.", code="no_verdict")
        return {"id": job.pk, **job.result}

    def show(self, document: Document) -> None:
        if "regressions" not in document:
            return
        for finding in document["regressions"]:
            say(text(_name(finding), "bold red"), "  ", finding["question"])
            say("  ", finding["summary"])
        for finding in document["undecided"]:
            if finding["summary"] != document["stop_reason"]:
                warn(f"{_name(finding)} has no verdict. {finding['summary']}")
        if document["stop_reason"]:
            unchecked = counted(len(document["undecided"]), "case")
            warn(f"{document['stop_reason']} Not checked: {unchecked}.")
        found = counted(len(document["regressions"]), "regression")
        calls = counted(document["agent_calls"], "agent call")
        say(f"{found} since v{document['since']}. {calls}, cost {money(document['cost_usd'])}.")

    def exit_status(self, document: Document) -> int:
        findings = document.get("regressions", []) + document.get("undecided", [])
        return 3 if any(each["kind"] == Culprit.NO_VERDICT for each in findings) else 0


def _in_words(estimate: BlameEstimate, since: int) -> str:
    words = (
        f"{counted(estimate.edits, 'edit')} since v{since}, "
        f"{counted(estimate.regressions, 'known regression')} and "
        f"{counted(estimate.unchecked, 'case')} to check first: "
        f"about {counted(estimate.agent_calls, 'agent call')}, cost {money(estimate.cost_usd)}."
    )
    further = (
        f" Each further regression adds about {estimate.calls_per_regression} calls, "
        f"cost {money(estimate.cost_per_regression_usd)}."
    )
    return words + further if estimate.unchecked else words


def _name(finding: dict[str, Any]) -> str:
    return " as ".join(filter(None, [finding["key"], finding["user"]]))


def _progress_lines() -> Callable[[str], None]:
    said_at = time.monotonic()

    def tell(words: str) -> None:
        nonlocal said_at
        if time.monotonic() > said_at + SECONDS_BETWEEN_LINES:
            said_at = time.monotonic()
            say(f"{words}.", stderr=True)

    return tell
