"""A person's own password and API tokens."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone

from assay.web.forms import cleaned
from assay.web.screen import Screen
from workspaces.accounts.access import visible_workspaces
from workspaces.accounts.passwords import change_own_password
from workspaces.accounts.tokens import (
    issue_token,
    revoke_token,
    services_looked_after,
    visible_tokens,
)
from workspaces.models import Token, Workspace

LIFETIMES = [(7, "In 7 days"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year")]


class OwnPasswordForm(PasswordChangeForm):
    def __init__(self, *posted: Any, user: Any) -> None:
        super().__init__(user, *posted)
        self.fields["new_password1"].help_text = "At least 8 characters, and not a common one."
        self.fields["new_password2"].help_text = ""


class ChangePassword(Screen):
    title = "Change password"
    template = "workspaces/accounts/password.html"

    def page(self) -> dict[str, Any]:
        return {"form": self.form(OwnPasswordForm, user=self.user)}

    def on_submit(self) -> HttpResponse | None:
        form = self.form(OwnPasswordForm, user=self.user)
        if not form.is_valid():
            return None
        change_own_password(self.user, form.cleaned_data["new_password1"])
        update_session_auth_hash(self.request, self.user)
        return self.go(reverse("admin:index"), "Your password is changed.")


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as a CI job.")
    scope = forms.ChoiceField(
        label="It may do", choices=Token.Scope, initial=Token.Scope.FULL, widget=forms.RadioSelect
    )
    days = forms.TypedChoiceField(
        label="Expires", choices=[*LIFETIMES, (0, "Never")], coerce=int, initial=90
    )

    def __init__(
        self, *posted: Any, workspaces: QuerySet[Workspace], services: QuerySet[User]
    ) -> None:
        super().__init__(*posted)
        self.fields["account"] = forms.ModelChoiceField(
            services, to_field_name="username", required=False, empty_label="My own"
        )
        self.fields["workspace"] = forms.ModelChoiceField(
            workspaces,
            to_field_name="name",
            required=False,
            empty_label="All that the account may see",
        )


class ChosenToken(forms.Form):
    token = forms.IntegerField()


class Tokens(Screen):
    title = "API tokens"
    template = "workspaces/accounts/tokens.html"
    fragment = "workspaces/accounts/token_list.html"
    secret = ""  # Of the token just made. It is in this one response, and nowhere else.

    def token_form(self) -> TokenForm:
        services = User.objects.filter(pk__in=services_looked_after(self.user))
        return self.form(
            TokenForm, "create", workspaces=visible_workspaces(self.user), services=services
        )

    def page(self) -> dict[str, Any]:
        return {"page": self.paginate(visible_tokens(self.user)), "form": self.token_form()}

    def on_create(self) -> None:
        given = cleaned(self.token_form())
        _, self.secret = issue_token(
            given["account"] or self.user,
            name=given["name"],
            scope=given["scope"],
            workspace=given["workspace"],
            expires_at=timezone.now() + timedelta(days=given["days"]) if given["days"] else None,
            by=self.user,
        )
        self.action, self._forms = "", {}  # The form starts afresh.

    def on_revoke(self) -> HttpResponse:
        chosen = cleaned(ChosenToken(self.request.POST))["token"]
        token = get_object_or_404(visible_tokens(self.user), pk=chosen)
        revoke_token(token, by=self.user)
        return self.go(self.request.get_full_path(), f"Revoked '{token}'.")
