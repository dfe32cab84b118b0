from django.urls import path

from assay import limits
from assay.api.endpoint import WorkspaceEndpoint, operation
from assay.api.paging import Paging
from assay.client.models.base import Page
from assay.client.models.examples import Examples, TestExampleItem
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft
from workspaces.examples import add_examples, examples_of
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


urlpatterns = [path("workspaces/<str:workspace>/tests/", ExamplesRoute.as_view())]
