"""The context's exit validators."""

from typing import Any

from django.http import Http404, HttpResponseBase

from assay.agents.validation import BUILTIN_STEPS
from assay.screens.base import WorkspaceScreen
from assay.screens.forms import cleaned
from assay.screens.validators.cautions import caution_about
from assay.screens.validators.forms import ValidatorForm
from feedback.graders.rubrics import active_graders
from workspaces.context.context import Kind
from workspaces.context.editing import edit_items, save_named
from workspaces.people.access import Forbidden


class Validators(WorkspaceScreen):
    title = "Validators"
    nav = "validators"
    template = "screens/validators/validators.html"

    def page(self) -> dict[str, Any]:
        context = self.read_context()
        return {
            "validators": [
                (name, validator, caution_about(validator, agent_kind=context.agent.kind))
                for name, validator in context.validators.items()
            ]
        }


class ValidatorScreen(WorkspaceScreen):
    title = "Validator"
    nav = "validators"
    template = "screens/validators/validator.html"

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
