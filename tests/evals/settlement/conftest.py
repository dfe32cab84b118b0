import pytest

from assay.agents.base import RecordedAnswer
from tests.evals.settlement.scenes import only_result
from workspaces.accounts.access import LOCAL
from workspaces.drafts.context import answer_items
from workspaces.drafts.services import edit_draft, read_draft
from workspaces.models import Workspace


@pytest.fixture
def next_run(db):
    """Runs the draft's one case, as it has been settled, with the agent giving this answer."""

    def next_run(**answer):
        shop = Workspace.objects.get()
        draft = read_draft(shop)
        [case] = draft.cases.values()
        items = answer_items([RecordedAnswer(question=case.question, **answer)])
        edit_draft(shop, items, seen=draft.digests, by=LOCAL)
        return only_result()

    return next_run
