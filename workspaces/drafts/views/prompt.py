"""The prompt and the skills: what the agent is told."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.core.errors import NotFound
from workspaces.drafts.context import Kind
from workspaces.drafts.diff import Change
from workspaces.drafts.edits import edit_items, save_named
from workspaces.drafts.forms import PromptForm, SkillForm
from workspaces.drafts.views.base import ContextScreen


class PromptScreen(ContextScreen):
    title = "Prompt"
    nav = "prompt"
    template = "workspaces/drafts/prompt.html"

    def prompt_form(self) -> PromptForm:
        initial = {"prompt": self.context.prompt, "seen": self.seen([Kind.PROMPT])}
        return self.form(PromptForm, initial=initial)

    def page(self) -> dict[str, Any]:
        return {"form": self.prompt_form()}

    def on_submit(self) -> HttpResponse | None:
        def edit(typed: dict[str, Any]) -> list[Change]:
            items = {Kind.PROMPT.value: typed["prompt"] or None}
            return edit_items(self.workspace, items, seen=typed["seen"], by=self.user)

        return self.save(self.prompt_form(), edit, self.url("prompt"))


class SkillList(ContextScreen):
    title = "Skills"
    nav = "skills"
    template = "workspaces/drafts/skills.html"

    def page(self) -> dict[str, Any]:
        search = self.request.GET.get("q", "").strip()
        skills = self.context.skills.items()
        found = [each for each in skills if search.casefold() in "\n".join(each).casefold()]
        return {"search": search, "page": self.paginate(found)}


class SkillScreen(ContextScreen):
    nav = "skills"
    template = "workspaces/drafts/skill.html"

    @cached_property
    def name(self) -> str:
        return self.request.GET.get("name", "")

    def skill_form(self) -> SkillForm:
        initial = {
            "name": self.name,
            "text": self.context.skills.get(self.name, ""),
            "seen": self.seen([Kind.SKILL.named(self.name)]),
        }
        return self.form(SkillForm, "submit", "remove", initial=initial)

    def page(self) -> dict[str, Any]:
        is_new = not self.name and self.edits_draft
        # Text posted for a skill that has since been removed is still shown.
        if not (is_new or self.action or self.name in self.context.skills):
            raise NotFound(f"There is no skill named '{self.name}'.")
        return {"title": self.name or "Add skill", "form": self.skill_form()}

    def on_submit(self) -> HttpResponse | None:
        def edit(typed: dict[str, Any]) -> list[Change]:
            return save_named(
                self.workspace,
                Kind.SKILL,
                typed["name"],
                typed["text"],
                was=self.name,
                seen=typed["seen"],
                by=self.user,
            )

        return self.save(self.skill_form(), edit, self.url("skills"))

    def on_remove(self) -> HttpResponse | None:
        def edit(typed: dict[str, Any]) -> list[Change]:
            items = {Kind.SKILL.named(self.name): None}
            return edit_items(self.workspace, items, seen=typed["seen"], by=self.user)

        form = self.skill_form()
        form.fields["name"].required = form.fields["text"].required = False
        return self.save(form, edit, self.url("skills"))
