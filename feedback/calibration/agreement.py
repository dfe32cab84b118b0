"""How far a model's verdicts agree with people's, and where it disagrees with execution."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from assay.core.verdicts import Outcome
from evals.evaluator.verdict import Mark
from feedback.calibration.labels import list_labels
from workspaces.models import Workspace

VERDICTS = (Outcome.PASSED, Outcome.FAILED)
RESULTS_SEARCHED = 25_000  # Marks have no index.
_ANSWER = ("case", "end_user", "answer_sql")


@dataclass(frozen=True, kw_only=True)
class Agreement:
    true_passes: int
    false_passes: int  # It passed, and a person would not have.
    false_failures: int
    true_failures: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Agreement":
        """Each pair is whether it passed, and whether a person would pass it."""
        counts = Counter(pairs)
        return cls(
            true_passes=counts[True, True],
            false_passes=counts[True, False],
            false_failures=counts[False, True],
            true_failures=counts[False, False],
        )

    @property
    def size(self) -> int:
        return self.true_passes + self.false_passes + self.false_failures + self.true_failures

    @property
    def share(self) -> float | None:
        return (self.true_passes + self.true_failures) / self.size if self.size else None

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa. None where both sides gave one verdict throughout, as chance would."""
        if self.share is None:
            return None
        passed = (self.true_passes + self.false_passes) / self.size
        approved = (self.true_passes + self.false_failures) / self.size
        by_chance = passed * approved + (1 - passed) * (1 - approved)
        return (self.share - by_chance) / (1 - by_chance) if by_chance < 1 else None

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "size": self.size, "share": self.share, "kappa": self.kappa}


@dataclass(frozen=True)
class AgreementReport:
    overall: Agreement
    by_evaluator: dict[str, Agreement]  # "execution", or a model's name.
    without_verdict: int  # Labels on errors and doubts, which neither agree nor disagree.

    def as_json(self) -> dict[str, Any]:
        return {
            **self.overall.as_json(),
            "by_evaluator": {name: each.as_json() for name, each in self.by_evaluator.items()},
            "without_verdict": self.without_verdict,
        }


def agreement_report(workspace: Workspace) -> AgreementReport:
    rows = list_labels(workspace).values_list("result__graded_by", "result__outcome", "should_pass")
    pairs: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for graded_by, outcome, should_pass in rows:
        if outcome in VERDICTS:
            pairs[graded_by].append((outcome == Outcome.PASSED, should_pass))
    overall = Agreement.of(chain(*pairs.values()))
    return AgreementReport(
        overall,
        by_evaluator={name: Agreement.of(pairs[name]) for name in sorted(pairs)},
        without_verdict=len(rows) - overall.size,
    )


def disagreement_queue(workspace: Workspace) -> list[int]:
    """Ids of results, those that the model passed first, since a false pass is the worse mistake.

    An agent often repeats itself from run to run. The same query for the same case and end user
    is listed once, at its newest, and not at all once it has a label anywhere.
    """
    newest = workspace.results.order_by("-pk")
    too_old = newest.values_list("pk", flat=True)[RESULTS_SEARCHED:].first() or 0
    marked = newest.filter(pk__gt=too_old, marks__icontains=Mark.DISAGREEMENT.value)
    seen = set(list_labels(workspace).values_list(*(f"result__{name}" for name in _ANSWER)))
    passes: list[int] = []
    others: list[int] = []
    for pk, outcome, *answer in marked.values_list("pk", "outcome", *_ANSWER):
        if tuple(answer) not in seen:
            seen.add(tuple(answer))
            (others if outcome == Outcome.FAILED else passes).append(pk)
    return passes + others
