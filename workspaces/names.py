"""The names of workspaces, organizations and environments, which appear in commands and URLs."""

import re
from typing import Annotated

from pydantic import AfterValidator


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .-]{0,98}\w)?", name):
        raise ValueError(
            "a name has up to 100 letters, digits, spaces and the marks . - _, "
            "and starts and ends with a letter or a digit"
        )
    return name


Name = Annotated[str, AfterValidator(checked_name)]
