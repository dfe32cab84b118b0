from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document
from assay.cli.deployments import DeploymentCommand
from assay.cli.server import Server
from evals.gate.services import deploy, find_environment, previous_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Environment, Workspace


class Command(DeploymentCommand):
    help = "Put an environment back on the last earlier version that it served."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "environment", metavar="ENVIRONMENT", nargs="?", default=Environment.PRODUCTION
        )

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        version = previous_version(find_environment(workspace, args.environment))
        return self.request(
            args, lambda approved: deploy(version, args.environment, approved=approved, by=LOCAL)
        )

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.deploy(
            "rollback", {"environment": args.environment}, approve=args.approve_row_security
        )
