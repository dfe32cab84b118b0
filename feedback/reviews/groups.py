"""A problem as one review sees it, and how questions are found to be alike."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from assay.agents.base import question_identity
from assay.agents.builtin.lexical import words
from assay.agents.steps import shortened
from evals.models import Result
from workspaces.models import Trace

ALIKE, SAME = 0.6, 0.85  # The share of their words that two questions have in common.
QUOTED_CHARACTERS = 120


@dataclass(kw_only=True)
class Group:
    key: str
    kind: str
    title: str
    cause: str
    advice: str = ""
    topic: str = ""
    members: dict[Result | Trace, str] = field(default_factory=dict)  # Each with its explanation.


class Topics:
    """Questions, looked up by their words."""

    def __init__(self, questions: Iterable[str] = ()) -> None:
        self._words: dict[str, frozenset[str]] = {}
        self._having: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            self._add(question)

    def nearest(self, question: str, at_least: float) -> str | None:
        own = _words_of(question)
        near = dict.fromkeys(other for word in sorted(own) for other in self._having[word])
        shares = {q: len(own & self._words[q]) / len(own | self._words[q]) for q in near}
        best = max(shares, key=shares.__getitem__, default=None)
        return best if best is not None and shares[best] >= at_least else None

    def topic_of(self, question: str) -> str:
        """A known question that is like this one; or else this one, which is then known."""
        known = self.nearest(question, ALIKE)
        if known is None:
            self._add(question)
        return question if known is None else known

    def _add(self, question: str) -> None:
        self._words[question] = _words_of(question)
        for word in self._words[question]:
            self._having[word].append(question)


def quoted(text: str, most: int = QUOTED_CHARACTERS) -> str:
    return f"“{shortened(' '.join(text.split()), most)}”"


def _words_of(question: str) -> frozenset[str]:
    return frozenset(words(question) or [question_identity(question)])
