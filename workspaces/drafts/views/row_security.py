"""The row-security rules, their check, and what an end user sees under them."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.core.errors import AssayError, NotFound
from assay.sql.row_security import Rule
from assay.web.forms import PreviewAsForm, cleaned
from evals.row_security import check_row_security, count_visible_rows
from workspaces.drafts.context import Kind, rules_of
from workspaces.drafts.diff import Change
from workspaces.drafts.edits import edit_items, find_rule, rule_changes, rule_digest, save_rule
from workspaces.drafts.forms import AppliedByForm, PublicTablesForm, RuleForm
from workspaces.drafts.views.base import ContextScreen
from workspaces.models import Role
from workspaces.settings.services import (
    PUBLIC_TABLES,
    add_public_table,
    fingerprint_of,
    save_public_tables,
)
from workspaces.settings.store import read_settings

CHECK = "workspaces/drafts/parts/check.html"
# The check queries the warehouse for each end user, so past this many it waits to be asked.
END_USERS_CHECKED_UNASKED = 20


class RowSecurity(ContextScreen):
    title = "Row security"
    nav = "row_security"
    template = "workspaces/drafts/row_security.html"
    reading_actions = ("check", "preview", "public_tables", "make_public")

    def applied_by_form(self) -> AppliedByForm:
        initial = {
            "applied_by": "agent" if self.context.agent_filters_rows else "assay",
            "seen": self.seen([Kind.ROW_SECURITY_BY]),
        }
        return self.form(AppliedByForm, initial=initial)

    def public_tables_form(self) -> PublicTablesForm:
        settings = read_settings(self.workspace)
        initial = {
            "patterns": "\n".join(settings.connections.public_tables),
            "seen": fingerprint_of(settings, PUBLIC_TABLES),
        }
        return self.form(PublicTablesForm, "public_tables", initial=initial, auto_id="public_%s")

    def page(self) -> dict[str, Any]:
        users = self.end_user_names
        initial = {"as_user": users[0] if users else ""}
        return {
            "page": self.paginate([(rule, rule_digest(rule)) for rule in rules_of(self.context)]),
            "form": self.applied_by_form(),
            "public_form": self.public_tables_form(),
            "preview": PreviewAsForm(workspace=self.workspace, initial=initial),
            "checks_unasked": len(users) <= END_USERS_CHECKED_UNASKED,
        }

    def on_submit(self) -> HttpResponse | None:
        def edit(typed: dict[str, Any]) -> list[Change]:
            items = {
                Kind.ROW_SECURITY_BY.value: "agent" if typed["applied_by"] == "agent" else None
            }
            return edit_items(self.workspace, items, seen=typed["seen"], by=self.user)

        return self.save(self.applied_by_form(), edit, self.url("row_security"))

    def on_remove(self) -> HttpResponse:
        digest = self.request.POST.get("rule", "")
        changes = save_rule(self.workspace, None, replacing=digest, by=self.user)
        return self.saved(changes, self.url("row_security"))

    def on_add_rule(self) -> HttpResponse:
        rule = Rule(**cleaned(self.form(RuleForm, "add_rule")))
        return self.saved(save_rule(self.workspace, rule, by=self.user), self.url("row_security"))

    def on_make_public(self) -> HttpResponse:
        label = self.request.POST.get("table", "")
        add_public_table(self.workspace, label, by=self.user)
        return self.go(self.url("row_security"), f"Every end user can now read {label}.")

    def on_public_tables(self) -> HttpResponse:
        save_public_tables(self.workspace, **cleaned(self.public_tables_form()), by=self.user)
        return self.go(self.url("row_security"), "Saved the public tables.")

    def on_check(self) -> HttpResponse:
        context = self.read_context(leaving_out=(Kind.ANSWER,))
        try:
            check = check_row_security(self.workspace, context, by=self.user)
        except AssayError as error:
            check, self.error = None, error.message
        return self.render_part(CHECK, {"check": check, "offers": True})

    def on_preview(self) -> HttpResponse:
        name = self.request.POST.get("as_user", "")
        try:
            visible = count_visible_rows(self.workspace, self.context, as_user=name, by=self.user)
        except AssayError as error:
            visible, self.error = None, error.message
        values = {"visible": visible, "as_user": name}
        return self.render_part("workspaces/drafts/parts/visible_rows.html", values)


class RuleScreen(ContextScreen):
    nav = "row_security"
    template = "workspaces/drafts/rule.html"
    fragment = CHECK
    role_to_see = Role.EDITOR
    check: dict[str, Any] | None = None

    @cached_property
    def digest(self) -> str:
        return self.request.GET.get("rule", "")

    @cached_property
    def rule(self) -> Rule | None:
        return find_rule(self.context, self.digest)

    def rule_form(self) -> RuleForm:
        initial = self.rule.as_json() if self.rule else {"table": self.request.GET.get("table", "")}
        return self.form(RuleForm, "submit", "check", initial=initial)

    def page(self) -> dict[str, Any]:
        if self.version or (self.digest and not (self.rule or self.action)):
            raise NotFound("The draft has no such rule.")
        title = "Edit rule" if self.digest else "Add rule"
        return {"title": title, "form": self.rule_form(), "check": self.check}

    def on_submit(self) -> HttpResponse | None:
        if not (form := self.rule_form()).is_valid():
            return None
        changes = save_rule(self.workspace, form.rule(), replacing=self.digest, by=self.user)
        return self.saved(changes, self.url("row_security"))

    def on_check(self) -> None:
        if (form := self.rule_form()).is_valid():
            changes = rule_changes(self.context, form.rule(), replacing=self.digest)
            unsaved = self.read_context(leaving_out=(Kind.ANSWER,)).changed(changes)
            self.check = check_row_security(self.workspace, unsaved, by=self.user)
