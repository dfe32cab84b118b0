"""API routes for graders and their rubrics."""

from uuid import UUID

from django.urls import path

from assay.core.grades import EXAMPLE_OUTPUT
from assay.schemas import graders as wire
from assay.schemas.base import Page, Reply, Request
from assay.web.api.endpoint import WorkspaceEndpoint, one, operation
from assay.web.api.pagination import Paging
from feedback.graders.services import (
    create_grader,
    primary_grader,
    promote_grader,
    retire_grader,
    revise_grader,
)
from feedback.models import Grader
from workspaces.models import Role, Workspace


class Revision(Request):
    rubric: str
    rubric_name: str
    seen_version: int | None = None


class Rubric(Reply):
    version: int
    rubric: str
    written_by: str


class GradersRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[wire.Grader]:
        """List graders."""
        return query.newest_first(
            self.workspace.graders.prefetch_related("rubrics"), present_grader
        )

    @operation(Role.EDITOR, status=201, starts_work=True)
    def post(self, body: wire.NewGrader) -> wire.CreateGraderResponse:
        """Write the next version of the primary grader, or propose another."""
        rubric = create_grader(
            self.workspace,
            name=body.rubric_name,
            rubric=body.rubric,
            proposed=body.proposed,
            by=self.by,
        )
        return wire.CreateGraderResponse(
            grader_agent_id=rubric.grader.uuid,
            agent_id=self.workspace.uuid,
            version=rubric.version,
            message=f"Saved version {rubric.version} of the {rubric.grader.state} grader.",
        )


class PrimaryRubricRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> wire.AgentRubricResponse:
        """Read the primary grader's rubric, if there is one."""
        grader = primary_grader(self.workspace)
        known = (
            present_grader(grader).model_dump(exclude={"agent_id", "state"})
            if grader
            else dict.fromkeys(["grader_agent_id", "rubric_name", "rubric", "version"])
        )
        return wire.AgentRubricResponse(
            agent_id=self.workspace.uuid,
            has_grader=grader is not None,
            example_output=EXAMPLE_OUTPUT,
            **known,
        )


class GraderEndpoint(WorkspaceEndpoint):
    @property
    def grader(self) -> Grader:
        return find_grader(self.workspace, self.kwargs["grader"])


class RubricsRoute(GraderEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[Rubric]:
        """List the versions of a grader's rubric."""
        return query.newest_first(
            self.grader.rubrics.all(),
            lambda each: Rubric(version=each.version, rubric=each.text, written_by=each.written_by),
        )

    @operation(Role.EDITOR, status=201)
    def post(self, body: Revision) -> wire.Grader:
        """Write the next version of a grader's rubric."""
        revise_grader(
            self.grader,
            name=body.rubric_name,
            rubric=body.rubric,
            seen_version=body.seen_version,
            by=self.by,
        )
        return present_grader(self.grader)


class GraderPromotionRoute(GraderEndpoint):
    @operation(Role.EDITOR)
    def post(self) -> wire.Grader:
        """Make a grader the primary one, and retire the one that was."""
        promote_grader(self.grader, by=self.by)
        return present_grader(self.grader)


class GraderRetirementRoute(GraderEndpoint):
    @operation(Role.EDITOR)
    def post(self) -> wire.Grader:
        """Retire a grader. Its grades are kept."""
        retire_grader(self.grader, by=self.by)
        return present_grader(self.grader)


def find_grader(workspace: Workspace, uuid: UUID) -> Grader:
    return one(workspace.graders.filter(uuid=uuid), f"grader {uuid}")


def present_grader(grader: Grader) -> wire.Grader:
    return wire.Grader.model_validate(
        {
            "grader_agent_id": grader.uuid,
            "agent_id": grader.workspace.uuid,
            "state": grader.state,
            "rubric_name": grader.name,
            "rubric": grader.rubric.text,
            "version": grader.rubric.version,
        }
    )


TAG = "Graders"
_GRADER = "workspaces/<str:workspace>/graders/<uuid:grader>"
urlpatterns = [
    path("workspaces/<str:workspace>/rubric/", PrimaryRubricRoute.as_view()),
    path("workspaces/<str:workspace>/graders/", GradersRoute.as_view()),
    path(f"{_GRADER}/rubrics/", RubricsRoute.as_view()),
    path(f"{_GRADER}/promotion/", GraderPromotionRoute.as_view()),
    path(f"{_GRADER}/retirement/", GraderRetirementRoute.as_view()),
]
