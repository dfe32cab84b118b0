"""A run in a word and a percentage."""

from dataclasses import dataclass

from evals.models import Run
from evals.runs.contrast import pass_rate


@dataclass(frozen=True)
class Summary:
    run: Run

    @property
    def state(self) -> str:
        return self.run.outcome if self.run.status == Run.Status.FINISHED else self.run.status

    @property
    def pass_rate(self) -> str:
        return percent(self.run.passed, self.run.total)

    @property
    def interval(self) -> str:
        return "{low:.0%} to {high:.0%}".format(**pass_rate(self.run))

    @property
    def tested(self) -> str:
        if self.run.version:
            return str(self.run.version)
        return "Draft" if self.run.trigger == Run.Trigger.MANUAL else "Unsaved"

    @property
    def ended(self) -> int:
        return self.run.total - self.run.pending


def percent(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * part // max(whole, 1) / 10:g}%"
