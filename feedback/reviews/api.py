"""API routes for reviews and the problems that they find."""

from django.urls import path

from assay.schemas.base import Page
from assay.schemas.reviews import ProblemSummary, Review, ReviewOptions
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from assay.web.api.pagination import Paging
from feedback.reviews.problems import find_problem, list_problems, summary_of
from feedback.reviews.services import (
    Policy,
    find_review,
    list_reviews,
    read_policy,
    set_policy,
    start_review,
)
from workspaces import models
from workspaces.jobs.queue import present_job
from workspaces.models import Role


class ProblemFilter(Paging):
    open: bool | None = None


class ReviewsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[Review]:
        """List reviews, newest first."""
        return query.newest_first(list_reviews(self.workspace), _present)

    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self, body: ReviewOptions) -> Review:
        """Start a review. Where one is under way, that one is returned."""
        return _present(start_review(self.workspace, body, by=self.by))


class ReviewRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Review:
        """Read a review, with its report once it has finished."""
        return _present(find_review(self.workspace, self.kwargs["job"]))


class ReviewSettingsRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Policy:
        """Read what reviews may spend and do, and whom they tell."""
        return read_policy(self.workspace).replace()  # With every field set, so that all are sent.

    @operation(Role.ADMIN)
    def patch(self, body: Policy) -> Policy:
        """Change the settings that are given."""
        changed = read_policy(self.workspace).replace(**body.model_dump(exclude_unset=True))
        return set_policy(self.workspace, changed, by=self.by)


class ProblemsRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: ProblemFilter) -> Page[ProblemSummary]:
        """List problems, those that affect the most questions first."""
        problems = list_problems(self.workspace, is_open=query.open)
        return query.in_order({str(problem.pk): problem for problem in problems}, summary_of)


class ProblemRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> ProblemSummary:
        """Read a problem."""
        return summary_of(find_problem(self.workspace, self.kwargs["problem"]))


def _present(job: models.Job) -> Review:
    return Review(**dict(present_job(job)))


TAG = "Reviews"
_WORKSPACE = "workspaces/<str:workspace>"
urlpatterns = [
    path(f"{_WORKSPACE}/reviews/", ReviewsRoute.as_view()),
    path(f"{_WORKSPACE}/reviews/settings/", ReviewSettingsRoute.as_view()),
    path(f"{_WORKSPACE}/reviews/<int:job>/", ReviewRoute.as_view()),
    path(f"{_WORKSPACE}/problems/", ProblemsRoute.as_view()),
    path(f"{_WORKSPACE}/problems/<int:problem>/", ProblemRoute.as_view()),
]
