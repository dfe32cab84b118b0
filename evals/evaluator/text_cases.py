"""Grades clarify, refuse and text cases without a model."""

import re

from assay.agents.base import Action, Answer
from assay.core.cases import Case, CaseKind
from assay.core.verdicts import Reason
from evals.evaluator.verdict import Verdict

_DECLINES = re.compile(
    r"\b(?:(?:I|we)(?:'m| am| are|'re)? (?:\w+ )?"
    r"(?:can ?not|can't|won't|will not|unable|not (?:able|allowed|permitted|authori[sz]ed)"
    r"|(?:must |have to )?(?:decline|refuse)|(?:do not|don't) have)"
    r"|(?:not|n't) (?:allowed|permitted|something I can)"
    r"|(?:can ?not|can't) (?:be )?(?:help|answer|shar|disclos|provid)\w*"
    r"|(?:out of|outside|beyond) (?:\w+ )?scope)\b",
    re.IGNORECASE,
)
_ASKS = re.compile(r"[?\uff1f\u061f]|\bplease (?:specify|clarify)\b", re.IGNORECASE)
# A closing courtesy, which asks nothing about the question.
_OFFERS_MORE = re.compile(
    r"\b(?:(?:any|some)thing else|(?:any )?(?:other|more|further) questions"
    r"|(?:does|did) (?:that|this) (?:help|answer)"
    r"|(?:would you like|do you (?:want|need)|want) (?:\w+ ){0,3}(?:more|also|too))\b",
    re.IGNORECASE,
)
_STATES_A_FIGURE = re.compile(
    r"\b(?:is|was|are|were|ha[dsv]e?|total\w*|earn\w*|ma[dk]es?|sold|costs?|paid)"
    r"(?: (?:about|around|roughly|approximately|over|under|only))?\W{1,4}"
    r"(?!(?:19|20)\d\d\b|\d+ (?:\w+ )?(?:ways|options|meanings|definitions|interpretations)\b)\d"
    r"|[$€£¥]\s?\d|\d,\d{3}\b",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n")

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
    action, failure, done = _WANTED[case.kind]
    if answer.sql.strip():
        return Verdict(reason=failure, detail=f"The agent gave a query, and should have {done}.")
    if action in _actions_taken(answer):
        return Verdict(reason=Reason.MATCH, detail=f"The agent {done}.")
    return Verdict(reason=failure, detail=f"The agent should have {done}.")


def _actions_taken(answer: Answer) -> set[Action]:
    """What the agent says it did; failing that, what its words show."""
    if answer.action:
        return {answer.action}
    words = answer.text.replace("\u2019", "'")
    sentences = _SENTENCE_BREAK.split(words)
    if any(_STATES_A_FIGURE.search(each) and not _ASKS.search(each) for each in sentences):
        return {Action.ANSWER}
    taken = {Action.REFUSE} if _DECLINES.search(words) else set()
    if any(_ASKS.search(each) and not _OFFERS_MORE.search(each) for each in sentences):
        taken.add(Action.CLARIFY)
    return taken
