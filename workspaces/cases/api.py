"""API routes for text examples."""

from django.urls import path

from assay.core import limits
from assay.schemas.base import Page
from assay.schemas.workspaces import Examples, TestExampleItem
from assay.web.api.endpoint import WorkspaceEndpoint, operation
from assay.web.api.pagination import Paging
from workspaces.cases.text_examples import add_examples, examples_of
from workspaces.drafts.context import Kind
from workspaces.drafts.services import read_draft
from workspaces.models import Role


class ExamplesRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[TestExampleItem]:
        """List the draft's text cases, then the examples that fall short."""
        examples = examples_of(read_draft(self.workspace, leaving_out=[Kind.ANSWER]))
        return query.in_order(examples, lambda example: example)

    @operation(Role.EDITOR, status=201, most_bytes=limits.REQUEST_BYTES)
    def post(self, body: Examples) -> list[TestExampleItem]:
        """Add text examples to the draft. Adding one again only changes its notes and grade."""
        add_examples(self.workspace, body.examples, by=self.by)
        return body.examples


TAG = "Text examples"
urlpatterns = [path("workspaces/<str:workspace>/tests/", ExamplesRoute.as_view())]
