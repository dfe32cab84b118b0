"""API routes for settling results."""

from django.urls import path

from assay.schemas import settlements as wire
from assay.web.api.endpoint import operation
from evals.runs.api.runs import ResultEndpoint, RunEndpoint
from evals.settlement.choices import Choices
from evals.settlement.queries import open_groups
from evals.settlement.reports import present_choices, present_settlement
from evals.settlement.services import settle_result
from workspaces.models import Role


class SettlementRoute(ResultEndpoint):
    @operation()
    def get(self) -> wire.Choices:
        """Read what accepting or rejecting a result would write."""
        return present_choices(Choices(self.result))

    @operation(Role.EDITOR)
    def post(self, body: wire.Decision) -> wire.Settlement:
        """Settle a result that needs review, or accept one that failed, and grade it again."""
        accept = body.decision == "accept"
        settled = settle_result(self.result, accept=accept, seen=body.seen, by=self.by)
        return present_settlement(settled)


class OpenResultsRoute(RunEndpoint):
    @operation()
    def get(self) -> wire.OpenResults:
        """List the results of a run that wait to be settled, grouped by cause."""
        groups = [
            wire.OpenGroup(reason=g.reason, title=g.title, results=[each.pk for each in g.results])
            for g in open_groups(self.run)
        ]
        return wire.OpenResults(groups=groups)


TAG = "Runs"
_WORKSPACE = "workspaces/<str:workspace>"
urlpatterns = [
    path(f"{_WORKSPACE}/results/<int:result>/settlement/", SettlementRoute.as_view()),
    path(f"{_WORKSPACE}/runs/<int:run>/open-results/", OpenResultsRoute.as_view()),
]
