"""API routes for chats with the Builder."""

from django.urls import path
from pydantic import Field

from assay.schemas.base import Job, Page, Reply
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from assay.web.api.pagination import Paging
from feedback import models
from feedback.builder.services import (
    BuilderMessage,
    delete_chat,
    find_chat,
    find_turn,
    list_chats,
    send,
    turns_of,
)
from feedback.builder.turn import BuilderAction
from workspaces.jobs.queue import present_job
from workspaces.models import Role


class BuilderTurn(Reply):
    """One message, and what has come of it so far. Ask again until its job has ended."""

    id: int
    chat: int
    job: Job
    message: str
    reply: str
    actions: list[BuilderAction]
    proposals: list[int] = Field(description="Each waits for a person to accept or reject it.")
    steps_used: int
    max_steps: int
    cost_usd: float | None
    max_cost_usd: float | None


class BuilderChatSummary(Reply):
    id: int
    title: str
    created_at: str


class BuilderChat(BuilderChatSummary):
    turns: list[BuilderTurn]


def _turn(turn: models.BuilderTurn) -> BuilderTurn:
    return BuilderTurn(
        id=turn.pk,
        chat=turn.chat_id,
        job=present_job(turn.job),
        message=turn.message,
        reply=turn.reply,
        # Built from every field, since a reply leaves out those that were never set.
        actions=[BuilderAction(**BuilderAction(**each).model_dump()) for each in turn.actions],
        proposals=[proposal.pk for proposal in turn.proposals.all()],
        steps_used=turn.steps_used,
        max_steps=turn.max_steps,
        cost_usd=turn.cost_usd,
        max_cost_usd=turn.max_cost_usd,
    )


def _summary(chat: models.BuilderChat) -> BuilderChatSummary:
    return BuilderChatSummary(id=chat.pk, title=chat.title, created_at=chat.created_at.isoformat())


def _whole(chat: models.BuilderChat) -> BuilderChat:
    return BuilderChat(**dict(_summary(chat)), turns=[_turn(each) for each in turns_of(chat)])


class BuilderChatsRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def get(self, query: Paging) -> Page[BuilderChatSummary]:
        """List your own chats with the Builder, newest first."""
        return query.newest_first(list_chats(self.workspace, by=self.by), _summary)

    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: BuilderMessage) -> BuilderTurn:
        """Start a chat with the Builder."""
        return _turn(send(self.workspace, body, by=self.by))


class BuilderChatRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def get(self) -> BuilderChat:
        """Read a chat, with all its turns."""
        return _whole(find_chat(self.workspace, self.kwargs["chat"], by=self.by))

    @operation(Role.EDITOR, status=204)
    def delete(self) -> None:
        """Stop and delete a chat. Its proposals stay."""
        delete_chat(self.workspace, self.kwargs["chat"], by=self.by)


class BuilderTurnsRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: BuilderMessage) -> BuilderTurn:
        """Send a chat's next message, once its last turn has ended."""
        return _turn(send(self.workspace, body, chat_id=self.kwargs["chat"], by=self.by))


class BuilderTurnRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def get(self) -> BuilderTurn:
        """Read a turn. Its actions grow as it works. To stop it, stop its job."""
        return _turn(find_turn(self.workspace, self.kwargs["turn"], by=self.by))


TAG = "Builder"
_BUILDER = "workspaces/<str:workspace>/builder"
urlpatterns = [
    path(f"{_BUILDER}/chats/", BuilderChatsRoute.as_view()),
    path(f"{_BUILDER}/chats/<int:chat>/", BuilderChatRoute.as_view()),
    path(f"{_BUILDER}/chats/<int:chat>/turns/", BuilderTurnsRoute.as_view()),
    path(f"{_BUILDER}/turns/<int:turn>/", BuilderTurnRoute.as_view()),
]
