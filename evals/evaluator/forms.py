"""The evaluator's settings as a form."""

from collections.abc import Collection
from typing import Any

from django import forms

from assay.core.values import validated
from assay.web.forms import LongText, Seen, Switch
from evals.cases.forms import FORM_RULES, FormRulesForm
from evals.evaluator.rubric import DEFAULT_RUBRIC
from workspaces.drafts.evaluator_settings import EvaluatorSettings

_AS_ENTERED = ("kind", "output", "chart_configs", "sample_data", "strict", "probe")


class EvaluatorForm(FormRulesForm):
    seen = Seen()
    kind = forms.ChoiceField(
        label="How answers are graded",
        widget=forms.RadioSelect,
        choices={
            "execution": "Execution: run both queries and compare their results",
            "model": "Model: a language model decides, by your instructions",
        },
    )
    probe = forms.ChoiceField(
        label="When an answer is right by luck",
        widget=forms.RadioSelect,
        choices={
            "review": "Hold it for review, unless that takes data unlike today's",
            "mark": "Mark it: the result passes, and is probed after the run",
            "fail": "Fail it: runs and the gate wait for the probe",
            "off": "Probe only on request",
        },
    )
    use_default = Switch(label="Use the default")
    model = forms.CharField(label="Model name", required=False, max_length=200)
    provider = forms.ChoiceField(required=False)
    output = forms.ChoiceField(
        label="Output type", choices={"pass_fail": "Pass or fail", "score": "Score"}
    )
    lowest = forms.FloatField(label="Lowest score")
    highest = forms.FloatField(label="Highest score")
    threshold = forms.FloatField(label="Passes at or above", required=False)
    strict = forms.NullBooleanField(
        label="When the model accepts results that differ",
        widget=forms.Select(
            choices=[(None, "Hold it for review"), (True, "Fail it"), (False, "Pass it")]
        ),
    )
    chart_configs = Switch(label="Chart configs", help_text="The type and columns of both charts.")
    sample_data = Switch(label="Sample data", help_text="The first rows of both results.")
    rubric = LongText(
        label="Grading instructions",
        rows=15,
        required=False,
        help_text="A line such as “- Complete: …” names a criterion of the report.",
    )

    def __init__(
        self,
        *posted: Any,
        saved: EvaluatorSettings,
        seen: str,
        providers: Collection[str],
        default_model: str,
        confidential: bool,
    ) -> None:
        super().__init__(*posted)
        self._constraints = saved.constraints
        self.initial = {**_initial(saved), "seen": seen}
        named = dict.fromkeys(filter(None, [*providers, saved.provider]))
        self.fields["provider"].choices = [  # type: ignore[attr-defined]
            ("", "The workspace's"),
            *((name, name) for name in named),
        ]
        self.fields["use_default"].help_text = (
            f"The workspace's model, now {default_model}."
            if default_model
            else "The workspace has no model yet."
        )
        if confidential:
            self.initial["sample_data"] = False
            self.fields["sample_data"].disabled = True
            self.fields["sample_data"].help_text = "Locked: your organization is confidential."

    def clean(self) -> None:
        data = self.cleaned_data
        if data.get("kind") == "model" and not data["use_default"] and data.get("model") == "":
            self.add_error("model", "Name a model, or use the default.")
        lowest, highest, threshold = (data.get(name) for name in ("lowest", "highest", "threshold"))
        if lowest is None or highest is None or "threshold" in self.errors:
            return
        if lowest >= highest:
            self.add_error("highest", "It must be above the lowest score.")
        elif data.get("output") == "score" and (
            threshold is None or not lowest <= threshold <= highest
        ):
            self.add_error("threshold", f"Give a score from {lowest:g} to {highest:g}.")

    def settings(self) -> EvaluatorSettings:
        data = self.cleaned_data
        entered = {
            **{name: data[name] for name in (*_AS_ENTERED, *FORM_RULES)},
            "model": "" if data["use_default"] else data["model"],
            "constraints": self._constraints,
            "provider": data["provider"],
            "range": (data["lowest"], data["highest"]),
            "threshold": data["threshold"] if data["output"] == "score" else None,
            "rubric": "" if data["rubric"] == DEFAULT_RUBRIC else data["rubric"],
        }
        return validated(EvaluatorSettings, entered, what="The evaluator's settings")


def _initial(saved: EvaluatorSettings) -> dict[str, Any]:
    numbers = dict(
        zip(["lowest", "highest", "threshold"], [*saved.range, saved.threshold], strict=True)
    )
    return {
        **dict(saved),
        **{name: str(n).removesuffix(".0") for name, n in numbers.items() if n is not None},
        "use_default": not saved.model,
        "rubric": saved.rubric or DEFAULT_RUBRIC,
    }
