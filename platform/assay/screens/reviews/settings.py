"""When reviews run, what they may spend and do, and whom they tell."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse

from assay.screens.forms import CurrentForm, Switch, cleaned
from assay.screens.schedules import ScheduledScreen
from assay.values import validated
from feedback.reviews.policy import Policy, read_policy, set_policy
from feedback.reviews.starting import KIND
from workspaces.settings.store import read_connections


class PolicyForm(CurrentForm):
    max_cost_usd = forms.FloatField(label="Cost cap (US$)", help_text="0 calls no model.")
    max_unpriced_calls = forms.IntegerField(
        label="Cap on calls", help_text="Where the price is unknown."
    )
    problems = forms.IntegerField(label="Problems to work on", help_text="The widest first.")
    rounds = forms.IntegerField(label="Edits to try", help_text="For each problem.")
    early_after = forms.IntegerField(
        label="Start early after this many badly rated answers",
        help_text="At most once an hour. 0 never starts one early.",
    )
    accept_automatically = Switch(
        label="Let recommended proposals into the draft automatically",
        help_text="Only those with no caution. Saving and deploying still take a person.",
    )
    notify_webhook = Switch(label="Tell the workspace's webhook")
    emails = forms.CharField(label="Email", help_text="Addresses, with commas.", required=False)

    def clean_emails(self) -> list[str]:
        return str(self.cleaned_data["emails"]).replace(",", " ").split()


class ReviewSettings(ScheduledScreen):
    title = "Settings of reviews"
    nav = "reviews"
    template = "screens/reviews/settings.html"
    schedule_kind = KIND

    def page(self) -> dict[str, Any]:
        return {
            **self.schedule_part(),
            "form": self._form(),
            "has_webhook": read_connections(self.workspace).webhook is not None,
            "sends_email": settings.ASSAY_SENDS_EMAIL,
        }

    def on_submit(self) -> HttpResponse:
        policy = validated(Policy, cleaned(self._form()), what="The settings")
        set_policy(self.workspace, policy, by=self.user)
        return self.go(self.request.get_full_path(), "The settings are saved.")

    def _form(self) -> PolicyForm:
        policy = read_policy(self.workspace)
        return self.form(PolicyForm, initial={**dict(policy), "emails": ", ".join(policy.emails)})
