"""What a review may spend."""

from assay.core.formatting import counted, money
from assay.llm.usage import Usage
from evals.execution.budget import CostBudget
from evals.runs.creation import check_can_run, check_has_price
from evals.runs.target import draft_target
from feedback.proposals.proposer import proposer_model
from workspaces.models import Job, Workspace
from workspaces.runtime.providers import has_model

SPENDING = "spending"  # A key of the job's arguments.


class ReviewBudget(CostBudget):
    """Every review has a cap, even on a model with no price: there it counts calls instead.

    It keeps what was spent in the job's row, so add to it only on the job's own thread.
    """

    def __init__(self, job: Job, *, cap_usd: float, max_unpriced_calls: int) -> None:
        # A review whose worker died goes on with what is left, and not with a whole cap again.
        spent_usd, unpriced_calls = job.arguments.get(SPENDING, (0.0, 0))
        super().__init__(cap_usd, spent_usd, unpriced_calls, max_unpriced_calls)
        self._job = job

    def add(self, usage: Usage) -> None:
        super().add(usage)
        arguments = {**self._job.arguments, SPENDING: [self.spent_usd, self.unpriced_calls]}
        Job.objects.filter(pk=self._job.pk, claims=self._job.claims).update(arguments=arguments)

    @property
    def needs_prices(self) -> bool:
        return False

    @property
    def limit_reached(self) -> str:
        if self.cap_usd is not None and self.spent_usd >= self.cap_usd:
            return f"The review reached its cost cap of {money(self.cap_usd)}."
        calls = counted(self.max_unpriced_calls or 0, "call")
        return f"The review reached its cap of {calls} with no price."


def check_prices(workspace: Workspace) -> None:
    """Someone who names a sum expects it to be kept in dollars."""
    target = draft_target(workspace)
    if has_model(target.context, target.connections):
        check_has_price(proposer_model(workspace))
        check_can_run(target, capped=True)
