"""What a blame would cost, and the button that starts it."""

from typing import Any

from django import forms
from django.http import HttpResponse

from assay import limits
from assay.errors import AssayError
from assay.screens.base import WorkspaceScreen
from assay.screens.forms import cleaned
from evals.blame import blaming
from evals.blame.values import BlameOptions
from workspaces.jobs.queue import enqueue_job
from workspaces.models import Role

EARLIER_LISTED = 10


class ScopeForm(forms.Form):
    since = forms.TypedChoiceField(label="It passed in", coerce=int)
    attempts = forms.IntegerField(label="Attempts", min_value=1, max_value=limits.ATTEMPTS)

    def __init__(self, *data: Any, versions: list[int]) -> None:
        super().__init__(*data)
        self.fields["since"].choices = [(n, f"v{n}") for n in versions]  # type: ignore[attr-defined]


class CapForm(forms.Form):
    max_cost_usd = forms.FloatField(label="Stop at (US$)", required=False)


class NewBlame(WorkspaceScreen):
    """The address holds the scope: `case`, `user`, `since` and `attempts`, each optional."""

    title = "Why did this break?"
    nav = "runs"
    template = "screens/blame/new.html"
    role_to_see = Role.EDITOR

    def page(self) -> dict[str, Any]:
        key, scope = self.request.GET.get("case", ""), self._scope()
        page = {
            "key": key,
            "asker": self.request.GET.get("user", ""),
            "has_versions": self.workspace.versions.exists(),
            "scope": scope,
            "cap": self.form(CapForm),
            "found": blaming.latest_blame(self.workspace, key) if key else None,
            "earlier": blaming.list_blames(self.workspace).defer("result")[:EARLIER_LISTED],
        }
        try:
            if page["has_versions"]:
                options = self._options(scope)
                page["estimate"] = blaming.estimate_blame(self.workspace, options, by=self.user)
        except AssayError as error:
            self.error = error.message
        return page

    def on_submit(self) -> HttpResponse:
        options = self._options(self._scope()).but(**cleaned(self.form(CapForm)))
        job = enqueue_job(blaming.start_blame(self.workspace, options, by=self.user))
        return self.go(self.url("blame", job.pk, v=None))

    def _scope(self) -> ScopeForm:
        query = self.request.GET
        since = query.get("since") or blaming.usual_version(self.workspace, query.get("case", ""))
        versions = list(self.workspace.versions.values_list("number", flat=True))
        return ScopeForm({"since": since, "attempts": query.get("attempts", 1)}, versions=versions)

    def _options(self, scope: ScopeForm) -> BlameOptions:
        keys, users = (list(filter(None, self.request.GET.getlist(n))) for n in ("case", "user"))
        return BlameOptions(**cleaned(scope), keys=keys, users=users)
