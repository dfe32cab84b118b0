"""How a context's answers are graded."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from assay.core import limits
from assay.core.cases import Case, FormList, Tolerance, check_forms_agree
from assay.core.values import Value
from assay.core.verdicts import FormRules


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
    # True: the results must match too. False: the model alone decides. Unset: a pass that
    # it gives to results that plainly differ needs review.
    strict: bool | None = None
    allow: FormList = ()
    forbid: FormList = ()
    tolerance: Tolerance = None
    # What a counterexample does to a pass.
    probe: Literal["review", "mark", "fail", "off"] = "review"
    constraints: tuple[str, ...] = Field(default=(), max_length=limits.CONSTRAINTS)

    @field_validator("probe", mode="before")
    @classmethod
    def _off_as_yaml_reads_it(cls, probe: Any) -> Any:
        return "off" if probe is False else probe

    @field_validator("constraints", mode="before")
    @classmethod
    def _conditions_as_yaml_reads_them(cls, given: Any) -> Any:
        """Without quotes, `orders: total >= 0` is a mapping."""
        if not isinstance(given, list):
            return () if given is None else given
        return [
            "{}: {}".format(*next(iter(each.items())))
            if isinstance(each, dict) and len(each) == 1
            else each
            for each in given
        ]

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

    @model_validator(mode="after")
    def _forms_agree(self) -> Self:
        check_forms_agree(self.allow, self.forbid)
        return self

    @property
    def rules(self) -> FormRules:
        """For a case with none of its own."""
        return FormRules(
            allow=frozenset(self.allow), forbid=frozenset(self.forbid), tolerance=self.tolerance
        )

    def rules_for(self, case: Case) -> FormRules:
        """The case's own lines override the evaluator's."""
        return FormRules(
            allow=frozenset(self.allow).difference(case.forbid).union(case.allow),
            forbid=frozenset(self.forbid).difference(case.allow).union(case.forbid),
            tolerance=self.tolerance if case.tolerance is None else case.tolerance,
        )

    @property
    def probe_decides(self) -> bool:
        """Whether an answer is probed before its verdict, and not after the run."""
        return self.probe in ("review", "fail")

    @property
    def is_scored(self) -> bool:
        return self.kind == "model" and self.output == "score"
