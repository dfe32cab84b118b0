from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand, version_number
from assay.cli.deployments import (
    EXIT_STATUS,
    finish_checks,
    finish_deployment,
    show_checks,
    show_deployment,
)
from assay.cli.server import Server
from evals.gate.services import recheck_deployment, recheck_version
from evals.runs.target import find_version
from workspaces.accounts.access import LOCAL
from workspaces.models import Workspace


class Command(WorkspaceCommand):
    help = "Run again the cases of a save or a deployment that ended without a verdict."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", metavar="N", type=version_number)
        parser.add_argument("environment", metavar="ENVIRONMENT", nargs="?")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        version = find_version(workspace, args.number)
        if args.environment:
            return finish_deployment(recheck_deployment(version, args.environment, by=LOCAL))
        return finish_checks(version, recheck_version(version, by=LOCAL))

    def perform_on(self, server: Server, args: Namespace) -> Document:
        if args.environment:
            asked = {"version": args.number, "environment": args.environment}
            return server.finish_deployment(server.post("deployment-recheck", **asked))
        return server.finish_checks(server.post("versions", args.number, "recheck"))

    def show(self, document: Document) -> None:
        (show_checks if "checks" in document else show_deployment)(document)

    def exit_status(self, document: Document) -> int:
        return EXIT_STATUS.get(document.get("checks") or document["status"], 0)
