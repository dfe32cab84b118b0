"""What every route shares. A method's annotations are its parser and its OpenAPI description."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast, get_args, get_type_hints
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.utils.http import content_disposition_header
from pydantic import BaseModel, ValidationError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from assay.core import limits
from assay.core.errors import InvalidInput, NotFound
from assay.core.values import adapter_for, describe_faults
from assay.files import limits as file_limits
from assay.files.json_reader import has_too_many_values
from assay.sql.metering import add_tags, tagged
from assay.web.api import idempotency
from assay.web.api.errors import TooLarge
from workspaces.accounts.access import Forbidden, require, visible_workspaces
from workspaces.encryption import fingerprint
from workspaces.models import Role, Token, Workspace

M = TypeVar("M", bound=Model)
FAULTS_LISTED = 10
_ESCAPED_NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")  # PostgreSQL cannot store one.


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One method of a route. It may take a `query` and a `body`, and returns its reply."""

    perform: Callable[..., Any]
    role: Role  # The services ask again; this refuses before the body is read.
    status: int
    for_hosts: bool
    starts_work: bool
    waits: bool  # For a model or a warehouse. Its service then calls `ready_to_store`.
    most_bytes: int

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.perform)

    @cached_property
    def reply(self) -> Any:
        """The type of its JSON reply, apart from any stream or file that it may give instead."""
        declared = self.hints["return"]
        if not any(map(_is_response, get_args(declared) or [declared])):
            return declared
        return next((each for each in get_args(declared) if not _is_response(each)), bytes)


def operation(
    role: Role = Role.VIEWER,
    *,
    status: int = 200,
    for_hosts: bool = False,
    starts_work: bool = False,
    waits: bool = False,
    most_bytes: int = limits.API_BODY_BYTES,
) -> Callable[[Callable[..., Any]], Callable[..., HttpResponseBase]]:
    def declare(perform: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        declared = Operation(
            perform=perform,
            role=role,
            status=status,
            for_hosts=for_hosts,
            starts_work=starts_work,
            waits=waits,
            most_bytes=most_bytes,
        )

        def handle(self: "Endpoint", request: Request, **path: Any) -> HttpResponseBase:
            return self.handle(declared)

        handle.__doc__ = perform.__doc__
        handle.operation = declared  # type: ignore[attr-defined]
        return handle

    return declare


class _AlwaysJson(DefaultContentNegotiation):
    """A caller that accepts only a stream or a file still gets its errors as JSON."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class Endpoint(APIView):
    """A route that is about no one workspace, and so is closed to a token limited to one."""

    metadata_class = None
    content_negotiation_class = _AlwaysJson
    http_method_names = ["get", "post", "put", "patch", "delete"]

    @property
    def by(self) -> User:
        return cast(User, self.request.user)

    @property
    def token(self) -> Token:
        return cast(Token, self.request.auth)

    @property
    def is_host(self) -> bool:
        return self.token.scope == Token.Scope.HOST

    @property
    def workspaces(self) -> QuerySet[Workspace]:
        visible = visible_workspaces(self.by)
        return visible.filter(pk=self.token.workspace_id) if self.token.workspace_id else visible

    def check_access(self, role: Role) -> None:
        if self.token.workspace_id:
            raise Forbidden("This token is limited to one workspace.")

    @property
    def may_keep_reply(self) -> bool:
        return True

    def handle(self, declared: Operation) -> HttpResponseBase:
        if "\x00" in self.request.path:
            raise NotFound("There is nothing at this address.")
        if self.is_host and not declared.for_hosts:
            raise Forbidden("This token can only ask, record traces and give user feedback.")
        self.check_access(declared.role)
        arguments = self._arguments(declared)
        key = self.request.headers.get(idempotency.HEADER)
        if not (key and declared.starts_work):
            return self._reply(declared, arguments)
        given = [argument.model_dump(mode="json") for argument in arguments.values()]
        digest = fingerprint([self.request.path, self.token.scope, given])
        return idempotency.once(
            self.by,
            key,
            digest,
            lambda: self._reply(declared, arguments),
            keeps_reply=self.may_keep_reply,
            waits=declared.waits,
        )

    def _reply(self, declared: Operation, arguments: dict[str, BaseModel]) -> HttpResponseBase:
        reply = declared.perform(self, **arguments)
        if isinstance(reply, HttpResponseBase):
            return reply
        if declared.status == 204:
            return Response(status=204)
        document = adapter_for(declared.reply).dump_python(
            reply, mode="json", serialize_as_any=True, exclude_unset=True
        )
        # As a null, or DRF would send no body at all.
        return Response(document, declared.status) if document is not None else _null(declared)

    def _arguments(self, declared: Operation) -> dict[str, BaseModel]:
        arguments = {}
        try:
            if query := declared.hints.get("query"):
                given = self.request.query_params.items()
                arguments["query"] = query(
                    **{k: str(v).replace("\x00", "\ufffd") for k, v in given}
                )
            if body := declared.hints.get("body"):
                text = _ESCAPED_NUL.sub(rb"\1\\ufffd", self._body(declared.most_bytes))
                arguments["body"] = body.model_validate_json(text or "{}")
        except ValidationError as error:
            raise InvalidInput(f"{'; '.join(describe_faults(error)[:FAULTS_LISTED])}.") from None
        return arguments

    def _body(self, most_bytes: int) -> bytes:
        stream = self.request.stream
        body: bytes = stream.read(most_bytes + 1) if stream else b""
        if len(body) > most_bytes:
            raise TooLarge(f"This route takes a body of up to {most_bytes >> 20} MiB.")
        if has_too_many_values(body):
            raise TooLarge(f"A body holds up to {file_limits.FILE_CELLS:,} values.")
        return body


class WorkspaceEndpoint(Endpoint):
    """A route under one workspace, which its address names by name or by UUID."""

    def dispatch(self, *args: Any, **kwargs: Any) -> Any:
        with tagged(purpose="api"):
            return super().dispatch(*args, **kwargs)

    def check_access(self, role: Role) -> None:
        self.workspace = self.find_workspace()
        add_tags(workspace=self.workspace.name)
        require(self.by, role, self.workspace, to="do that")

    def find_workspace(self) -> Workspace:
        name = self.kwargs["workspace"]
        with suppress(ValueError, Workspace.DoesNotExist):
            uuid = UUID(name)  # First, so that a plain name builds no query.
            return self.workspaces.get(uuid=uuid)
        # To one who has no role in it, `require` says just what is said here.
        with suppress(Workspace.DoesNotExist):
            workspace = Workspace.objects.select_related("organization").get(name=name)
            if self.token.workspace_id in (None, workspace.pk):
                return workspace
        raise NotFound(f"There is no workspace named '{name}'.")


def one(rows: QuerySet[M], what: str) -> M:
    row = rows.first()
    if row is None:
        raise NotFound(f"There is no {what}.")
    return row


def download(name: str, content: bytes) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, "application/octet-stream", headers=headers)


def _is_response(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, HttpResponseBase)


def _null(declared: Operation) -> HttpResponseBase:
    return HttpResponse("null", "application/json", declared.status)
