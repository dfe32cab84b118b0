"""Holds one question's steps to their blocking validators."""

from collections import Counter

from assay.agents.base import Answer, Question
from assay.agents.trace import Trace
from assay.agents.validation import RETRIES, Checkpoint
from assay.errors import Unavailable
from assay.llm.grading import Output


class Withheld(Exception):
    """A step has failed validation once more than it may be retried."""


class Exits:
    def __init__(self, checkpoint: Checkpoint | None, question: Question, trace: Trace) -> None:
        self._checkpoint, self._question, self._trace = checkpoint, question, trace
        self._rejections: Counter[str] = Counter()
        self._accepted: set[tuple[str, Output]] = set()

    @property
    def retries(self) -> int:
        return self._rejections.total()

    def objection_to(self, answer: Answer) -> str:
        # A query that only explored was not checked, and may still have become the answer.
        to_query = answer.sql and self.objection("run_sql", sql=answer.sql)
        return to_query or self.objection("answer", sql=answer.sql, text=answer.text)

    def objection(self, step: str, *, sql: str = "", text: str = "") -> str:
        """Why the step must be done again; empty if it may stand."""
        output = Output(question=self._question.text, sql=sql, text=text)
        if self._checkpoint is None or (step, output) in self._accepted:
            return ""
        for name, validator in self._checkpoint.blocking(step):
            found = self._checkpoint.check(validator, output, self._question.cancel)
            self._trace.add(
                "validate",
                input=f"{name} on {step}",
                output=found.grade.model_dump_json() if found.grade else "Not graded.",
                error=found.reason if found.rejects else found.problem,
                usage=found.usage,
            )
            if found.problem:
                raise Unavailable(f"The validator '{name}' could not run: {found.problem}")
            if found.rejects:
                self._rejections[step] += 1
                if self._rejections[step] > RETRIES:
                    raise Withheld
                return f"It did not pass the check '{name}'. {found.reason}".strip()
        self._accepted.add((step, output))
        return ""
