"""The getting-started list, in words and links."""

from dataclasses import dataclass
from typing import Any

from assay.screens.base import WorkspaceScreen
from assay.screens.builder.offer import starter_request
from evals.getting_started import Step, steps_done
from workspaces.models import Role


@dataclass(frozen=True)
class Guide:
    label: str
    advice: str
    route: str
    role: Role


GUIDES = {
    Step.WAREHOUSE: Guide(
        "Connect a warehouse",
        "The database that your agent answers from. Assay only ever reads it.",
        "warehouse_settings",
        Role.ADMIN,
    ),
    Step.AGENT: Guide(
        "Set up the agent",
        "Give the built-in agent a model, point Assay at your own agent, or upload its answers.",
        "agent_settings",
        Role.EDITOR,
    ),
    Step.CASE: Guide(
        "Write a test case",
        "A question that the agent must get right, and the SQL that answers it.",
        "new_case",
        Role.EDITOR,
    ),
    Step.PASS: Guide(
        "Get a case to pass",
        "Run it. Assay asks the agent, runs both queries, and says why if they differ.",
        "cases",
        Role.EDITOR,
    ),
    Step.SHIP: Guide(
        "Ship a version",
        "Save the draft as a version, and make it live once its checks have passed.",
        "versions",
        Role.ADMIN,
    ),
}


def getting_started(screen: WorkspaceScreen) -> list[dict[str, Any]]:
    """Empty once every step is done."""
    done = steps_done(screen.workspace)
    upcoming = next((step for step in Step if not done[step]), None)
    return [
        {
            "guide": guide,
            "is_done": done[step],
            "is_next": step == upcoming,
            "url": screen.url(guide.route, v=None) if screen.role >= guide.role else "",
            "starter_request": step is Step.CASE and not done[step] and starter_request(screen),
        }
        for step, guide in GUIDES.items()
        if upcoming
    ]
