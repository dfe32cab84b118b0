from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, table
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from assay.core.values import validated
from assay.core.verdicts import Allowance, Outcome
from evals.runs.completion import find_run
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace
from workspaces.settings.services import waive
from workspaces.settings.waivers import Leniency, Waiver


class Command(WorkspaceCommand):
    help = "Give cases a waiver, as known failures or as quarantined. With no case, list them."

    def add_own_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("keys", metavar="KEY", nargs="*")
        add("--failed-in", metavar="RUN", type=int, help="every case that failed in this run")
        kinds = parser.add_mutually_exclusive_group()
        for flag, kind, meaning in [
            ("--known-failure", "known_failure", "its failures do not block"),
            ("--quarantine", "quarantined", "nor do its errors"),
            ("--clear", "", "it blocks again"),
        ]:
            kinds.add_argument(flag, dest="kind", action="store_const", const=kind, help=meaning)
        add("--owner", metavar="NAME")
        add("--reason", metavar="TEXT")
        add("--until", metavar="YYYY-MM-DD", help="the last day on which the waiver holds")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        keys = list(args.keys)
        if args.failed_in is not None:
            failed = find_run(workspace, args.failed_in).results.filter(outcome=Outcome.FAILED)
            keys += failed.values_list("case_key", flat=True)
        if _changes(keys, args):
            waive(workspace, keys, _waiver(args), by=LOCAL)
        return Leniency(**workspace.leniency).model_dump(mode="json")

    def perform_on(self, server: Server, args: Namespace) -> Document:
        results = [] if args.failed_in is None else server.get("runs", args.failed_in)["results"]
        keys = [*args.keys, *(each["key"] for each in results if each["outcome"] == Outcome.FAILED)]
        if not _changes(keys, args):
            return server.get("leniency")
        waiver = _waiver(args)
        return server.post("leniency", "waivers", keys=keys, waiver=waiver and waiver.as_json())

    def show(self, document: Document) -> None:
        waivers = Leniency(**document).waivers
        if not waivers:
            say("No case has a waiver.")
            return
        table(
            ["Case", "Waiver", "Owner", "Until", "Reason"],
            (
                [
                    key,
                    Allowance(w.kind).label,
                    w.owner,
                    f"{w.until}{' (expired)' * w.has_expired}",
                    w.reason,
                ]
                for key, w in waivers.items()
            ),
        )


def _changes(keys: list[str], args: Namespace) -> bool:
    if keys and args.kind is None:
        raise InvalidInput("Say how: --known-failure, --quarantine or --clear.", code="usage")
    if args.kind is not None and not keys and args.failed_in is None:
        raise InvalidInput("Name the cases, or a run with --failed-in.", code="usage")
    return bool(keys)


def _waiver(args: Namespace) -> Waiver | None:
    given = {name: value for name in Waiver.model_fields if (value := getattr(args, name))}
    return validated(Waiver, given, what="The waiver") if args.kind else None
