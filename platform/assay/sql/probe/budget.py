"""The time that a probe has, and the two ways in which it ends early."""

import time
from threading import Event

from assay.core.errors import Cancelled

_QUERY_SECONDS = 0.5


class OutOfTime(Exception):
    pass


class CannotProbe(Exception):
    """Its text completes "The probe could not run: "."""


class Budget:
    def __init__(self, seconds: float, cancel: Event | None) -> None:
        self._deadline = time.monotonic() + seconds
        self._cancel = cancel

    def check(self) -> None:
        if self._cancel and self._cancel.is_set():
            raise Cancelled
        if time.monotonic() >= self._deadline:
            raise OutOfTime

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def for_query(self) -> float:
        """Short, for made-up rows can send a recursive query round for ever."""
        self.check()
        return max(min(_QUERY_SECONDS, self.seconds_left), 0.01)
