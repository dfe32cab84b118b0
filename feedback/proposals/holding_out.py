"""Chooses failing cases to keep from the proposer. A general fix mends them too."""

from collections.abc import Sequence

from assay.agents.base import question_identity
from assay.agents.builtin.lexical import words
from assay.cases import Case
from evals.models import Result
from feedback.proposals.pasting import skeleton

ALIKE = 0.5
COMPARED_RESULTS = 200
_GLUE = frozenset({"select", "from", "where", "and", "on", "by"})


def choose_held_out(results: Sequence[Result], dialect: str) -> set[str]:
    """A third of each group of cases that fail in the same way, and one of a pair."""
    groups: list[tuple[set[str], dict[str, str]]] = []
    for result in {result.case_key: result for result in results[:COMPARED_RESULTS]}.values():
        mistake = _mistake(result, dialect)
        members = next((members for first, members in groups if _alike(first, mistake)), None)
        if members is None:
            groups.append((mistake, members := {}))
        members.setdefault(question_identity(result.question), result.case_key)
    return {key for _, members in groups for key in list(members.values())[1::3]}


def _mistake(result: Result, dialect: str) -> set[str]:
    """The words in which the answer's query differs from the reference."""
    case = Case(**result.case.content)
    if not (case.sql and result.answer_sql):
        return set(words(case.question))
    return (
        set(skeleton(case.sql, dialect)).symmetric_difference(skeleton(result.answer_sql, dialect))
        - _GLUE
    )


def _alike(one: set[str], other: set[str]) -> bool:
    return len(one & other) > ALIKE * len(one | other)
