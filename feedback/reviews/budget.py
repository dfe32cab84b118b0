"""What a review may spend."""

from dataclasses import dataclass

from assay.wording import counted, money
from evals.runs.starting import check_can_run
from evals.runs.subject import draft_subject
from feedback.proposals.proposer import proposer_model
from feedback.proposals.purse import Purse
from workspaces.models import Workspace
from workspaces.providers import has_model


@dataclass
class Budget(Purse):
    """Every review has a cap, even on a model with no price: there it counts calls instead."""

    cap_usd: float = 0
    most_unpriced: int = 0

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
    subject = draft_subject(workspace)
    if has_model(subject.context, subject.connections):
        Purse(dollars=1).check_can_count(proposer_model(workspace))
        check_can_run(subject, capped=True)
