"""API routes for explanations, counterexamples and constraints."""

from django.urls import path

from assay.schemas.insights import Constraints, Insights, Statement
from assay.schemas.runs import Result
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from evals.insights import constraints
from evals.insights.queue import request_insights
from evals.runs.api.runs import ResultEndpoint, RunEndpoint
from evals.runs.follow_ups import present_insights
from evals.runs.reports import present_result
from workspaces.models import Role


class InsightsRoute(RunEndpoint):
    @operation()
    def get(self) -> Insights:
        """Read how far explaining and probing a run has come."""
        return present_insights(self.run)

    @operation(Role.EDITOR, status=202, starts_work=True)
    def post(self) -> Insights:
        """Have a worker explain and probe whatever is left of a run that has ended."""
        return present_insights(request_insights(self.run, by=self.by))


class FindDismissalRoute(ResultEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: Statement) -> Result:
        """State a constraint against a counterexample. A result that has failed stays failed."""
        return present_result(
            constraints.dismiss_counterexample(self.result, body.constraint, by=self.by)
        )


class ConstraintsRoute(WorkspaceEndpoint):
    @operation()
    def get(self) -> Constraints:
        """List the constraints that the draft states."""
        return self._stated()

    @operation(Role.EDITOR)
    def post(self, body: Statement) -> Constraints:
        """State a constraint that the data obeys. Later probes respect it."""
        constraints.state_constraint(self.workspace, body.constraint, by=self.by)
        return self._stated()

    @operation(Role.EDITOR, status=204)
    def delete(self, query: Statement) -> None:
        """Remove a constraint from the draft."""
        constraints.remove_constraint(self.workspace, query.constraint, by=self.by)

    def _stated(self) -> Constraints:
        return Constraints(constraints=list(constraints.stated_constraints(self.workspace)))


TAG = "Insights"
_WORKSPACE = "workspaces/<str:workspace>"
urlpatterns = [
    path(f"{_WORKSPACE}/runs/<int:run>/insights/", InsightsRoute.as_view()),
    path(f"{_WORKSPACE}/results/<int:result>/dismissal/", FindDismissalRoute.as_view()),
    path(f"{_WORKSPACE}/constraints/", ConstraintsRoute.as_view()),
]
