import pytest
from django_q.models import OrmQ

from evals.execution.tasks import execute_run
from tests.workspaces.drafts.views.conftest import ed, olga

__all__ = ["ed", "olga"]


@pytest.fixture
def worked(django_capture_on_commit_callbacks):
    """Makes a request, then drives the runs that it queued, as a worker would."""

    def worked(request, *arguments, **data):
        with django_capture_on_commit_callbacks(execute=True):
            response = request(*arguments, **data)
        for queued in OrmQ.objects.all():
            if queued.task["func"].endswith("execute_run"):
                execute_run(*queued.task["args"])
            queued.delete()
        return response

    return worked


@pytest.fixture
def save(ed, worked):
    def save(**typed):
        seen = ed.get("versions/save/").context["preview"].seen
        return worked(ed.post, "versions/save/", seen=seen, **typed)

    return save
