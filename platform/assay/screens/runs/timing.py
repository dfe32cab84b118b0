"""When the suite runs by itself, and what day its tests take it to be."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay.clock import Clock
from assay.errors import InvalidInput
from assay.screens.forms import Seen, cleaned
from assay.screens.schedules import ScheduledScreen
from assay.values import validated
from workspaces.context.context import Kind
from workspaces.context.editing import edit_items


class ClockForm(forms.Form):
    today = forms.DateField(
        required=False,
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        help_text="The agent is told it, and CURRENT_DATE and now() give it in every test query. "
        "Empty follows the calendar.",
    )
    time_zone = forms.CharField(required=False, help_text="Such as Europe/Berlin.")
    seen = Seen()


class Timing(ScheduledScreen):
    title = "Tests"
    nav = "runs"
    template = "screens/runs/timing.html"
    schedule_kind = "scheduled_run"

    def clock_form(self) -> ClockForm:
        context = self.read_context()
        initial = dict(context.clock) | {"seen": context.digests.get(Kind.CLOCK, "")}
        return self.form(ClockForm, "clock", initial=initial)

    def page(self) -> dict[str, Any]:
        return {**self.schedule_part(), "form": self.clock_form()}

    def on_clock(self) -> HttpResponse:
        if self.version:
            raise InvalidInput("A saved version cannot be edited. Switch to the draft.")
        given = cleaned(self.clock_form())
        seen = {Kind.CLOCK.value: given.pop("seen")}
        clock = validated(Clock, given, what="The tests' date").as_json()
        edit_items(self.workspace, {Kind.CLOCK.value: clock or None}, seen=seen, by=self.user)
        return self.go(self.request.get_full_path(), "Saved to the draft.")
