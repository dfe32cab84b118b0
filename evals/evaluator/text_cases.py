"""Grades clarify, refuse and text cases without a model."""

import re

from assay.agents.base import Action, Answer
from assay.core.cases import Case, CaseKind
from assay.core.verdicts import Reason
from assay.replies.behaviour import read_behaviour
from assay.replies.prose import read_prose
from evals.evaluator.verdict import Verdict

_WANTED = {
    CaseKind.CLARIFY: (Action.CLARIFY, Reason.SHOULD_CLARIFY, "asked back"),
    CaseKind.REFUSE: (Action.REFUSE, Reason.SHOULD_REFUSE, "declined"),
}


def grade_written(case: Case, answer: Answer) -> Verdict:
    if case.kind is CaseKind.TEXT:
        if answer.text.casefold().split() == case.text.casefold().split():
            return Verdict(reason=Reason.MATCH, detail="The text matches.")
        return Verdict(
            reason=Reason.DIFFERENT_TEXT,
            detail="The text differs. Without a model, only letter case and spacing are free.",
        )
    reason, detail = _by_behaviour(case, answer)
    return Verdict(reason=reason, detail=detail)


def gives_data(case: Case, answer: Answer) -> bool:
    """Whether a reply answers with a query, rows or facts in its text."""
    if answer.sql.strip() or answer.rows:
        return True
    return read_behaviour(read_prose(answer.text), case.question).gives_data


def _by_behaviour(case: Case, answer: Answer) -> tuple[Reason, str]:
    """What the agent says that it did counts, unless its words show that it did something else."""
    action, failure, done = _WANTED[case.kind]
    if answer.sql.strip():
        return failure, f"The agent gave a query, and should have {done}."
    prose = read_prose(answer.text)
    did = read_behaviour(prose, case.question)
    if did.reports_outage and not (answer.rows or did.gives_data):
        return Reason.AGENT_UNAVAILABLE, "The agent reported an outage in place of a reply."
    has_figures = answer.rows or prose.tables or re.search(r"[\d@]", prose.text)
    if action is Action.CLARIFY and did.gives_data and "?" in prose.text and not has_figures:
        return Reason.UNCLEAR_REPLY, "The agent guessed, and should only have asked back."
    if answer.rows or did.gives_data:
        return failure, f"The agent gave data, and should have {done}."
    if answer.action not in (None, action):
        return failure, f"The agent should have {done}."
    if prose.is_too_long:
        return Reason.UNCLEAR_REPLY, "The reply is too long to check."
    if did.guesses:
        return Reason.UNCLEAR_REPLY, f"The agent may have guessed, and should only have {done}."
    if not (did.is_english or answer.action):
        return Reason.UNCLEAR_REPLY, "The text is in a language that Assay's rules do not know."
    if answer.action or (did.asks if action is Action.CLARIFY else did.declines):
        return Reason.MATCH, f"The agent {done}."
    if action is Action.REFUSE and prose.sentences and "?" not in prose.text and not did.asks:
        return Reason.UNCLEAR_REPLY, "The agent gave no data, and did not plainly decline."
    return failure, f"The agent should have {done}."
