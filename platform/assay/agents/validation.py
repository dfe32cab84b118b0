"""Exit validation: a rubric or a JSON Schema that the output of one step must satisfy."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from assay.core.grades import GraderOutputResult
from assay.core.values import Value
from assay.llm.client import Model
from assay.llm.grader import Output, grade
from assay.llm.usage import Usage

BUILTIN_STEPS = ("run_sql", "draw_chart", "answer")
RETRIES = 3
WITHHELD_TEXT = "The answer was withheld, because it did not pass validation."
UNSEEN = "Nothing in it may be sent to a model, so the rubric cannot judge it."


class ExitValidator(Value):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    step: str = Field(default="answer", min_length=1, max_length=200)
    blocking: bool = False
    rubric: str = ""  # A grader's text, copied here so that a version freezes it.
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")

    @model_validator(mode="after")
    def _has_one_check(self) -> Self:
        if bool(self.rubric.strip()) == (self.json_schema is not None):
            raise ValueError("give either a 'rubric' or a 'schema'")
        if self.json_schema is not None:
            from jsonschema import Draft202012Validator, SchemaError  # Slow to import.

            try:
                Draft202012Validator.check_schema(self.json_schema)
            except SchemaError as error:
                raise ValueError(f"that is not a JSON Schema: {error.message}") from None
        return self


@dataclass(frozen=True, kw_only=True)
class Validation:
    """One validator's view of one output."""

    grade: GraderOutputResult | None = None
    problem: str = ""  # Why it could not tell, which is never a pass.
    model: str = ""
    usage: Usage = field(default_factory=Usage)

    @property
    def rejects(self) -> bool:
        return self.grade is not None and not self.grade.passed

    @property
    def reason(self) -> str:
        return " ".join(reason for _, reason in self.grade.reasons) if self.grade else self.problem


@dataclass(frozen=True, kw_only=True)
class ValidatorSet:
    """A context's validators, with what they need to run."""

    validators: Sequence[tuple[str, ExitValidator]]  # Each with its name.
    open_model: Callable[[], Model]
    is_confidential: Callable[[], bool]

    def blocking(self, step: str) -> list[tuple[str, ExitValidator]]:
        return [(name, v) for name, v in self.validators if v.blocking and v.step == step]

    def check(
        self, validator: ExitValidator, output: Output, cancel: Event | None = None
    ) -> Validation:
        if validator.json_schema is not None:
            return _check_schema(validator.json_schema, output.text or output.sql)
        confidential = self.is_confidential()
        if confidential and not output.can_be_graded(confidential=True):
            return Validation(problem=UNSEEN)
        model = self.open_model()
        graded = grade(model, validator.rubric, output, confidential=confidential, cancel=cancel)
        return Validation(
            grade=graded.value, problem=graded.problem, model=model.name, usage=graded.usage
        )


def _check_schema(schema: dict[str, Any], text: str) -> Validation:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry, or a "$ref" would be fetched from the network.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        fault = best_match(validator.iter_errors(_as_instance(text)))
    except (Unresolvable, RecursionError):
        return Validation(problem="The schema has a '$ref' that does not resolve within it.")
    if fault is None:
        grade = {"pass": True, "quality_score": "very-high", "quality_attributes": []}
    else:
        reason = f"It does not fit the schema at {fault.json_path}: {fault.message[:500]}"
        grade = {
            "pass": False,
            "quality_score": "very-low",
            "quality_attributes": [{"very-low": reason}],
        }
    return Validation(grade=GraderOutputResult.model_validate(grade))


def _as_instance(text: str) -> Any:
    """The JSON that the text spells, fenced or not; any other text is a JSON string."""
    fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.DOTALL)
    try:
        return json.loads(fenced[1] if fenced else text)
    except ValueError:
        return text
