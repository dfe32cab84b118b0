"""The admin's lists of workspaces, versions and jobs."""

from typing import cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet, Value
from django.http import HttpRequest

from assay.web.admin import ReadOnlyAdmin, WorkspaceFilter
from assay.web.screen import workspace_url
from assay.web.site import site
from assay.web.tags import badge
from workspaces.accounts.access import visible_workspaces
from workspaces.jobs.queue import stop_job
from workspaces.models import Job, Version, Workspace


@admin.register(Workspace, site=site)
class WorkspaceAdmin(ReadOnlyAdmin):
    title = "Workspaces"
    icon = "workspaces"
    list_display = ["name", "organization", "created_at"]
    list_filter = [("organization", admin.RelatedOnlyFieldListFilter), "created_at"]
    search_fields = ["name", "organization__name"]
    search_help_text = "Search names and organizations"
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        return visible_workspaces(cast(User, request.user))

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup == "organization__id__exact" or super().lookup_allowed(lookup, value, request)

    def screen_url(self, row: Workspace) -> str:
        return workspace_url(row, "overview")


@admin.register(Version, site=site)
class VersionAdmin(ReadOnlyAdmin):
    title = "Versions"
    icon = "layers"
    list_display = ["__str__", "workspace", "checks_badge", "note", "saved_by", "saved_at"]
    list_filter = [WorkspaceFilter, "checks", "saved_at"]
    list_select_related = ["workspace"]
    name_parts = [Value("v"), "number"]
    search_fields = ["shown_name", "workspace__name", "note", "saved_by"]
    search_help_text = "Search versions, workspaces, notes and people"

    def screen_url(self, row: Version) -> str:
        return workspace_url(row.workspace, "version", row.number)

    @admin.display(description="checks on save", ordering="checks")
    def checks_badge(self, row: Version) -> str:
        return badge(row.checks)


@admin.register(Job, site=site)
class JobAdmin(ReadOnlyAdmin):
    title = "Jobs"
    icon = "pending_actions"
    list_display = ["name", "workspace", "status_badge", "problem", "started_by", "created_at"]
    list_filter = [WorkspaceFilter, "kind", "status", "created_at"]
    list_select_related = ["workspace"]
    name_parts = ["kind", Value(" "), "pk"]
    search_fields = ["shown_name", "workspace__name", "started_by"]
    search_help_text = "Search jobs, workspaces and people"
    actions = ["stop"]

    # A job of the first kinds has a screen of its own; the others' work shows on a list.
    OWN_SCREENS = {"blame", "replay", "review"}
    LISTS = {"audit": "audit", "builder": "proposals", "grading": "graders", "trial": "proposals"}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return super().get_queryset(request).defer("arguments", "result")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return lookup == "kind" or super().lookup_allowed(lookup, value, request)

    def screen_url(self, row: Job) -> str:
        if row.kind in self.OWN_SCREENS:
            return workspace_url(row.workspace, row.kind, row.pk)
        return workspace_url(row.workspace, self.LISTS.get(row.kind, "runs"))

    @admin.display(description="job", ordering="pk")
    def name(self, row: Job) -> str:
        return str(row).replace("_", " ")

    @admin.display(description="status", ordering="status")
    def status_badge(self, row: Job) -> str:
        return badge(row.status)

    @admin.action(description="Stop the ticked jobs", permissions=["editor"])
    def stop(self, request: HttpRequest, rows: QuerySet[Job]) -> None:
        self.apply(request, rows.filter(status__in=Job.OPEN), stop_job, "is stopped")
