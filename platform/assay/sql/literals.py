"""Takes out of a query the values that an agent may have looked up and pasted in."""

import re
from contextlib import suppress

from sqlglot import Tokenizer

from assay.sql.engines import BUILT_IN_DIALECTS
from assay.sql.errors import QueryRefused
from assay.sql.guard.statement import read_statement, refusing_surprises

HIDDEN = "…"
_PARTS = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<text>(?<!\w)[eE]'(?:[^'\\]|''|\\.)*+'?|'(?:[^']|'')*+'?|(?P<tag>\$\w*\$).*?(?:(?P=tag)|\Z))
    |(?P<name>"(?:[^"]|"")*+"?)
    |(?P<number>(?<![\w.])\d[\d.]{3,}+(?!\w))""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = {word.casefold() for keyword in Tokenizer.KEYWORDS for word in keyword.split()}
_UNIT = r"(?:year|quarter|month|week|day|hour|minute|second|epoch|dow)s?"
# Formats, intervals, round numbers and the first or last days of months tell nothing of a row.
_IS_SYNTAX = re.compile(
    rf"""(?:%[a-z]|yyyy|mm|dd|[\W_])*|(?:[-+]?\d{{1,3}}\ |start\ of\ )?{_UNIT}|now|localtime
    |10*(?:\.0*)?|\d{{4}}-\d\d-(?:01|3[01])""",
    re.VERBOSE | re.IGNORECASE,
)


def without_unknown_literals(sql: str, known: str) -> str:
    """Keeps those found in `known`, which is what people wrote: it must be case-folded."""

    def kept(part: re.Match[str]) -> str:
        if part["comment"]:
            return part[0] if part[0].casefold() in known else " "
        value = part[0].strip("'\"").strip("%").replace("''", "'").casefold()
        if value in known or _IS_SYNTAX.fullmatch(part[0].strip("'\"")):
            return part[0]
        return f'"{HIDDEN}"' if part["name"] else f"'{HIDDEN}'"

    def kept_word(word: re.Match[str]) -> str:
        folded = word[0].casefold()
        return word[0] if folded in _KEYWORDS or folded in known else HIDDEN

    hidden = _PARTS.sub(kept, sql)
    # What is no query may be prose, in which a value needs no quotes.
    return hidden if _is_query(sql) else re.sub(r"\w+", kept_word, hidden)


def _is_query(sql: str) -> bool:
    for dialect in BUILT_IN_DIALECTS:
        with suppress(QueryRefused), refusing_surprises():
            read_statement(sql, dialect)
            return True
    return False
