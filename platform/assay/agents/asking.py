"""What any agent is shown of a question. A test is never shown its own answer."""

from collections import defaultdict
from collections.abc import Sequence

from assay.agents.base import GoldenAsset, Question, question_identity


def with_instructions(question: Question) -> str:
    instructions = question.instructions.strip()
    return f"{question.text}\n\n{instructions}" if instructions else question.text


class OwnAnswers:
    """Finds the golden assets that would give a test case away."""

    def __init__(self, assets: Sequence[GoldenAsset]) -> None:
        self._identity_by_key: dict[str, str] = {}
        self._positions: dict[str, set[int]] = defaultdict(set)
        for position, asset in enumerate(assets):
            identity = self._identity_by_key[asset.key] = question_identity(asset.question)
            self._positions[identity].add(position)

    def positions(self, question: Question) -> set[int]:
        if not question.case_key:
            return set()
        asked = question_identity(question.text)
        stored = self._identity_by_key.get(question.case_key, asked)
        return self._positions.get(asked, set()) | self._positions.get(stored, set())
