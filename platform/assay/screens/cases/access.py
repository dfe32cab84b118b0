"""Cases are edited in the draft alone."""

from assay.screens.base import WorkspaceScreen
from workspaces.models import Role
from workspaces.people.access import Forbidden


def refuse_a_version(screen: WorkspaceScreen) -> None:
    if screen.version:
        raise Forbidden("A saved version cannot be edited.")


class DraftScreen(WorkspaceScreen):
    nav = "cases"
    role_to_see = Role.EDITOR

    def check_access(self) -> None:
        super().check_access()
        refuse_a_version(self)
