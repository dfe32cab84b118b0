"""The three requests that the Builder knows by their words, so that no model has to choose."""

import re

ADD_A_CASE = "Add a test case for "
FIX_THE_CONTEXT = "Fix the context based on the last test run"
STARTER_SUITE = "Suggest a starter suite"

_PLEASE = r"(?:please,?\s+)?"
_ADD = re.compile(rf"{_PLEASE}add\s+a\s+(?:test\s+case|test|case)\s+for\b[\s:…]*(.*)", re.I | re.S)
_FIX = re.compile(
    rf"{_PLEASE}fix\s+the\s+context(?:\W*$|\s+based\s+on\s+the\s+(?:last|latest)\s+(?:test\s+)?run\b)",
    re.I,
)
_STARTER = re.compile(rf"{_PLEASE}suggest\s+a\s+starter\s+(?:test\s+)?suite\b", re.I)


def case_wanted(message: str) -> str | None:
    """What the case should be about. None where the message asks for something else."""
    found = _ADD.match(message)
    return found[1].strip(" .") if found else None


def wants_a_fix(message: str) -> bool:
    return bool(_FIX.match(message))


def wants_a_starter_suite(message: str) -> bool:
    return bool(_STARTER.match(message))
