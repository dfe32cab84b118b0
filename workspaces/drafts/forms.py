"""The forms of the context's editors."""

import json
from typing import Any

from django import forms

from assay.agents.validation import BUILTIN_STEPS, ExitValidator
from assay.core.values import validated
from assay.files.documents import load_yaml
from assay.sql.row_security import Rule
from assay.web.forms import Lines, LongText, Prose, Seen, SqlText, Switch, cleaned
from workspaces.drafts.views.base import SeenItems


class PromptForm(forms.Form):
    prompt = Prose(label="Prompt", rows=18)
    seen = SeenItems()


class SkillForm(forms.Form):
    name = forms.CharField(
        label="Name", max_length=200, help_text="Such as revenue or fiscal-year."
    )
    text = Prose(label="Instructions", rows=14, required=True)
    seen = SeenItems()


class RuleForm(forms.Form):
    table = forms.CharField(
        label="Table",
        required=False,
        max_length=300,
        widget=forms.TextInput({"list": "tables", "placeholder": "Every table with its columns"}),
        help_text="Leave it empty to cover every table that has the columns the filter names.",
    )
    filter = SqlText(
        label="Filter",
        rows=4,
        help_text="What would follow WHERE, such as region = {{user.region}} or "
        "account_id IN ({{tenant.accounts}}).",
    )

    def rule(self) -> Rule:
        return Rule(**self.cleaned_data)


class AppliedByForm(forms.Form):
    applied_by = forms.ChoiceField(
        label="Who applies the rules",
        widget=forms.RadioSelect,
        choices=[
            ("assay", "Assay adds them to every query"),
            ("agent", "The agent filters rows itself, and a case fails if its SQL would leak"),
        ],
    )
    seen = SeenItems()


class PublicTablesForm(forms.Form):
    patterns = Lines(
        label="Public tables",
        rows=3,
        required=False,
        help_text="Every end user may read these whole. Write one a line, such as products or "
        "reference.*. Only an admin changes them, and live versions follow at once.",
    )
    seen = Seen()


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
