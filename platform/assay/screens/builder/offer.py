"""The Builder's offer to a workspace that has no test case."""

from assay.screens.base import WorkspaceScreen
from feedback.builder.chats import can_suggest_a_suite
from feedback.builder.requests import STARTER_SUITE


def starter_request(screen: WorkspaceScreen) -> str:
    """What the button says and sends. Empty where it would not work."""
    return STARTER_SUITE if screen.edits_draft and can_suggest_a_suite(screen.workspace) else ""
