"""Takes out of a query the values that an agent may have looked up and pasted in."""

import re

HIDDEN = "…"
_PARTS = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<text>(?<!\w)[eE]'(?:[^'\\]|''|\\.)*+'?|'(?:[^']|'')*+'?|(?P<tag>\$\w*\$).*?(?:(?P=tag)|\Z))
    |(?P<name>"(?:[^"]|"")*+"?)
    |(?P<number>(?<![\w.])\d[\d.]{3,}+(?!\w))""",
    re.VERBOSE | re.DOTALL,
)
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

    return _PARTS.sub(kept, sql)
