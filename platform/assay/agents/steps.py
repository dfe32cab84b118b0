"""Collects the steps of one question, and reports each as it happens."""

import time
from dataclasses import replace

from assay.agents import limits
from assay.agents.base import Answer, Question, Step
from assay.core.sanitize import storable
from assay.llm.usage import Usage


def shortened(text: str, size: int) -> str:
    return text if len(text) <= size else text[: size - 1] + "…"


class StepRecorder:
    def __init__(self, question: Question) -> None:
        self._on_step = question.on_step
        self._steps: list[Step] = []
        self._started = self._last_step_ended = time.monotonic()

    def add(
        self,
        name: str,
        *,
        input: str = "",
        output: str = "",
        error: str = "",
        usage: Usage | None = None,
        seconds: float | None = None,
    ) -> None:
        """Unless `seconds` says otherwise, a step took all the time since the one before."""
        now = time.monotonic()
        step = Step(
            name=name,
            input=_kept(input),
            output=_kept(output),
            error=_kept(error),
            seconds=now - self._last_step_ended if seconds is None else seconds,
            usage=usage or Usage(),
        )
        self.include(step)

    def include(self, step: Step) -> None:
        """Adds a step that another recorder has timed."""
        self._last_step_ended = time.monotonic()
        self._steps.append(step)
        self._on_step(step)

    def close(self, answer: Answer) -> Answer:
        """The answer, with the steps and their totals."""
        return replace(
            answer,
            steps=tuple(self._steps),
            usage=sum((step.usage for step in self._steps), Usage()),
            seconds=time.monotonic() - self._started,
        )


def _kept(text: str) -> str:
    return storable(shortened(text, limits.STEP_CHARACTERS))
