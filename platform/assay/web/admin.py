"""The base of the admin's lists, which span all the workspaces that a person may see."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from django.contrib import admin, messages
from django.contrib.admin.templatetags.admin_list import result_headers, results
from django.contrib.admin.views.main import PAGE_VAR, SEARCH_VAR, ChangeList
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest
from django.db.models import Model, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from assay.core.errors import AssayError
from assay.web.screen import CONTENT_SECURITY_POLICY, PAGE_SIZE
from workspaces.accounts.access import visible_workspaces
from workspaces.models import Role

M = TypeVar("M", bound=Model)


def _visible(request: HttpRequest, role: Role = Role.VIEWER) -> dict[int, str]:
    """The names of workspaces by id, read once, since Django asks several times for one page."""
    read: dict[Role, dict[int, str]] = vars(request).setdefault("visible_workspaces", {})
    if role not in read:
        visible = visible_workspaces(cast(User, request.user), role)
        read[role] = dict(visible.values_list("pk", "name"))
    return read[role]


class WorkspaceFilter(admin.SimpleListFilter):
    """Django's own filter for a relation would name every organization's workspaces."""

    title = parameter_name = "workspace"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        self.path = model_admin.workspace_path
        return [(name, name) for name in _visible(request).values()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**{f"{self.path}__name": self.value()}) if self.value() else queryset


class _ScreenLinks(ChangeList):
    def url_for_result(self, result: Model) -> str:
        return cast(ReadOnlyAdmin, self.model_admin).screen_url(result)


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """A list whose rows link to the screens. It has no forms: every change is a service's."""

    title = ""
    icon = ""
    workspace_path = "workspace"  # From the model to its workspace.
    # The fields and texts of a row's name, as in "Run 12". A search knows it as `shown_name`.
    name_parts: Sequence[str | Value] = ()
    change_list_template = "web/admin_list.html"
    list_per_page = list_max_show_all = PAGE_SIZE
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False
    preserve_filters = False
    ordering = ["-pk"]

    def screen_url(self, row: Any) -> str:
        raise NotImplementedError

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        visible = list(_visible(request))
        rows = super().get_queryset(request).filter(**{f"{self.workspace_path}__in": visible})
        if self.name_parts:
            rows = rows.alias(shown_name=Concat(*self.name_parts, output_field=TextField()))
        return rows

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django allows any column, which would let a viewer guess at one that is not shown.
        parameters = [getattr(each, "parameter_name", None) for each in self.list_filter]
        field, _, test = lookup.rpartition("__")
        return lookup in parameters or (
            field in self.list_filter and test in ("exact", "isnull", "gte", "lt")
        )

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_editor_permission(self, request: HttpRequest) -> bool:
        """Whether to offer an action. Its service checks the role in each row's workspace."""
        return bool(_visible(request, Role.EDITOR))

    def apply(
        self, request: HttpRequest, rows: QuerySet[M], service: Callable[..., object], done: str
    ) -> None:
        """Calls a service on each ticked row, and says how each fared."""
        if not rows:
            self.message_user(request, "None of those is under way.", messages.WARNING)
        for row in rows:
            try:
                service(row, by=request.user)
                self.message_user(request, f"{row} {done}.", messages.SUCCESS)
            except AssayError as error:
                self.message_user(request, f"{row}: {error.message}", messages.ERROR)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return _ScreenLinks

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if any("\x00" in value for _, values in request.GET.lists() for value in values):
            raise BadRequest
        response = super().changelist_view(request, extra_context)
        if isinstance(response, TemplateResponse) and response.context_data:
            response.context_data |= self._page(request, response.context_data["cl"])
        response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        return response

    def _page(self, request: HttpRequest, rows: ChangeList) -> dict[str, Any]:
        return {
            "title": self.title,
            "headers": list(result_headers(rows)),
            "rows": list(results(rows)),
            "page": rows.paginator.get_page(rows.page_num),
            "filters": [(each.title, list(each.choices(rows))) for each in rows.filter_specs],
            "kept": {k: v for k, v in request.GET.items() if k not in (SEARCH_VAR, PAGE_VAR)},
            "buttons": self.get_action_choices(request, []),
        }
