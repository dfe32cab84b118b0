"""How a context's answers are graded."""

from typing import Literal, Self

from pydantic import model_validator

from assay.values import Value


class EvaluatorSettings(Value):
    kind: Literal["execution", "model"]
    model: str = ""  # Empty follows the workspace's.
    provider: str = ""
    rubric: str = ""  # Empty is the default rubric.
    output: Literal["pass_fail", "score"] = "pass_fail"
    range: tuple[float, float] = (1, 5)
    threshold: float | None = None
    chart_configs: bool = False
    sample_data: bool = False
    strict: bool = False

    @model_validator(mode="after")
    def _score_is_usable(self) -> Self:
        lowest, highest = self.range
        if lowest >= highest:
            raise ValueError("'range' is the lowest score, then a higher one, such as [1, 5]")
        if self.output == "score" and self.threshold is None:
            raise ValueError("'output: score' needs a 'threshold', at or above which it passes")
        if self.output != "score" and self.threshold is not None:
            raise ValueError("a 'threshold' needs 'output: score'")
        if self.threshold is not None and not lowest <= self.threshold <= highest:
            raise ValueError(f"'threshold' must lie in the range {lowest:g} to {highest:g}")
        return self

    @property
    def is_scored(self) -> bool:
        return self.kind == "model" and self.output == "score"
