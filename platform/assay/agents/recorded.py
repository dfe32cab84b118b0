"""Answers that were produced elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from assay.agents.base import Answer, Question, RecordedAnswer, question_identity
from assay.agents.protocol import read_answer
from assay.agents.settings import AgentResources, AgentSettings
from assay.agents.steps import StepRecorder


class RecordedAgent:
    def __init__(self, answers: Sequence[RecordedAnswer]) -> None:
        self._by_key: dict[str, list[RecordedAnswer]] = defaultdict(list)
        self._by_question: dict[str, list[RecordedAnswer]] = defaultdict(list)
        for answer in answers:
            self._by_question[question_identity(answer.question)].append(answer)
            if answer.key:
                self._by_key[answer.key].append(answer)

    def ask(self, question: Question) -> Answer:
        recorder = StepRecorder(question)
        rows = self._rows_for(question)
        if not rows:
            recorder.add("recorded", input=question.text, error="No answer is recorded for this.")
            return recorder.close(Answer())
        row = rows[(question.attempt - 1) % len(rows)]
        recorder.add("recorded", input=question.text, output=row.sql or row.text)
        return recorder.close(read_answer(row.model_dump(mode="json"), scrub=str))

    def _rows_for(self, question: Question) -> list[RecordedAnswer]:
        if question.case_key in self._by_key:
            return self._by_key[question.case_key]
        rows = self._by_question.get(question_identity(question.text), [])
        # A row with a key was meant for another case, so it serves only where no other does.
        return [row for row in rows if not row.key] or rows


class RecordedAgentSettings(AgentSettings):
    kind: Literal["recorded"]

    label = "Recorded: a file of answers that were produced elsewhere"
    replays_answers = True

    def build(self, resources: AgentResources) -> RecordedAgent:
        return RecordedAgent(resources.answers())
