"""What a review may spend."""

from dataclasses import dataclass

from assay.core.formatting import counted, money
from assay.llm.usage import Usage
from evals.runs.creation import check_can_run
from evals.runs.target import draft_target
from feedback.proposals.proposer import proposer_model
from feedback.proposals.purse import Purse
from workspaces.models import Job, Workspace
from workspaces.runtime.providers import has_model

SPENDING = "spending"  # A key of the job's arguments.


@dataclass(kw_only=True)
class Budget(Purse):
    """Every review has a cap, even on a model with no price: there it counts calls instead."""

    job: Job
    cap_usd: float
    most_unpriced: int

    def __post_init__(self) -> None:
        # A review whose worker died goes on with what is left, and not with a whole cap again.
        self.spent, self.uncounted = self.job.arguments.get(SPENDING, (0.0, 0))

    def add(self, usage: Usage) -> None:
        super().add(usage)
        arguments = {**self.job.arguments, SPENDING: [self.spent, self.uncounted]}
        Job.objects.filter(pk=self.job.pk, claims=self.job.claims).update(arguments=arguments)

    @property
    def is_empty(self) -> bool:
        return self.spent >= self.cap_usd or self.uncounted >= self.most_unpriced

    @property
    def limit_reached(self) -> str:
        if self.spent >= self.cap_usd:
            return f"The review reached its cost cap of {money(self.cap_usd)}."
        return f"The review reached its cap of {counted(self.most_unpriced, 'call')} with no price."


def check_prices(workspace: Workspace) -> None:
    """Someone who names a sum expects it to be kept in dollars."""
    target = draft_target(workspace)
    if has_model(target.context, target.connections):
        Purse(dollars=1).check_can_count(proposer_model(workspace))
        check_can_run(target, capped=True)
