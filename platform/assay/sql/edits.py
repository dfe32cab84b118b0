"""Changes to a query's text, by position. SQL that sqlglot writes anew can mean something else."""

from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def splice(text: str, edits: Iterable[Edit]) -> str:
    pieces = []
    position = 0
    for edit in sorted(set(edits)):
        # The spaces keep new text from joining the token beside it.
        pieces += [text[position : edit.start], f" {edit.text} "]
        position = edit.end
    return "".join(pieces) + text[position:]
