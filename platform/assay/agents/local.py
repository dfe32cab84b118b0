"""Loads a team's own code, which only a command in a terminal may do."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from assay.core.errors import InvalidInput

_is_local_command = Event()


@contextmanager
def local_command() -> Iterator[None]:
    _is_local_command.set()
    try:
        yield
    finally:
        _is_local_command.clear()


def look_in(folder: Path) -> None:
    """Last on the path, so that nothing there stands in for a package that Assay uses."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load_function(call: str) -> Callable[..., Any]:
    if not _is_local_command.is_set():
        raise InvalidInput(
            "A Python agent runs only in a local command, never on a server. Unset ASSAY_URL, "
            "or give the agent an HTTP address.",
            code="python_agent",
        )
    look_in(Path.cwd())
    try:
        function: Callable[..., Any] = pkgutil.resolve_name(call)
        inspect.signature(function)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InvalidInput(f"The agent {call} cannot be loaded. {cause}") from None
    return function
