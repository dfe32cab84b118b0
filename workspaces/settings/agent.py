"""Chooses the draft's agent, with what belongs to it: secret headers, or recorded answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from assay.agents.base import RecordedAnswer
from assay.agents.kinds import agent_kind
from assay.core.errors import InvalidInput
from assay.core.values import validated
from assay.sql.engines.urls import MASK
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import Context, Kind, answer_items
from workspaces.drafts.services import EditConflict, edit_draft, read_draft
from workspaces.encryption import fingerprint
from workspaces.models import Role, Workspace
from workspaces.runtime.connections import Connections
from workspaces.settings.store import change_settings, read_connections
from workspaces.settings.values import Settings


def agent_fingerprint(context: Context, connections: Connections) -> str:
    headers = connections.agent_headers.get(context.agent.address)
    return fingerprint([context.agent.as_json(), headers])


@transaction.atomic
def save_agent(
    workspace: Workspace,
    given: Mapping[str, Any],
    *,
    headers: Mapping[str, str] | None = None,
    answers: Sequence[RecordedAnswer] | None = None,
    seen: str | None = None,
    by: Actor,
) -> None:
    """None keeps the stored headers or answers, and so does MASK as one header's value.

    `seen` is what `agent_fingerprint` gave when the agent was shown. None skips that check.
    """
    workspace = workspace.locked()
    require(by, Role.EDITOR, workspace, to="change its draft")
    agent = validated(agent_kind(given.get("kind")), given, what="The agent")
    draft = read_draft(workspace, leaving_out=[Kind.CASE])
    if seen is not None and seen != agent_fingerprint(draft, read_connections(workspace)):
        raise EditConflict(
            "Someone changed the agent since you loaded it. Nothing was saved: "
            "reload the page to see it."
        )
    recorded = dict.fromkeys(map(Kind.ANSWER.named, draft.of_kind(Kind.ANSWER)))
    items: dict[str, Any] = {Kind.AGENT.value: agent.as_json()}
    if not agent.replays_answers:
        items |= recorded
    elif answers:
        items |= recorded | answer_items(answers)
    elif not recorded:
        raise InvalidInput("A recorded agent needs a file of answers.")
    edit_draft(workspace, items, seen=draft.digests, by=by)
    if agent.takes_headers and headers is not None:
        require(by, Role.ADMIN, workspace, to="change the agent's headers")
        address, sent = agent.address, headers
        change_settings(workspace, lambda settings: _with_headers(settings, address, sent), by=by)


def _with_headers(settings: Settings, address: str, headers: Mapping[str, str]) -> Settings:
    by_address = settings.connections.agent_headers
    stored = by_address.get(address, {})
    for name, value in headers.items():
        if value == MASK and name not in stored:
            raise InvalidInput(
                f"No value of '{name}' is stored for {address}. Enter it again: "
                "a stored secret is never sent to a changed address."
            )
    filled = {name: stored[name] if value == MASK else value for name, value in headers.items()}
    connections = settings.connections.replace(agent_headers={**by_address, address: filled})
    return settings.replace(connections=connections)
