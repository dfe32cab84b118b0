"""The proposals of a workspace, and the references that look wrong."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from assay.screens.base import WorkspaceScreen
from assay.screens.forms import cleaned
from feedback.models import Finding, Proposal
from feedback.proposals.findings import decide_finding
from feedback.proposals.staleness import with_staleness
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft_items

FINDINGS_SHOWN = 20


class FindingForm(forms.Form):
    finding = forms.IntegerField()


class Proposals(WorkspaceScreen):
    title = "Proposals"
    nav = "proposals"
    template = "screens/proposals/list.html"

    def page(self) -> dict[str, Any]:
        asked = self.request.GET.get("status")
        status = asked if asked in Proposal.Status.values else Proposal.Status.OPEN.value
        page = self.paginate(self.workspace.proposals.filter(status=status).for_lists())
        findings = self.workspace.findings.filter(status=Finding.Status.OPEN)
        return {
            "status": status,
            "statuses": Proposal.Status.choices,
            "page": page,
            "proposals": with_staleness(self.workspace, page),
            "findings": findings.prefetch_related("results")[:FINDINGS_SHOWN],
            "open_findings": findings.count(),
        }

    def on_confirm(self) -> HttpResponse:
        finding = decide_finding(self._finding(), is_wrong=True, by=self.user)
        if not read_draft_items(self.workspace, [Kind.CASE.named(finding.case_key)]).cases:
            return self.go(self.request.get_full_path(), "The case is no longer in the draft.")
        return self.go(self.url("edit_case", finding.case_key, v=None), "Correct the reference.")

    def on_dismiss(self) -> HttpResponse:
        decide_finding(self._finding(), is_wrong=False, by=self.user)
        return self.go(self.request.get_full_path(), "The reference stays as it is.")

    def _finding(self) -> Finding:
        number = cleaned(FindingForm(self.request.POST))["finding"]
        return get_object_or_404(self.workspace.findings, pk=number)
