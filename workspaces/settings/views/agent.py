"""Settings: which agent the draft tests."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from assay.agents.kinds import AGENT_KINDS, agent_kind
from assay.agents.settings import AgentSettings
from assay.core.errors import InvalidInput
from assay.sql.engines.urls import MASK
from assay.web.forms import NotKept, Seen, cleaned
from workspaces.cases.files import read_answers
from workspaces.drafts.context import Context, Kind
from workspaces.models import Role
from workspaces.runtime.providers import has_model, workspace_model
from workspaces.settings.agent import agent_fingerprint, save_agent
from workspaces.settings.views.base import SettingsScreen
from workspaces.settings.views.models import provider_choices


def masked(names: Iterable[str]) -> str:
    return "\n".join(f"{name}: {MASK}" for name in names)


class MaskedHeaders(NotKept, forms.Textarea):
    def format_value(self, value: Any) -> str:
        lines = (value or "").splitlines()
        return masked(line.partition(":")[0] for line in lines if ":" in line)


class KindSelect(forms.RadioSelect):
    """Marks each kind with the part of the form that it uses, so that the rest can be hidden."""

    def create_option(self, name: str, value: Any, *rest: Any, **more: Any) -> dict[str, Any]:
        option, kind = super().create_option(name, value, *rest, **more), AGENT_KINDS[value]
        uses = {
            "answers": kind.replays_answers,
            "address": kind.takes_headers,
            "model": not kind.reads_data_itself,
        }
        option["attrs"]["data-part"] = next((part for part in uses if uses[part]), "")
        return option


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
        self,
        *posted: Any,
        initial: dict[str, Any],
        agent: AgentSettings,
        providers: Iterable[str],
        is_admin: bool,
    ) -> None:
        super().__init__(*posted)
        self.initial = initial
        kinds = [
            (name, kind.label)
            for name, kind in AGENT_KINDS.items()
            if self.can_edit(kind) and (is_admin or name == agent.kind or not kind.admin_settings)
        ]
        if not self.can_edit(type(agent)):
            source = "a local command" if agent.is_local_only else "a workspace file"
            kinds.append(
                (agent.kind, f"{agent.kind.title()}: {agent.display_name}, set by {source}")
            )
        self.fields["kind"] = forms.ChoiceField(
            label="The agent under test", choices=kinds, widget=KindSelect
        )
        self.fields["provider"] = forms.ChoiceField(
            choices=provider_choices([*providers, initial.get("provider", "")]), required=False
        )
        self.fields["url"].disabled = self.fields["headers"].disabled = not is_admin

    @classmethod
    def can_edit(cls, kind: type[AgentSettings]) -> bool:
        required = {name for name, field in kind.model_fields.items() if field.is_required()}
        return not kind.is_local_only and required <= {"kind", *cls.base_fields}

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
            "headers": masked(connections.agent_headers.get(agent.address, {})),
            "seen": agent_fingerprint(self.context, connections),
        }
        return self.form(
            AgentForm,
            initial=initial,
            agent=agent,
            providers=connections.providers,
            is_admin=self.is_admin,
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
        kind, current = agent_kind(given["kind"]), self.context.agent
        if not AgentForm.can_edit(kind):
            name = given["kind"].title()
            raise InvalidInput(f"A {name} agent is changed in its workspace file, and pushed.")
        if isinstance(current, kind):
            given = current.as_json() | given  # Keeps the settings that the form has no field for.
        file = given["answers"] if kind.replays_answers else None
        save_agent(
            self.workspace,
            {name: given[name] for name in kind.model_fields if given.get(name) not in (None, "")},
            headers=given["headers"],
            answers=read_answers(file.name, file.read()) if file else None,
            seen=given["seen"],
            by=self.user,
        )
        return self.saved("Saved to the draft.")
