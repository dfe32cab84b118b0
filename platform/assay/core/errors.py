"""The errors that Assay explains to people. Any other exception is a bug."""


class AssayError(Exception):
    code = "error"  # Stable, for scripts.
    exit_status = 3

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code:
            self.code = code


class Refused(AssayError):
    """The request is well formed, and a rule forbids it."""

    code = "refused"
    exit_status = 1


class InvalidInput(AssayError):
    """The input is wrong, and nothing has changed."""

    code = "invalid_input"
    exit_status = 2


class NotFound(InvalidInput):
    code = "not_found"


class Unavailable(AssayError):
    """A warehouse, model or agent could not be reached, so there is no verdict."""

    code = "unavailable"


class Cancelled(Exception):
    """The caller set its cancel event, and no longer wants the outcome."""
