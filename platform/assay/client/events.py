"""Reads the server-sent events of a streamed answer."""

from collections.abc import Iterator

from assay.client.errors import ApiError, ServerUnreachable
from assay.client.models.base import ErrorReply
from assay.client.models.traces import Answer, Progress


class Events:
    def __init__(self) -> None:
        self._name = ""

    def read(self, line: str) -> Iterator[Progress | Answer]:
        field, _, value = line.partition(": ")
        if field == "event":
            self._name = value
        elif field == "data" and self._name == "step":
            yield Progress.model_validate_json(value)
        elif field == "data" and self._name == "answer":
            yield Answer.model_validate_json(value)
        elif field == "data" and self._name == "error":
            raise ApiError(424, ErrorReply.model_validate_json(value).error)

    def end(self) -> None:
        if self._name != "answer":
            raise ServerUnreachable("The stream ended before the answer came.")
