"""Decides which of a result's attempts speaks for it, where k of n must pass."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from assay.core.verdicts import Outcome, Reason
from evals.evaluator.verdict import Mark, may_leak
from evals.models.runs import PENDING


class Graded(Protocol):
    """A verdict, or an attempt that stores one."""

    @property
    def outcome(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def marks(self) -> Sequence[str]: ...


G = TypeVar("G", bound=Graded)


def deciding_verdict(attempts: Sequence[G], *, needed: int, wanted: int) -> G:
    """In order: a leak, another failure, an error, a doubt, a lucky pass, another pass.

    Where only some attempts need to pass, the others count for nothing unless they may leak.
    """
    undecided = [Outcome.ERROR, PENDING, Outcome.NEEDS_REVIEW]
    ranks: list[str] = [Outcome.FAILED, *undecided, Outcome.PASSED]
    outcomes = [attempt.outcome for attempt in attempts]
    if not any(may_leak(attempt.reason, attempt.marks) for attempt in attempts):
        if outcomes.count(Outcome.PASSED) >= needed:
            ranks = [Outcome.PASSED, *ranks]
        elif outcomes.count(Outcome.FAILED) <= wanted - needed:
            ranks = [*undecided, *ranks]  # With a verdict, those might have passed.
    return min(
        attempts,
        key=lambda attempt: (
            attempt.reason != Reason.TENANT_LEAK,
            ranks.index(attempt.outcome),
            Mark.RIGHT_BY_LUCK not in attempt.marks,
        ),
    )
