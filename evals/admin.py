"""The admin's lists of runs and deployments."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet, Value
from django.http import HttpRequest

from assay.core.verdicts import NOT_PASSED
from assay.web.admin import ReadOnlyAdmin, WorkspaceFilter
from assay.web.screen import workspace_url
from assay.web.site import site
from assay.web.tags import badge, state_label
from evals.execution.services import stop_run
from evals.models import Deployment, Run


class ResultFilter(admin.SimpleListFilter):
    """Keeps the runs in which some result has the chosen outcome."""

    title = "with a result"
    parameter_name = "result"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(outcome.value, state_label(outcome)) for outcome in NOT_PASSED]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        if not (outcome := self.value()):
            return queryset
        return (
            queryset.filter(**{f"{outcome}__gt": 0}) if outcome in NOT_PASSED else queryset.none()
        )


@admin.register(Run, site=site)
class RunAdmin(ReadOnlyAdmin):
    title = "Runs"
    icon = "checklist"
    list_display = ["__str__", "workspace", "cause", "state", "passes", "started_by", "started_at"]
    list_filter = [WorkspaceFilter, "trigger", "status", ResultFilter, "started_at"]
    list_select_related = ["workspace", "version", "environment"]
    name_parts = [Value("Run "), "pk"]
    search_fields = ["shown_name", "workspace__name", "commit", "started_by"]
    search_help_text = "Search runs, workspaces, commits and people"
    actions = ["stop"]

    def screen_url(self, row: Run) -> str:
        return workspace_url(row.workspace, "run", row.pk)

    @admin.display(description="trigger", ordering="trigger")
    def cause(self, row: Run) -> str:
        return row.trigger_label

    @admin.display(description="outcome")
    def state(self, row: Run) -> str:
        return badge(row.outcome if row.status == Run.Status.FINISHED else row.status)

    @admin.display(description="passed")
    def passes(self, row: Run) -> str:
        return f"{row.passed:,} of {row.total:,}"

    @admin.action(description="Stop the ticked runs", permissions=["editor"])
    def stop(self, request: HttpRequest, rows: QuerySet[Run]) -> None:
        self.apply(request, rows.filter(status=Run.Status.RUNNING), stop_run, "is stopped")


@admin.register(Deployment, site=site)
class DeploymentAdmin(ReadOnlyAdmin):
    title = "Deployments"
    icon = "rocket_launch"
    workspace_path = "environment__workspace"
    list_display = ["__str__", "workspace", "state", "detail", "requested_by", "requested_at"]
    list_filter = [WorkspaceFilter, "status", "is_rollback", "requested_at"]
    list_select_related = ["environment__workspace", "version"]
    name_parts = [Value("v"), "version__number", Value(" to "), "environment__name"]
    search_fields = ["shown_name", "environment__workspace__name", "requested_by"]
    search_help_text = "Search versions, environments, workspaces and people"

    def screen_url(self, row: Deployment) -> str:
        return workspace_url(row.environment.workspace, "environments")

    @admin.display(ordering="environment__workspace__name")
    def workspace(self, row: Deployment) -> str:
        return row.environment.workspace.name

    @admin.display(description="status", ordering="status")
    def state(self, row: Deployment) -> str:
        return badge(row.status)
