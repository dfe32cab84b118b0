"""Shortens the start and the end of a process."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make no garbage, and looking for some among their objects takes much of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # openai is imported later, and makes as many objects again.
        gc.enable()
        atexit.register(gc.freeze)
