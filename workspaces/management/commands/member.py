from argparse import Namespace

from django.core.management.base import CommandParser
from django.db import transaction

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say
from workspaces.accounts.access import LOCAL, SERVICE_PREFIX
from workspaces.accounts.members import add_staff, set_role
from workspaces.models import Role, Workspace

ROLES = {**{role.label.lower(): role for role in Role}, "none": None}


class Command(WorkspaceCommand):
    help = "Give an account a role in a workspace. It joins the organization's staff if need be."

    def add_own_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", metavar="USERNAME")
        parser.add_argument("role", choices=list(ROLES))

    @transaction.atomic
    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        role, organization = ROLES[args.role], workspace.organization
        if role and not organization.staff.filter(user__username=args.username).exists():
            add_staff(organization, args.username, admin=False, by=LOCAL)
        set_role(workspace, args.username, role, by=LOCAL)
        place = organization.staff.get(user__username=args.username)
        return {
            "workspace": workspace.name,
            "username": args.username,
            "role": args.role,
            "organization_admin": place.is_admin,
            "has_password": place.user.has_usable_password(),
        }

    def show(self, document: Document) -> None:
        say("The role of {username} in '{workspace}' is now: {role}.".format(**document))
        if document["organization_admin"]:
            say("As an admin of the organization, they still administer all of its workspaces.")
        signs_in = document["role"] != "none" and not document["username"].startswith(
            SERVICE_PREFIX
        )
        if signs_in and not document["has_password"]:
            say(f"The account has no password: `assay changepassword {document['username']}`.")
