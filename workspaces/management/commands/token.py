from argparse import Namespace
from datetime import timedelta

from django.core.management.base import CommandParser
from django.utils import timezone

from assay.cli.command import AssayCommand, Document
from assay.core.errors import InvalidInput
from workspaces.accounts.access import LOCAL, find_workspace
from workspaces.accounts.tokens import find_account, issue_token
from workspaces.models import Token

MOST_DAYS = 36_500


class Command(AssayCommand):
    help = "Print a new API token for a staff account, and nothing else."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("username", metavar="USERNAME")
        add("--name", default="", help="what it is for")
        add("--workspace", help="limit it to this workspace")
        add("--days", metavar="N", type=int, help="let it expire after N days")
        add("--host", action="store_true", help="only ask, record traces and give user feedback")

    def perform(self, args: Namespace) -> Document:
        if args.days is not None and not 1 <= args.days <= MOST_DAYS:
            raise InvalidInput(f"--days is from 1 to {MOST_DAYS:,}.")
        _, secret = issue_token(
            find_account(args.username),
            name=args.name,
            scope=Token.Scope.HOST if args.host else Token.Scope.FULL,
            workspace=None if args.workspace is None else find_workspace(args.workspace, by=LOCAL),
            expires_at=args.days and timezone.now() + timedelta(days=args.days),
            by=LOCAL,
        )
        return {"token": secret}

    def show(self, document: Document) -> None:
        print(document["token"])
