"""What the client raises. Each is an AssayError, with the server's own code and message."""

import httpx2
from pydantic import ValidationError

from assay.core.errors import AssayError, Unavailable
from assay.schemas.base import ErrorDetail, ErrorReply

_EXIT_STATUSES = {400: 2, 401: 2, 404: 2, 413: 2, 403: 1, 409: 1}


class ServerUnreachable(Unavailable):
    code = "server_unreachable"


class ApiError(AssayError):
    def __init__(self, status: int, detail: ErrorDetail) -> None:
        super().__init__(detail.message, code=detail.code)
        self.status = status
        self.changes = detail.changes  # With the code "needs_approval".
        self.exit_status = _EXIT_STATUSES.get(status, 3)


def error_in(response: httpx2.Response) -> AssayError:
    status = response.status_code
    try:
        return ApiError(status, ErrorReply.model_validate_json(response.content).error)
    except ValidationError:
        if status == 413:
            return ApiError(
                status, ErrorDetail(code="too_large", message="The request is too large.")
            )
        where = response.url.copy_with(query=None, userinfo=b"")
        return ServerUnreachable(f"{where} answered {status}, and not as Assay's API does.")
