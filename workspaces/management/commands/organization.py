from argparse import BooleanOptionalAction, Namespace

from django.core.management.base import CommandParser
from django.db import transaction

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say
from workspaces.accounts.access import LOCAL, SERVICE_PREFIX
from workspaces.accounts.members import add_staff, ensure_organization, remove_staff
from workspaces.accounts.service_accounts import add_service, remove_service
from workspaces.services import set_policy


class Command(AssayCommand):
    help = "Make an organization, or change its policy or its staff."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("name", metavar="NAME")
        add("--confidential", action=BooleanOptionalAction, help="grade on SQL only")
        add("--require-ci", action=BooleanOptionalAction, help="lock checks on in all workspaces")
        add(
            "--allow-emergency",
            action=BooleanOptionalAction,
            help="let two admins deploy past a failed gate",
        )
        for flag, effect in {
            "--staff": "make this account plain staff, with only the roles that it is given",
            "--admin": "make this account an admin of the organization and all its workspaces",
            "--service": "make the service account service:USERNAME, which holds tokens",
            "--remove": "take this account off the staff, with all its roles",
        }.items():
            add(flag, metavar="USERNAME", action="append", default=[], help=effect)

    @transaction.atomic
    def perform(self, args: Namespace) -> Document:
        organization = ensure_organization(args.name, by=LOCAL)
        set_policy(
            organization,
            confidential=args.confidential,
            require_ci=args.require_ci,
            allow_emergency=args.allow_emergency,
            by=LOCAL,
        )
        for username in [*args.staff, *args.admin]:
            add_staff(organization, username, admin=username in args.admin, by=LOCAL)
        for username in args.remove:
            remove = remove_service if username.startswith(SERVICE_PREFIX) else remove_staff
            remove(organization, username, by=LOCAL)
        for name in args.service:
            add_service(organization, name, by=LOCAL)
        staff = organization.staff.order_by("pk").values_list("user__username", "is_admin")
        return {
            "name": organization.name,
            "confidential": organization.confidential,
            "require_ci": organization.require_ci,
            "allow_emergency": organization.allow_emergency,
            "staff": [{"username": username, "admin": admin} for username, admin in staff],
            "workspaces": list(organization.workspaces.values_list("name", flat=True)),
        }

    def show(self, document: Document) -> None:
        staff = [each["username"] + " (admin)" * each["admin"] for each in document["staff"]]
        say(f"Organization: {document['name']}")
        say(f"Confidential: {'yes' if document['confidential'] else 'no'}")
        say(f"Checks required: {'yes' if document['require_ci'] else 'no'}")
        say(f"Emergency deployments: {'yes' if document['allow_emergency'] else 'no'}")
        say(f"Staff: {', '.join(staff) or 'none'}")
        say(f"Workspaces: {', '.join(document['workspaces']) or 'none'}")
