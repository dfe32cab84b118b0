"""The results of a run that still wait for a person, in groups that share a cause."""

from dataclasses import dataclass

from assay.core.verdicts import Outcome, Reason
from evals.evaluator.verdict import Mark
from evals.models import Attempt, Result, Run

_TITLES: dict[str, str] = {
    Reason.ZERO_ROWS: "Rows of zero are added or left out",
    Reason.DUPLICATES: "A list differs only in repeats",
    Reason.FEWER_COLUMNS: "Columns that the question did not ask for are left out",
    Reason.ID_FOR_NAME: "An id stands for a name",
    Reason.FULL_RANKING: "A whole ranking stands for its top",
    Reason.SUSPECT_REFERENCE: "The reference may be wrong",
    Reason.RIGHT_BY_LUCK: "It matches only on today's data",
    Reason.EVALUATORS_DISAGREE: "The model accepts a result that differs",
    Reason.UNCLEAR_REPLY: "The reply is unclear",
}


@dataclass(frozen=True)
class Group:
    """Results that one decision fits."""

    reason: str
    results: list[Result]

    @property
    def title(self) -> str:
        return _TITLES[self.reason]


def open_groups(run: Run) -> list[Group]:
    """In the order of the run, so that settling one moves no other."""
    held = run.results.filter(outcome=Outcome.NEEDS_REVIEW)
    attempts = Attempt.objects.filter(result__in=held, outcome=Outcome.NEEDS_REVIEW)
    facts = ("evidence__open_forms", "evidence__finding", "trace__sql", "trace__text")
    causes = {
        (result, reason): cause
        for result, reason, marks, *cause in attempts.order_by("-number").values_list(
            "result", "reason", "marks", *facts
        )
        if Mark.SETTLED not in marks
    }
    groups: dict[object, Group] = {}
    for result in held.select_related("case", "workspace"):
        if cause := causes.get((result.pk, result.reason)):
            key = _cause(result, *cause)
            groups.setdefault(key, Group(result.reason, [])).results.append(result)
    return list(groups.values())


def _cause(result: Result, forms: list[str] | None, finding: str, sql: str, text: str) -> object:
    """A form or a flaw can recur across cases. Any other doubt is about one answer."""
    if result.reason in (forms or ()):
        return tuple(forms or ())
    if result.reason == Reason.SUSPECT_REFERENCE:
        return finding
    said = text if result.reason == Reason.UNCLEAR_REPLY else sql or text
    return result.reason, result.case_key, said
