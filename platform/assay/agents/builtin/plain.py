"""Reads what a model means by a reply that is only text."""

import re
from dataclasses import dataclass
from typing import Any

from assay.agents.base import Action
from assay.llm.replies import ToolCall, as_object, json_objects
from assay.sql.engines import BUILT_IN_DIALECTS

_FENCE = re.compile(
    r"```+(?:[ \t]*+(?!select\b|with\b)([\w-]+)[ \t]*\r?\n|(sql|chart)\b)?(.*?)(```+|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_SQL_LABEL = re.compile(rf"\w*sql|(?:{'|'.join(BUILT_IN_DIALECTS)})\d?", re.IGNORECASE)
_CTE = r"""\s+(?i:recursive\s+)?[\w"]+\s*(?:\([^()]{0,500}\)\s*)?(?i:as)\b[\w\s]{0,20}\("""
_QUERY = re.compile(rf"(?:\s|--[^\n]*+|/\*.*?\*/|\()*+(?:select\b|with{_CTE})", re.I | re.DOTALL)
# "Select a region from the list" is prose, so letter case decides.
_QUERY_IN_PROSE = re.compile(
    rf"^[ \t]*+(?:SELECT\s|select\s|Select\s[^\n]{{0,2000}};|(?i:with){_CTE})"
    rf"|(?<=[:`])[ ]?(?:SELECT\s(?!`)|WITH{_CTE})"
    rf"|\bWITH{_CTE}|\bSELECT\s(?=[^\n]{{1,500}}\sFROM\s)",
    re.MULTILINE,
)
_CLAUSE = "Select|From|Where|Group|Order|Having|Limit|Join|Left|Inner|On|And|Or|Union"
_OPERATOR = "as|on|like|ilike|in|not|between|asc|desc|from|is null|is not null"
_END_OF_QUERY = re.compile(
    r"""(?P<inside>'[^']*'|"[^"]*"|--[^\n]*)|;"""
    rf"|\n(?=(?!(?:{_CLAUSE})\b)(?:[A-Z][a-z']+|I)[,:]?[ ](?!(?i:{_OPERATOR})\b)[a-z\d])"
    r"|(?<!\d)\.(?=\s|\Z)"
)
_ACTION = re.compile(r"[\s*_#]*(clarify|decline|refuse)[*_]*:[*_]*", re.IGNORECASE)
_CALL_MARKS = ("<tool_call>", "[TOOL_CALLS]")


@dataclass(frozen=True, slots=True, kw_only=True)
class PlainReply:
    text: str
    sql: str = ""
    is_fenced: bool = False  # In a closed block, so it was meant as a query, and is complete.
    chart: Any = None


def declared_action(text: str) -> tuple[Action, str] | None:
    if not (marked := _ACTION.match(text)):
        return None
    action = Action.CLARIFY if marked[1].lower() == "clarify" else Action.REFUSE
    return action, text[marked.end() :].strip() or text


def written_calls(text: str) -> list[ToolCall]:
    """Tool calls that a model wrote as text, because its server does not parse them."""
    marks = [text.find(mark) for mark in _CALL_MARKS if mark in text]
    if not marks and not text.startswith(("{", "[", "```json")):
        return []
    calls = []
    for item in json_objects(text[min(marks, default=0) :]):
        arguments = item.get("arguments", item.get("parameters"))
        if isinstance(item.get("name"), str) and arguments is not None:
            calls.append(ToolCall(name=item["name"], arguments=as_object(arguments)))
    if marks and not calls:
        return [ToolCall(name="tool_call", arguments=None)]
    return calls


def read_plain(reply: str) -> PlainReply:
    """The last fenced query, or else the first in the prose, and the text around it."""
    queries, charts, prose, position = [], [], [], 0
    for fence in _FENCE.finditer(reply):
        label, body = (fence[1] or fence[2] or "").lower(), fence[3].strip()
        config = as_object(body)
        if label == "chart" or (config and {"type", "x", "y"} <= config.keys()):
            charts.append(config or body)
        elif body and (_SQL_LABEL.fullmatch(label) or _QUERY.match(body)):
            queries.append((body, bool(fence[4])))
        else:
            continue
        prose.append(reply[position : fence.start()])
        position = fence.end()
    text = _paragraphs(*prose, reply[position:])
    chart = charts[-1] if charts else None
    if queries:
        # Models also put a query's output, or a remark on it, in a block marked sql.
        sql, closed = ([query for query in queries if _QUERY.match(query[0])] or queries)[-1]
        return PlainReply(text=text, sql=sql, is_fenced=closed, chart=chart)
    sql, text = _query_in_prose(text)
    return PlainReply(text=text, sql=sql, chart=chart)


def _query_in_prose(text: str) -> tuple[str, str]:
    if not (found := _QUERY_IN_PROSE.search(text)):
        return "", text
    before, rest = text[: found.start()], text[found.start() :]
    if before.endswith("`"):
        sql, _, after = rest.partition("`")
        return sql.strip(), _paragraphs(before[:-1], after)
    end = next((mark for mark in _END_OF_QUERY.finditer(rest) if not mark["inside"]), None)
    sql, after = (rest[: end.end()], rest[end.end() :]) if end else (rest, "")
    return sql.strip().removesuffix("."), _paragraphs(before, after)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())
