import json
from typing import Any

from django import forms

from assay.agents.validation import BUILTIN_STEPS, ExitValidator
from assay.files.documents import load_yaml
from assay.screens.forms import LongText, Seen, Switch, cleaned
from assay.values import validated


class ValidatorForm(forms.Form):
    name = forms.CharField(max_length=200)
    step = forms.CharField(
        max_length=200,
        initial="answer",
        widget=forms.TextInput({"list": "steps"}),
        help_text=f"The built-in agent's are {', '.join(BUILTIN_STEPS)}. Yours can have any name.",
    )
    blocking = Switch(
        help_text="Retry the step up to three times, then withhold the answer. "
        "Otherwise the grade is only recorded."
    )
    rubric = LongText(rows=6, required=False, help_text="In plain words. A model applies it.")
    schema = LongText(
        label="Or a JSON Schema",
        rows=6,
        required=False,
        help_text="As JSON or YAML. No model is used.",
    )
    seen = Seen()

    @staticmethod
    def values_of(validator: ExitValidator) -> dict[str, Any]:
        schema = validator.json_schema
        return {**dict(validator), "schema": "" if schema is None else json.dumps(schema, indent=2)}

    def validator(self) -> ExitValidator:
        given = {name: cleaned(self)[name] for name in ("step", "blocking", "rubric", "schema")}
        given["schema"] = (
            load_yaml(given["schema"].encode(), "The schema") if given["schema"] else None
        )
        return validated(ExitValidator, given, what="The validator")
