from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, version_number
from assay.cli.deployments import DeploymentCommand, finish_deployment
from assay.cli.output import say
from assay.cli.server import Server
from assay.core.errors import InvalidInput
from evals.gate.emergency import decide_emergency, request_emergency
from evals.runs.target import find_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Environment, Workspace


class Command(DeploymentCommand):
    help = "Ask to deploy version N past a failed gate, or decide another admin's request."

    def add_own_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("number", metavar="N", type=version_number, nargs="?")
        add("environment", metavar="ENVIRONMENT", nargs="?", default=Environment.PRODUCTION)
        action = parser.add_mutually_exclusive_group(required=True).add_argument
        action("--reason", metavar="TEXT", help="ask for this reason, with ASSAY_TOKEN")
        action("--approve", metavar="ID", type=int, help="as a second admin, with ASSAY_TOKEN")
        action("--decline", metavar="ID", type=int)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        if request := _decided(args):
            approve = args.approve is not None
            return finish_deployment(
                decide_emergency(workspace, request, approve=approve, by=LOCAL)
            )
        version = find_version(workspace, args.number)
        return self.request(
            args,
            lambda approved: request_emergency(
                version, args.environment, reason=args.reason, approved=approved, by=LOCAL
            ),
        )

    def perform_on(self, server: Server, args: Namespace) -> Document:
        if request := _decided(args):
            decided = server.post("emergencies", request, approve=args.approve is not None)
            return server.finish_deployment(decided)
        asked = {"version": args.number, "environment": args.environment, "reason": args.reason}
        return server.deploy("emergencies", asked, approve=args.approve_row_security)

    def show(self, document: Document) -> None:
        if document["status"] != "requested":
            super().show(document)
            return
        command = "assay emergency {workspace} --approve {id}".format(**document)
        say(document["detail"])
        say(f"Another admin approves it on the Environments screen, or with `{command}`.")


def _decided(args: Namespace) -> int | None:
    request: int | None = args.approve or args.decline
    if bool(request) == (args.number is not None):
        raise InvalidInput(
            "Give a version and --reason, or only --approve or --decline.", code="usage"
        )
    return request
