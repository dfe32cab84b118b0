"""The context's exit validators."""

from typing import Any

from django.http import Http404, HttpResponseBase
from jsonschema import Draft202012Validator

from assay.agents.settings import AgentSettings
from assay.agents.validation import BUILTIN_STEPS, ExitValidator
from assay.web.forms import cleaned
from assay.web.screen import WorkspaceScreen
from feedback.graders.services import active_graders
from workspaces.accounts.access import Forbidden
from workspaces.drafts.context import Kind
from workspaces.drafts.edits import edit_items, save_named
from workspaces.drafts.forms import ValidatorForm


def caution_about(validator: ExitValidator, *, agent: AgentSettings) -> str:
    schema = validator.json_schema
    if schema is not None and not schema.keys() & Draft202012Validator.VALIDATORS.keys():
        return "The schema has no keyword that checks anything, so every output passes."
    if agent.validated_steps and validator.step not in agent.validated_steps:
        result = "gives no answer" if validator.blocking else "is never graded by this"
        steps = ", ".join(agent.validated_steps)
        return f"The built-in agent is checked only at {steps}, so it {result}."
    if validator.blocking and validator.step not in BUILTIN_STEPS:
        return "No answer is given unless your agent's reply lists this step, with its output."
    return ""


class Validators(WorkspaceScreen):
    title = "Validators"
    nav = "validators"
    template = "workspaces/drafts/validators.html"

    def page(self) -> dict[str, Any]:
        context = self.read_context()
        return {
            "validators": [
                (name, validator, caution_about(validator, agent=context.agent))
                for name, validator in context.validators.items()
            ]
        }


class ValidatorScreen(WorkspaceScreen):
    title = "Validator"
    nav = "validators"
    template = "workspaces/drafts/validator.html"

    def check_access(self) -> None:
        super().check_access()
        if self.action and not self.edits_draft:
            raise Forbidden("A saved version cannot be changed.")
        self.name = self.request.GET.get("name", "")

    @property
    def validator_form(self) -> ValidatorForm:
        return self.form(ValidatorForm, initial={} if self.action else self._initial())

    def _initial(self) -> dict[str, Any]:
        if not self.name:
            chosen = self.request.GET.get("grader")
            grader = next((g for g in active_graders(self.workspace) if str(g.pk) == chosen), None)
            return {"name": grader.name, "rubric": grader.rubric.text} if grader else {}
        context = self.read_context()
        if self.name not in context.validators:
            raise Http404
        seen = context.digests[Kind.VALIDATOR.named(self.name)]
        return {
            **ValidatorForm.values_of(context.validators[self.name]),
            "name": self.name,
            "seen": seen,
        }

    @property
    def seen(self) -> dict[str, str]:
        return {Kind.VALIDATOR.named(self.name): self.request.POST.get("seen", "")}

    def page(self) -> dict[str, Any]:
        graders = [] if self.name else active_graders(self.workspace)
        return {"form": self.validator_form, "steps": BUILTIN_STEPS, "graders": graders}

    def on_submit(self) -> HttpResponseBase:
        form = self.validator_form
        name, content = cleaned(form)["name"], form.validator().as_json()
        save_named(
            self.workspace,
            Kind.VALIDATOR,
            name,
            content,
            was=self.name,
            seen=self.seen,
            by=self.user,
        )
        return self.go(self.url("validators"), "Saved to the draft.")

    def on_remove(self) -> HttpResponseBase:
        edit_items(self.workspace, dict.fromkeys(self.seen), seen=self.seen, by=self.user)
        return self.go(self.url("validators"), "Removed from the draft.")
