"""Settings: which agent the draft tests."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from assay.core.errors import InvalidInput
from assay.sql.urls import MASK
from assay.web.forms import NotKept, Seen, cleaned
from workspaces.cases.files import read_answers
from workspaces.drafts.agent_settings import AGENT_KINDS
from workspaces.drafts.context import Context, Kind
from workspaces.models import Role
from workspaces.runtime.providers import has_model, workspace_model
from workspaces.settings.agent import agent_fingerprint, save_agent
from workspaces.settings.views.base import SettingsScreen
from workspaces.settings.views.models import provider_choices

KINDS = {
    "builtin": "Built-in: a model, with your prompt, skills and catalog",
    "http": "HTTP: your own agent, at an address",
    "recorded": "Recorded: a file of answers that were produced elsewhere",
}


def masked(names: Iterable[str]) -> str:
    return "\n".join(f"{name}: {MASK}" for name in names)


class MaskedHeaders(NotKept, forms.Textarea):
    def format_value(self, value: Any) -> str:
        lines = (value or "").splitlines()
        return masked(line.partition(":")[0] for line in lines if ":" in line)


class AgentForm(forms.Form):
    model = forms.CharField(required=False, max_length=200, help_text="Empty uses the default.")
    max_steps = forms.IntegerField(label="Most steps for one answer", required=False, initial=8)
    embedding_model = forms.CharField(
        required=False,
        max_length=200,
        help_text="Optional. Finds golden assets by meaning, and not only by their words.",
    )
    url = forms.CharField(
        label="Agent URL",
        required=False,
        widget=forms.TextInput({"placeholder": "https://agent.example.com/ask"}),
    )
    timeout = forms.FloatField(label="Time limit, in seconds", required=False, initial=120)
    headers = forms.CharField(
        label="Secret headers",
        required=False,
        widget=MaskedHeaders(
            {"rows": 3, "placeholder": "Authorization: Bearer …", "spellcheck": "false"}
        ),
        help_text="One on each line. They are stored encrypted, shown as ***, and only ever sent "
        "to this address.",
    )
    answers = forms.FileField(
        label="File of answers",
        required=False,
        help_text="CSV, XLSX, JSON or YAML, with the columns question, sql and optionally text.",
    )
    seen = Seen()

    def __init__(
        self, *posted: Any, initial: dict[str, Any], providers: Iterable[str], is_admin: bool
    ) -> None:
        super().__init__(*posted)
        self.initial = initial
        may_be_http = is_admin or initial["kind"] == "http"
        kinds = [(kind, label) for kind, label in KINDS.items() if kind != "http" or may_be_http]
        if initial["kind"] == "python":
            kinds.append(("python", f"Python: {initial['call']}, set by a local command"))
        self.fields["kind"] = forms.ChoiceField(
            label="The agent under test", choices=kinds, widget=forms.RadioSelect
        )
        self.fields["provider"] = forms.ChoiceField(
            choices=provider_choices([*providers, initial.get("provider", "")]), required=False
        )
        self.fields["url"].disabled = self.fields["headers"].disabled = not is_admin

    def clean_headers(self) -> dict[str, str] | None:
        text = self.cleaned_data["headers"]
        if self.fields["headers"].disabled or not (text or self.initial["headers"]):
            return None
        lines = [line.partition(":") for line in text.splitlines() if line.strip()]
        if not all(colon for _, colon, _ in lines):
            raise forms.ValidationError("Write each as Name: value")
        return {name.strip(): value.strip() for name, _, value in lines}


class AgentScreen(SettingsScreen):
    nav = "agent_settings"
    template = "workspaces/settings/agent.html"
    role_to_post = Role.EDITOR
    leads_on = True

    @cached_property
    def context(self) -> Context:
        return self.read_context(leaving_out=(Kind.CASE,))

    def agent_form(self) -> AgentForm:
        agent, connections = self.context.agent, self.settings.connections
        initial = {
            **agent.model_dump(),
            "headers": masked(connections.agent_headers.get(getattr(agent, "url", ""), {})),
            "seen": agent_fingerprint(self.context, connections),
        }
        return self.form(
            AgentForm, initial=initial, providers=connections.providers, is_admin=self.is_admin
        )

    def page(self) -> dict[str, Any]:
        connections = self.settings.connections
        return {
            "form": self.agent_form(),
            "has_model": has_model(self.context, connections),
            "default": self.context.models.agent or workspace_model(self.context, connections),
            "recorded": len(self.context.of_kind(Kind.ANSWER)),
        }

    def on_submit(self) -> HttpResponse:
        if self.version:
            raise InvalidInput("A saved version cannot be edited. Switch to the draft.")
        given = cleaned(self.agent_form())
        if given["kind"] == "python":
            raise InvalidInput("A Python agent is changed in its workspace file, and pushed.")
        own = AGENT_KINDS[given["kind"]].model_fields
        file = given["answers"] if given["kind"] == "recorded" else None
        save_agent(
            self.workspace,
            {name: given[name] for name in own if given.get(name) not in (None, "")},
            headers=given["headers"],
            answers=read_answers(file.name, file.read()) if file else None,
            seen=given["seen"],
            by=self.user,
        )
        return self.saved("Saved to the draft.")
