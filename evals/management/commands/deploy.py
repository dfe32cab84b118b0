from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, version_number
from assay.cli.deployments import DeploymentCommand
from assay.cli.server import Server
from evals.gate.services import deploy
from evals.runs.target import find_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(DeploymentCommand):
    help = "Test version N in an environment and, if it passes, make it live there."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", metavar="N", type=version_number)
        parser.add_argument("environment", metavar="ENVIRONMENT")
        parser.add_argument(
            "--retest", action="store_true", help="run the tests even where none are needed"
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        version = find_version(workspace, args.number)
        return self.request(
            args,
            lambda approved: deploy(
                version, args.environment, approved=approved, retest=args.retest, by=LOCAL
            ),
        )

    def perform_on(self, server: Server, args: Namespace) -> Document:
        asked = {"version": args.number, "environment": args.environment, "retest": args.retest}
        return server.deploy("deployments", asked, approve=args.approve_row_security)
