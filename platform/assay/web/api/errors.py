"""One shape for every error: {"error": {"code", "message"}}."""

import logging
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.exceptions import APIException
from rest_framework.response import Response

from assay.core.errors import AssayError, InvalidInput, NotFound, Unavailable
from workspaces.accounts.access import Forbidden

logger = logging.getLogger(__name__)


class TooLarge(InvalidInput):
    code = "too_large"


_BY_KIND = {TooLarge: 413, NotFound: 404, Forbidden: 403}
# 424, since a proxy would take a 5xx for a fault in Assay itself.
_BY_EXIT_STATUS = {1: 409, 2: 400, 3: 424}


def error_document(error: AssayError) -> dict[str, Any]:
    changes = {"changes": error.changes} if hasattr(error, "changes") else {}
    return {"error": {"code": error.code, "message": error.message, **changes}}


def explained(error: Exception) -> tuple[AssayError, int]:
    if isinstance(error, Http404):
        error = NotFound("There is nothing at this address.")
    if isinstance(error, PermissionDenied):
        error = Forbidden("That is not allowed.")
    if isinstance(error, AssayError):
        special = (status for kind, status in _BY_KIND.items() if isinstance(error, kind))
        return error, next(special, _BY_EXIT_STATUS[error.exit_status])
    if isinstance(error, APIException):
        return AssayError(str(error.detail), code=error.default_code), error.status_code
    logger.error("A request met a fault in Assay", exc_info=error)
    if isinstance(error, OperationalError):
        return Unavailable("Assay's own database cannot be used."), 503
    message = f"Assay failed with {type(error).__name__}. Its log has the details."
    return AssayError(message, code="internal_error"), 500


def error_response(error: Exception, context: Any) -> Response:
    known, status = explained(error)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if wait := getattr(error, "wait", None):
        headers["Retry-After"] = str(int(wait))
    return Response(error_document(known), status=status, headers=headers)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    error = NotFound("There is no such route. Each ends in a slash; /api/v1/docs/ lists them.")
    return JsonResponse(error_document(error), status=404)
