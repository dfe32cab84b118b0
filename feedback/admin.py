"""The admin's lists of feedback and proposals."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator

from assay.web.admin import ReadOnlyAdmin, WorkspaceFilter
from assay.web.screen import workspace_url
from assay.web.site import site
from assay.web.tags import badge
from feedback.models import Feedback, Proposal


@admin.register(Feedback, site=site)
class FeedbackAdmin(ReadOnlyAdmin):
    title = "Feedback"
    icon = "thumbs_up_down"
    workspace_path = "trace__workspace"
    list_display = [
        "question",
        "workspace",
        "opinion",
        "short_note",
        "source",
        "given_by",
        "given_at",
    ]
    list_filter = [WorkspaceFilter, "is_good", "source", "given_at"]
    list_select_related = ["trace__workspace"]
    search_fields = ["trace__workspace__name", "trace__question", "note", "given_by"]
    search_help_text = "Search workspaces, questions, notes and people"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Feedback]:
        return super().get_queryset(request).defer("trace__rows", "trace__steps", "trace__history")

    def screen_url(self, row: Feedback) -> str:
        return workspace_url(row.trace.workspace, "trace", row.trace_id)

    @admin.display()
    def question(self, row: Feedback) -> str:
        return Truncator(row.trace.question).chars(200)

    @admin.display(description="note", ordering="note")
    def short_note(self, row: Feedback) -> str:
        return Truncator(row.note).chars(200)

    @admin.display(ordering="trace__workspace__name")
    def workspace(self, row: Feedback) -> str:
        return row.trace.workspace.name

    @admin.display(description="rating", ordering="is_good")
    def opinion(self, row: Feedback) -> str:
        if row.is_good is None:
            return "" if row.rating is None else str(row.rating)
        return badge("passed", "Good") if row.is_good else badge("failed", "Bad")


@admin.register(Proposal, site=site)
class ProposalAdmin(ReadOnlyAdmin):
    title = "Proposals"
    icon = "lightbulb"
    list_display = ["title", "workspace", "state", "origin", "proposed_by", "created_at"]
    list_filter = [WorkspaceFilter, "status", "origin", "created_at"]
    list_select_related = ["workspace"]
    search_fields = ["workspace__name", "title", "reason", "proposed_by"]
    search_help_text = "Search workspaces, titles, reasons and people"

    def screen_url(self, row: Proposal) -> str:
        return workspace_url(row.workspace, "proposal", row.pk)

    @admin.display(description="status", ordering="status")
    def state(self, row: Proposal) -> str:
        return badge(row.status)
