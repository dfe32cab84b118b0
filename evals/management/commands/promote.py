from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, version_number
from assay.cli.deployments import DeploymentCommand
from assay.cli.server import Server
from evals.gate.services import promote
from evals.runs.target import find_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(DeploymentCommand):
    help = "Make version N live, in a workspace without environments."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", metavar="N", type=version_number)

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        version = find_version(workspace, args.number)
        return self.request(args, lambda approved: promote(version, approved=approved, by=LOCAL))

    def perform_on(self, server: Server, args: Namespace) -> Document:
        return server.deploy(
            "deployments", {"version": args.number}, approve=args.approve_row_security
        )
