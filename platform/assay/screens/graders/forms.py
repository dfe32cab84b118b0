from django import forms

from assay import limits
from assay.screens.forms import CurrentForm, LongText


class GraderForm(forms.Form):
    name = forms.CharField(max_length=200)
    rubric = LongText(
        rows=10,
        max_length=limits.RUBRIC_CHARACTERS,
        help_text="In plain words: what passes, and what fails. Assay adds the reply format.",
    )
    seen_version = forms.IntegerField(widget=forms.HiddenInput, required=False)


class SamplingForm(CurrentForm):
    percent = forms.FloatField(label="Live traces to grade (%)", min_value=0, max_value=100)
    daily_budget_usd = forms.FloatField(label="Daily budget ($)", min_value=0)
