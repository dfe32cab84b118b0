from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand, version_number
from assay.cli.output import say, table, text
from assay.cli.runs import execute_here
from assay.cli.server import Server
from assay.core.formatting import duration, money, some_of, with_interval
from assay.core.values import validated
from assay.schemas.runs import Contest
from evals.execution.services import stop_run
from evals.models import Run
from evals.runs.services import start_contest
from evals.runs.stats import side_by_side
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Run the suite on several models or agent addresses, and compare them."

    def add_own_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        for flag, name, metavar, meaning in [
            ("--model", "models", "NAME", "a model for the built-in agent"),
            ("--agent-url", "agent_urls", "URL", "an agent's address"),
            ("--as", "users", "USER", "answer for this end user"),
            ("--tag", "tags", "T", "only cases with this tag"),
        ]:
            add(flag, dest=name, metavar=metavar, action="append", default=[], help=meaning)
        add("--against", metavar="N", type=version_number, help="test version N")
        add("--attempts", metavar="K", type=int, help="ask each agent K times afresh")
        add("--concurrency", metavar="N", type=int, help="cases at a time")
        add("--max-cost", dest="max_cost_usd", metavar="USD", type=float, help="for each run")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        ended: list[Run] = []
        for run in start_contest(workspace, _contest(args), by=LOCAL):
            is_interrupted = any(each.stop_reason == "Interrupted." for each in ended)
            ended.append(stop_run(run, by=LOCAL) if is_interrupted else execute_here(run))
        return side_by_side(ended)

    def perform_on(self, server: Server, args: Namespace) -> Document:
        started = server.post("side-by-side", **_contest(args).model_dump(exclude_defaults=True))
        ids = [str(server.follow(run["id"])["id"]) for run in started["runs"]]
        return server.get("side-by-side", ",".join(ids))

    def show(self, document: Document) -> None:
        runs = document["runs"]
        headers = [
            "Agent",
            "Run",
            "Passed",
            "Pass rate",
            "Errors",
            "To review",
            "Agent's cost",
            "Median",
            "95th",
        ]
        table(headers, map(_row, runs))
        say()
        for run in runs[1:]:
            say(f"{run['agent']} against {runs[0]['agent']}: {run['difference']['summary']}")
        if keys := list(dict.fromkeys(each["key"] for each in document["disagreements"])):
            say(f"They differ on {some_of(keys)}.")
        for warning in document["warnings"]:
            say(text("Warning: ", "yellow"), warning)

    def exit_status(self, document: Document) -> int:
        return 3 * any(
            run["errors"] or run["needs_review"] or run["status"] != "finished"
            for run in document["runs"]
        )


def _contest(args: Namespace) -> Contest:
    given = {name: value for name, value in vars(args).items() if name in Contest.model_fields}
    return validated(Contest, given, what="The options")


def _row(run: Document) -> list[object]:
    times = (run["median_seconds"], run["p95_seconds"])
    return [
        *(run["agent"], run["id"], f"{run['passed']} of {run['total']}"),
        *(
            with_interval(run["pass_rate"]),
            run["errors"],
            run["needs_review"],
            money(run["agent_cost_usd"]),
        ),
        *("" if seconds is None else duration(seconds) for seconds in times),
    ]
