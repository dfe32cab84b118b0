"""Tries a warehouse or a model before anything depends on it. Nothing is stored."""

import time
from dataclasses import dataclass
from threading import Event, Timer

from assay.core.errors import Cancelled, InvalidInput, Unavailable
from assay.llm.replies import Reply
from assay.sql.catalog import Catalog
from workspaces.accounts.access import Actor, require
from workspaces.drafts.context import Kind, ModelChoice
from workspaces.drafts.services import read_draft_items
from workspaces.models import Role, Workspace
from workspaces.runtime.connections import WarehouseLink
from workspaces.runtime.providers import open_model, workspace_model
from workspaces.runtime.warehouses import check_warehouse_url, open_warehouse
from workspaces.settings.store import read_connections

MODEL_SECONDS = 30
QUESTION = "Reply with the one word: ready"


@dataclass(frozen=True, kw_only=True)
class ModelTrial:
    model: str
    reply: Reply
    seconds: float


def try_warehouse(workspace: Workspace, url: str, *, by: Actor) -> Catalog:
    """`url` may be the stored one's address, with its password masked."""
    require(by, Role.ADMIN, workspace, to="test a connection")
    if not url:
        raise InvalidInput("Enter the warehouse's URL.")
    connections = read_connections(workspace)
    link = WarehouseLink(url=url).keeping_password_of(connections.warehouse)
    if link.url != connections.warehouse.url:
        check_warehouse_url(link.url, by=by)
    with open_warehouse(link.url, timeout=connections.query_timeout) as warehouse:
        return warehouse.catalog


def try_model(workspace: Workspace, name: str = "", provider: str = "", *, by: Actor) -> ModelTrial:
    """Sends one short message. With no name, to the workspace's model."""
    require(by, Role.EDITOR, workspace, to="try a model")
    connections = read_connections(workspace)
    draft = read_draft_items(workspace, [Kind.AGENT])
    choice = ModelChoice(name=name) if name else workspace_model(draft, connections)
    if choice is None:
        raise InvalidInput("Enter the name of a model.")
    choice = choice.replace(provider=provider or choice.provider)
    model = open_model(choice, connections, user="The workspace")
    give_up, started = Event(), time.monotonic()
    timer = Timer(MODEL_SECONDS, give_up.set)
    timer.start()
    try:
        reply = model.chat([{"role": "user", "content": QUESTION}], cancel=give_up)
    except Cancelled:
        raise Unavailable(f"{model.name} gave no reply in {MODEL_SECONDS} seconds.") from None
    finally:
        timer.cancel()
    return ModelTrial(model=model.name, reply=reply, seconds=time.monotonic() - started)
