"""The pages for someone who is not logged in."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth import login
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.generic import FormView

from assay.core.errors import AssayError
from assay.web.forms import Secret
from workspaces.accounts.passwords import make_first_account, needs_first_account, opens_setup


class LogInForm(AdminAuthenticationForm):
    error_messages = {
        **AdminAuthenticationForm.error_messages,
        "invalid_login": "That username and password do not match an account.",
    }


class LogIn(LoginView):
    template_name = "web/sign_in/login.html"
    authentication_form = LogInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            **kwargs,
            is_new_install=needs_first_account(),
            has_oidc=bool(settings.ASSAY_OIDC_ISSUER),
        )


class FirstAccountForm(forms.Form):
    username = forms.CharField(max_length=150, initial="admin")
    password = Secret(help_text="At least 8 characters.", strip=False)
    again = Secret(label="Password again", strip=False)

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.cleaned_data.get("password"):
            raise forms.ValidationError("The two passwords differ.")


@method_decorator(never_cache, name="dispatch")
class FirstAccount(FormView):  # type: ignore[type-arg]
    template_name = "web/sign_in/first_account.html"
    form_class = FirstAccountForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self.key = request.GET.get("key", "")
        if not opens_setup(self.key):
            return redirect("admin:login")
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: FirstAccountForm) -> HttpResponse:
        given = form.cleaned_data
        try:
            user = make_first_account(given["username"], given["password"], key=self.key)
        except AssayError as error:
            form.add_error(None, error.message)
            return self.form_invalid(form)
        login(self.request, user, backend="django.contrib.auth.backends.ModelBackend")
        return redirect("admin:index")
