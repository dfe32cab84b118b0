import os
from pathlib import Path
from typing import Any

from django.urls import path
from pydantic import Field

from assay import limits
from assay.api.endpoint import Endpoint, WorkspaceEndpoint, operation
from assay.api.routes.runs import present_run, queued
from assay.client.models import workspaces as wire
from assay.client.models.base import Request
from assay.client.models.runs import FileRun, Run
from evals.runs.requests import request_file_run
from workspaces.file.inline import loaded_from_json
from workspaces.file.loading import LoadedFile
from workspaces.file.pull import pull
from workspaces.file.push import push
from workspaces.models import Role
from workspaces.people.access import Forbidden


class Destination(Request):
    folder: str = Field(default=os.devnull, description="A file warehouse in it is made relative.")


class FileEndpoint(Endpoint):
    """The file names its workspace, so a limited token is checked once the file is read."""

    def check_access(self, role: Role) -> None:
        pass

    def loaded(self, document: dict[str, Any], name: str) -> LoadedFile:
        file = loaded_from_json(document, name)
        if limit := self.token.workspace:
            stays = file.keys.organization in (None, limit.organization.name)
            if file.keys.workspace != limit.name or not stays:
                raise Forbidden(f"This token is limited to the workspace '{limit}', where it is.")
        return file


class PushRoute(FileEndpoint):
    @operation(Role.EDITOR, most_bytes=limits.REQUEST_BYTES)
    def post(self, body: wire.Push) -> wire.Pushed:
        """Merge a workspace file into the draft, and make the workspace if there is none."""
        file, options = self.loaded(body.file, body.name), body.model_dump(exclude={"file", "name"})
        return wire.Pushed(**push(file, **options, by=self.by).as_json())


class FileRunsRoute(FileEndpoint):
    @operation(Role.EDITOR, status=202, starts_work=True, most_bytes=limits.REQUEST_BYTES)
    def post(self, body: FileRun) -> Run:
        """Start a run of a workspace file as it stands. The draft is left alone."""
        _, run = request_file_run(self.loaded(body.file, body.name), body, by=self.by)
        return present_run(queued(run))


class PullRoute(WorkspaceEndpoint):
    @operation(Role.EDITOR)
    def post(self, body: Destination) -> dict[str, Any]:
        """Write the draft out as a workspace file, with no secret."""
        return pull(self.workspace, folder=Path(body.folder), by=self.by)


urlpatterns = [
    path("push/", PushRoute.as_view()),
    path("file-runs/", FileRunsRoute.as_view()),
    path("workspaces/<str:workspace>/pull/", PullRoute.as_view()),
]
