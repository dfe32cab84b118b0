"""JSON, read by the same rules as YAML: limits, no repeated keys, and objects with their line."""

import json
import re
from itertools import islice
from typing import Any

from assay.files import limits
from assay.files.parsed import LinedMapping, Malformed, excerpt, number_or_text

_STRING_OR_MARK = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[][{},]', re.DOTALL)


def load_json(text: str, name: str, *, first_line: int = 1) -> Any:
    lines = iter(_object_lines(text, name, first_line))

    def build(pairs: list[tuple[str, Any]]) -> LinedMapping:
        mapping = LinedMapping()
        mapping.line = next(lines)
        for key, value in pairs:
            if key in mapping:
                raise Malformed(name, mapping.line, f"the key {excerpt(key)} appears twice")
            mapping[key] = value
        return mapping

    try:
        return json.loads(
            text,
            object_pairs_hook=build,
            parse_int=number_or_text,
            parse_float=number_or_text,
            parse_constant=lambda word: None if word == "NaN" else word,  # pandas' empty cell
            strict=False,
        )
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise Malformed(name, first_line + error.lineno - 1, cause) from None


def has_too_many_values(data: bytes) -> bool:
    """Without parsing, which takes many times the text's size where the values are small."""
    if sum(map(data.count, b",[{")) <= limits.FILE_CELLS:
        return False
    text = data.decode("latin-1")
    marks = (token for token in _STRING_OR_MARK.finditer(text) if text[token.start()] in ",[{")
    return any(islice(marks, limits.FILE_CELLS, None))


def _object_lines(text: str, name: str, line: int) -> list[int]:
    """The line on which each object opens, in the order in which the objects close."""
    opened: list[int] = []
    closed = []
    position = values = 0
    for token in _STRING_OR_MARK.finditer(text):
        mark = text[token.start()]
        if mark in "[{":
            line += text.count("\n", position, token.start())
            position = token.start()
            opened.append(line)
        elif mark in "]}" and opened:
            start = opened.pop()
            if mark == "}":
                closed.append(start)
        values += mark in ",[{"
        if len(opened) > limits.FILE_NESTING:
            raise Malformed(name, line, f"nested deeper than the limit of {limits.FILE_NESTING}")
        if values > limits.FILE_CELLS:
            raise Malformed(name, line, f"more values than the limit of {limits.FILE_CELLS:,}")
    return closed
