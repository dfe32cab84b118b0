"""The steps from an empty workspace to a live version, and which of them are done."""

from enum import StrEnum

from workspaces.context.context import Kind
from workspaces.context.draft import read_draft_items
from workspaces.models import Workspace
from workspaces.providers import has_model
from workspaces.settings.store import read_connections


class Step(StrEnum):
    WAREHOUSE = "warehouse"
    AGENT = "agent"
    CASE = "case"
    PASS = "pass"
    SHIP = "ship"


def steps_done(workspace: Workspace) -> dict[Step, bool]:
    connections = read_connections(workspace)
    draft = read_draft_items(workspace, [Kind.AGENT])
    has_passed = workspace.runs.filter(passed__gt=0).exists()
    return {
        # An agent that answers in text passes without one.
        Step.WAREHOUSE: bool(connections.warehouse.url) or has_passed,
        Step.AGENT: draft.agent.kind != "builtin" or has_model(draft, connections) or has_passed,
        Step.CASE: workspace.draft_items.filter(name__startswith=Kind.CASE.named("")).exists(),
        Step.PASS: has_passed,
        Step.SHIP: workspace.environments.filter(live__isnull=False).exists(),
    }
