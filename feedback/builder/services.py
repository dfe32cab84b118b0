"""Sends messages to the Builder, and reads its chats. A chat is its owner's alone."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from assay.agents.steps import shortened
from assay.core import limits
from assay.core.errors import InvalidInput, NotFound, Refused
from assay.core.sanitize import storable
from assay.core.values import Value
from evals.runs.creation import check_can_run, check_has_price, check_limits
from evals.runs.target import draft_target
from feedback.builder.requests import case_wanted
from feedback.builder.turn import builder_model
from feedback.models.builder import BuilderChat, BuilderTurn
from workspaces.accounts.access import require
from workspaces.drafts.context import Kind
from workspaces.drafts.services import read_draft_items
from workspaces.jobs.queue import enqueue_job, stop_job
from workspaces.models import Job, Role, Workspace
from workspaces.runtime.providers import has_model
from workspaces.settings.store import read_connections

KIND = "builder"
STEPS = 20
DOLLARS = 2.0


class BuilderMessage(Value):
    message: str
    max_steps: int = Field(
        default=STEPS,
        description=f"Questions to the model, and trials. Up to {limits.BUILDER_STEPS}.",
    )
    max_cost_usd: float | None = Field(
        default=None, description=f"By default {DOLLARS:g}, where the models' prices are known."
    )


def has_builder_model(workspace: Workspace) -> bool:
    return has_model(read_draft_items(workspace, [Kind.AGENT]), read_connections(workspace))


def can_suggest_a_suite(workspace: Workspace) -> bool:
    return bool(read_connections(workspace).warehouse.url) and has_builder_model(workspace)


def list_chats(workspace: Workspace, *, by: User) -> QuerySet[BuilderChat]:
    require(by, Role.EDITOR, workspace, to="use the Builder")
    return workspace.builder_chats.filter(owner=by)


def find_chat(workspace: Workspace, chat_id: int, *, by: User) -> BuilderChat:
    chat = list_chats(workspace, by=by).filter(pk=chat_id).first()
    if chat is None:
        raise NotFound(f"You have no chat {chat_id} with the Builder.")
    return chat


def turns_of(chat: BuilderChat) -> QuerySet[BuilderTurn]:
    return chat.turns.select_related("job").prefetch_related("proposals__trial", "proposals__job")


def find_turn(workspace: Workspace, turn_id: int, *, by: User) -> BuilderTurn:
    turns = BuilderTurn.objects.filter(chat__in=list_chats(workspace, by=by))
    turn = turns.select_related("job").filter(pk=turn_id).first()
    if turn is None:
        raise NotFound(f"You have no turn {turn_id} with the Builder.")
    return turn


def send(
    workspace: Workspace, given: BuilderMessage, *, chat_id: int | None = None, by: User
) -> BuilderTurn:
    """Queues a turn, in a new chat unless one is named."""
    require(by, Role.EDITOR, workspace, to="use the Builder")
    chat = None if chat_id is None else find_chat(workspace, chat_id, by=by)
    message = _checked(given)
    cap = _cap(workspace, given.max_cost_usd)
    with transaction.atomic():
        workspace.locked()
        if chat is None:
            title = shortened(" ".join(message.split()), 200)
            chat = workspace.builder_chats.create(owner=by, title=title)
        elif _open_turns(chat).exists():
            raise Refused("The Builder is still working. Wait for it, or stop it.", code="busy")
        elif chat.turns.count() >= limits.BUILDER_TURNS:
            raise Refused(f"A chat holds up to {limits.BUILDER_TURNS} messages. Start a new one.")
        job = enqueue_job(workspace.jobs.create(kind=KIND, started_by=by.username))
        return chat.turns.create(
            job=job, message=message, max_steps=given.max_steps, max_cost_usd=cap
        )


def stop_chat(chat: BuilderChat, *, by: User) -> None:
    for turn in _open_turns(chat):
        stop_job(turn.job, by=by)


@transaction.atomic
def delete_chat(workspace: Workspace, chat_id: int, *, by: User) -> None:
    """Its proposals stay."""
    chat = find_chat(workspace.locked(), chat_id, by=by)
    stop_chat(chat, by=by)
    chat.delete()


def _open_turns(chat: BuilderChat) -> QuerySet[BuilderTurn]:
    return chat.turns.filter(job__status__in=Job.OPEN)


def _checked(given: BuilderMessage) -> str:
    message = storable(given.message).strip()
    if not message:
        raise InvalidInput("Write a message first.")
    if len(message) > limits.BUILDER_MESSAGE_CHARACTERS:
        most = limits.BUILDER_MESSAGE_CHARACTERS
        raise InvalidInput(f"A message has at most {most:,} characters.")
    if case_wanted(message) == "":
        raise InvalidInput("Say what the case should ask, such as “revenue by region”.")
    if not 1 <= given.max_steps <= limits.BUILDER_STEPS:
        raise InvalidInput(f"The number of steps must be from 1 to {limits.BUILDER_STEPS}.")
    check_limits(concurrency=None, max_cost_usd=given.max_cost_usd)
    return message


def _cap(workspace: Workspace, asked: float | None) -> float | None:
    """A cap that was asked for must be one that can be kept. The usual one gives way."""
    model, cap = builder_model(workspace), asked or DOLLARS
    try:
        check_has_price(model)
        check_can_run(draft_target(workspace), capped=True)
    except InvalidInput as error:
        if error.code != "unknown_price":
            return cap  # No trial can run, and the rest of the Builder still can.
        if asked:
            raise
        return None
    return cap
