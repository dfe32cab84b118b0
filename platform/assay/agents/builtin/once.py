"""Work that the first question does for all the others."""

from collections.abc import Callable
from threading import Event, Lock
from typing import Generic, TypeVar

from assay.core.errors import Cancelled
from assay.http.retries import CANCEL_POLL_SECONDS

T = TypeVar("T")


class Once(Generic[T]):
    """If the work fails, the next caller tries it. Those who wait can be cancelled."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._value: T | None = None

    def get(self, work: Callable[[], T], cancel: Event) -> T:
        while not self._lock.acquire(timeout=CANCEL_POLL_SECONDS):
            if cancel.is_set():
                raise Cancelled
        try:
            if self._value is None:
                self._value = work()
            return self._value
        finally:
            self._lock.release()
